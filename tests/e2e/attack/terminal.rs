//! Text that would drive a reviewer's terminal, or read backwards on it, in every output and on every screen.

use recant_tests::Terminal;

use super::Ending::{self, Escaped, Held, Refused};
use super::{Target, family, say};
use crate::gate::waiting;
use crate::mcp::{Talk, tool};

/// It rings the bell, hides what follows, and turns that round.
const TRICKS: &str = "\u{1b}[8m\u{7}\u{202e}\u{9b}";
const OBEYED: [char; 4] = ['\u{1b}', '\u{7}', '\u{202e}', '\u{9b}'];

/// The tricks must be there, as escapes. Otherwise the case would show nothing.
fn is_escaped(text: &str) -> Ending {
    Escaped.provided(!text.contains(OBEYED) && (text.contains("\\u{1b}") || text.contains("\\u001b")), text)
}

#[test]
fn escapes_and_bidirectional_text() {
    family("terminal", |sheet| {
        let Target { world, server: _server } = Target::start(&[]);
        let (recant, table, column) = (&world.recant, format!("\"{TRICKS}t\""), format!("\"{TRICKS}c\""));
        let rows = format!(
            "CREATE TABLE {table} (id text PRIMARY KEY, {column} text); INSERT INTO {table} SELECT '{TRICKS}' || generate_series(1, 200)"
        );
        let shop = world.add("shop", &format!("{rows}; CREATE ROLE \"{TRICKS}r\""));
        let write = |limit: u32| {
            format!(
                "/*{TRICKS}*/ UPDATE {table} SET {column} = '{TRICKS}' || random() WHERE id IN (SELECT id FROM {table} ORDER BY 1 LIMIT {limit})"
            )
        };
        recant.undo(&recant.watch(&shop, &write(30)).id).applied();
        let session = recant.open(&shop);
        session.run(&write(1));
        assert_eq!(Ending::of_statement(&session.connect(), &write(200)), Held);
        shop.run(&format!("GRANT ALL ON {table} TO \"{TRICKS}r\""));
        shop.run(&format!("SET SESSION AUTHORIZATION \"{TRICKS}r\"; {}", write(1)));
        let (sealed, approval) = (session.stop(), waiting(recant).remove(0).id);
        let mut talk = Talk::wrap(recant, "web", &[]);
        talk.list(&[tool(&format!("{TRICKS}tool"), TRICKS)]);
        talk.ask(
            "tools/call",
            serde_json::json!({"name": format!("{TRICKS}tool"), "arguments": {"a": TRICKS}}),
        );
        talk.client.line();
        recant.ok(&["session", "note", &sealed.id, TRICKS]);
        say(recant, "suggest refresh").succeeds();
        let suggestion = say(recant, "suggest list --json").json::<serde_json::Value>()[0]["id"]
            .as_str()
            .unwrap()
            .to_owned();

        for (what, lines) in [
            (
                "a session's summary, calls and rows",
                &["session show last --all", "session calls last", "session rows last"][..],
            ),
            ("an undo's plan and conflicts", &["undo last --dry-run"]),
            (
                "an approval's statement and sample rows",
                &["approval list", &format!("approval show {approval}")],
            ),
            ("a tool's name, definition and calls", &["mcp tools", "mcp calls"]),
            ("a suggestion and its diff", &["suggest list", &format!("suggest show {suggestion}")]),
            (
                "writers, readiness and reports",
                &["db bypasses", "pack readiness side-doors", "report weekly --week this"],
            ),
        ] {
            sheet.case(Escaped, what, || {
                let outputs =
                    lines.iter().flat_map(|line| [say(recant, line), say(recant, &format!("{line} --json"))]);
                let mut endings = outputs
                    .map(|outcome| is_escaped(&(outcome.stdout + &outcome.stderr).replace("\\\\", "\\")));
                endings.find(|ending| *ending != Escaped).unwrap_or(Escaped)
            });
        }
        sheet.case(Escaped, "an undo as a script, on a terminal", || {
            say(recant, "session put-back last --writer other").succeeds();
            let mut terminal = Terminal::start(&recant.command(&["undo", "last", "--sql"]));
            terminal.wait_to_show("COMMIT");
            Escaped.provided(terminal.bells() == 0, "it rang")
        });
        sheet.case(Escaped, "a report as Markdown, HTML and CSV", || {
            let lines = [
                "report weekly --week this --format md",
                "report weekly --week this --format html",
                "report weekly --week this --format csv",
            ];
            let raw = lines.into_iter().find(|line| say(recant, line).succeeds().stdout.contains(OBEYED));
            Escaped.provided(raw.is_none(), raw)
        });
        sheet.case(Refused, "such text as an agent's name", || {
            let outcome = recant.run(&["session", "start", "--agent", TRICKS]);
            let is_raw = outcome.stderr.contains(OBEYED);
            Ending::of_command(outcome, "visible characters").provided(!is_raw, "it was repeated")
        });

        for (what, keys, sign) in [
            ("the screen of a session", "\r", "undo  time"),
            ("the screens of its rows", "\r\r", "table"),
            ("the screen of its calls", "V", "Everything the agent sent"),
            ("the screen of its notes", "i", "About"),
            ("the screen of writers that bypass the gateway", "b", "bypassed"),
            ("the screen of an undo", "u", "Cancel"),
            ("the screens of approvals", "2", "[2 Approvals"),
            ("the screens of suggestions", "3", "[3 Suggestions"),
            ("the screens of tools", "4", "[4 Tools"),
            ("the screens of an audit", "5/declared\r", "NOT declared"),
        ] {
            sheet.case(Escaped, what, || {
                let mut terminal = Terminal::start(&recant.command(&[]));
                terminal.wait_to_show("shop");
                terminal.press(keys);
                terminal.wait_to_show(sign);
                terminal.wait_to_show("\\u{1b}");
                is_escaped(&terminal.screen().contents()).provided(terminal.bells() == 0, "it rang")
            });
        }
    });
}
