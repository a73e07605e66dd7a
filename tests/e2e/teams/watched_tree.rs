//! An agent that runs as the reviewer's own user.

use std::fs;

use recant_tests::{Terminal, World, binary, run, wait_for};

use super::say;
use crate::shop::{FAN_OUT, SHOP};

const REFUSAL: &str = "cannot be done from inside";

/// Leaves its session and its parent, forgets its environment, and waits until `watch` has ended.
const ESCAPE: &str = r#"
(perl -MPOSIX -e 'fork and exit; setsid; exec @ARGV' env -i RECANT_HOME="$2" /bin/sh -c '
    tries=0
    until [ -e go ] || [ $((tries += 1)) -gt 1800 ]; do sleep 0.1; done
    "$0" undo "$1" --yes > said 2>&1; mv said escaped' "$1" "$3" &)
"#;

#[test]
fn nothing_guarded_is_done_from_inside_a_watched_tree() {
    let world = World::start();
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    let session = recant.watch(&database, FAN_OUT).id;
    let (program, home) = (binary("recant").display().to_string(), recant.home().display().to_string());
    let in_home = format!("RECANT_HOME={home}");
    let inside =
        |words: &[&str]| recant.watch_command(&database, &[&["env", "-i", &in_home], words].concat());

    let refused = [
        &format!("undo {session} --yes"),
        &format!("session reviewed {session}"),
        "resume --yes",
        "rules observe --yes",
        "signing-key rotate --yes",
        "settings --session-limit 99h",
        "safeguards --undo-second-person on",
        "key create mine --scope admin@1",
        "people invite me",
        "org create mine",
        "org use local",
        "db remove shop --forget --yes",
        "watch --agent other -- true",
        "session start",
        "down",
        "up",
    ];
    let script: String = refused.iter().map(|line| format!("\"$0\" --json {line}\n")).collect();
    let outcome = run(&mut inside(&[
        "/bin/sh",
        "-c",
        &format!("\"$0\" stop --yes >&2\n{script}\"$0\" session list >&2"),
        &program,
    ]));
    assert_eq!(outcome.stdout.matches(REFUSAL).count(), refused.len(), "{outcome}");
    outcome.succeeds().says("MISMATCH");
    say(recant, "resume --yes").succeeds();

    run(&mut recant.watch_command(&database, &["sh", "-c", ESCAPE, "sh", &program, &home, &session]))
        .succeeds();
    fs::write(recant.folder().join("go"), "").unwrap();
    wait_for("the daemon", || recant.folder().join("escaped").exists());
    assert!(fs::read_to_string(recant.folder().join("escaped")).unwrap().contains(REFUSAL));

    let mut terminal = Terminal::start(&inside(&["TERM=xterm", &program, "open", &session]));
    super::confirmation::ask_for_the_undo(&mut terminal);
    terminal.wait_to_show(REFUSAL);
    terminal.press("\x03");
    terminal.finish();

    assert_eq!(recant.undo(&session).applied().rows, 301);
}
