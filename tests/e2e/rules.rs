//! Writing, trying and changing rules, and what a reviewer is told of them.

use std::fs;

use recant_tests::{Recant, Terminal, World, run};
use serde_json::{Value, json};

use crate::shop::{FAN_OUT, SHOP, set_email};

const KEEP_ORDERS: &str = r#"
@id("keep-orders") @reason("Orders are never changed.")
forbid (principal, action in Action::"write", resource) when { context.written.contains("orders") };
"#;

fn write(recant: &Recant, name: &str, text: &str) {
    fs::write(recant.folder().join(name), text).unwrap();
}

fn shown(recant: &Recant) -> Value {
    recant.ok(&["rules", "show", "--json"]).json()
}

#[test]
fn rules_are_checked_edited_and_kept_in_versions() {
    let recant = Recant::up();
    let starter = recant.ok(&["rules", "show"]).says("Version 1 of the rules is observed").stdout;
    recant.ok(&["rules", "check", "--sql", "SELECT f()", "--rows", "100"]).says("allowed by reads");
    recant.ok(&["rules", "check", "--sql", "SELECT f()", "--rows", "101"]).says("held by many-rows");
    recant.ok(&["rules", "check", "--sql", "TRUNCATE t; DROP ROLE a"]).says("denied by server");
    recant.ok(&["rules", "check", "--tool", "pay/refund", "--writes", "--money", "1.50USD"]).says("held");

    write(&recant, "bad", &KEEP_ORDERS.replace("written", "writen"));
    recant.run(&["rules", "apply", "bad"]).exits(1).says("bad:3:64: attribute `writen`");
    recant.run(&["rules", "apply", "-"]).exits(1).says("holds no rules");
    write(&recant, "windows", &format!("\u{feff}{}", starter.replace('\n', "\r\n")));
    recant.ok(&["rules", "apply", "windows"]).says("Version 1 ");

    // An editor that makes a mistake, and mends it when it is opened again.
    write(
        &recant,
        "editor",
        r#"if grep -q writen "$1"; then sed -i s/writen/written/ "$1"; else cat bad >> "$1"; fi"#,
    );
    let mut terminal = Terminal::start(recant.command(&["rules", "edit"]).env("EDITOR", "sh editor"));
    terminal.wait_to_show("Edit again?");
    terminal.press("\r");
    terminal.wait_to_show("Save this?");
    terminal.press("y\r");
    assert_eq!(terminal.finish(), 0);
    assert_eq!(shown(&recant)["text"], format!("{starter}{KEEP_ORDERS}"));

    // Someone else changes the rules while the editor is open.
    let racing =
        format!("{} rules rollback 1 --yes; echo '// mine' >>", recant_tests::binary("recant").display());
    let raced = run(recant.command(&["rules", "edit", "--yes"]).env("VISUAL", racing)).exits(4);
    let kept = raced.says("has taken the place of version 2").stderr;
    let kept = kept.split_whitespace().last().unwrap();
    assert!(fs::read_to_string(kept).unwrap().ends_with("// mine\n"));
    recant.run(&["rules", "edit"]).exits(2);

    recant.ok(&["rules", "apply", "--shadow", kept]).says("Version 3 is on trial");
    assert_eq!(shown(&recant)["text"], starter);
    recant.run(&["rules", "promote"]).exits(2);
    recant.ok(&["rules", "promote", "--yes"]).says("Version 3 of the rules").never_says("on trial");
    recant.run(&["rules", "rollback", "9", "--yes"]).exits(1).says("no version 9");
    recant.run(&["rules", "enforce"]).exits(2);
    recant.ok(&["rules", "enforce", "--yes"]);
    recant.ok(&["rules", "diff", "2"]).says("+// mine");

    recant.kill_server();
    recant.ok(&["up"]);
    let history: Vec<Value> = recant.ok(&["rules", "history", "--json"]).json();
    let steps: Vec<_> =
        history.iter().rev().map(|change| json!([change["step"], change["version"]])).collect();
    let wanted = [
        ("started", 1),
        ("applied", 2),
        ("rolled_back", 1),
        ("shadow_started", 1),
        ("shadow_promoted", 3),
        ("mode_changed", 3),
    ];
    assert_eq!(json!(steps), json!(wanted));
    assert!(history.iter().all(|change| change["by"] == "owner"));
    assert_eq!(shown(&recant)["mode"], "enforce");
    let logged = "SELECT count(*) FILTER (WHERE names LIKE '%// mine%') || ' ' || count(*) FILTER (WHERE body LIKE '%// mine%') FROM entry";
    assert_eq!(
        recant.store().text(logged),
        "1 0",
        "the log discloses the text, and does not hash it in clear"
    );
}

#[test]
fn observed_shadowed_and_replayed_rules_say_what_they_would_have_done() {
    let world = World::start();
    let (shop, recant) = (world.add("shop", SHOP), &world.recant);
    let starter = recant.ok(&["rules", "show"]).stdout;
    write(recant, "laxer", &starter.replace("> 100", "> 1000"));
    write(recant, "stricter", &format!("{starter}{KEEP_ORDERS}"));
    recant.ok(&["rules", "apply", "--shadow", "laxer"]);

    let script = format!(
        "{FAN_OUT} {} CREATE TABLE t (); DROP TABLE t; DELETE FROM orders WHERE false;",
        set_email(2, "a")
    );
    recant.try_watch(&shop, &script).succeeds().says("1 call would have been held by destructive");
    (recant.ok(&["session", "show", "last"]))
        .says("1 transaction would have been held by many-rows: 301 rows, over 100")
        .says("1 transaction would have been allowed by writes in shadow version 2: 301 rows");
    recant.ok(&["session", "calls", "last"]).says("Would have been held by many-rows: 301 rows, over 100");
    let calls: Vec<Value> = recant.ok(&["session", "calls", "last", "--json"]).json();
    assert_eq!(calls[1]["ruling"]["judgement"], json!({"outcome": "allow", "rules": ["writes"]}));
    assert_eq!(calls[1]["remarks"], json!([]));

    // Only the trigger of the first statement reached the table.
    let replay: Value = recant.ok(&["rules", "replay", "stricter", "--json"]).json();
    assert_eq!(json!([replay["calls"], replay["changed"], replay["unrecorded"]]), json!([5, 2, 0]));
    let change =
        replay["changes"].as_array().unwrap().iter().find(|change| change["from"] == "hold").unwrap();
    assert_eq!(json!([change["to"], change["rules"]]), json!(["deny", ["keep-orders"]]));
    assert_eq!(json!([change["samples"][0]["sql"], change["samples"][0]["rows"]]), json!([FAN_OUT, 301]));
    recant.ok(&["rules", "replay", "laxer"]).says("changes 1 of 5 calls").says("held by many-rows → allowed");

    // Each change binds a connection that is already open.
    recant.ok(&["settings", "--hold", "0s"]);
    let session = recant.open(&shop);
    let agent = session.connect();
    recant.ok(&["rules", "enforce", "--yes"]);
    agent.try_query(FAN_OUT).unwrap_err();
    recant.ok(&["rules", "promote", "--yes"]);
    agent.run(FAN_OUT);
    recant.ok(&["rules", "apply", "stricter"]);
    agent.try_query(FAN_OUT).unwrap_err();
    agent.try_query("CREATE ROLE ann").unwrap_err();
    session.stop();
    (recant.ok(&["session", "show", "last"]))
        .says("1 transaction was held by many-rows: 301 rows")
        .says("1 transaction was denied by keep-orders")
        .says("1 call was denied by server");
    recant.ok(&["session", "calls", "last"]).says("Was denied by keep-orders: 301 rows");

    // What psql and pg_dump send of their own accord is all reading.
    recant.ok(&[
        "watch",
        "--",
        "sh",
        "-ec",
        r"pg_dump >/dev/null; psql -X -v ON_ERROR_STOP=1 -c '\d+ orders' -c '\df+' -c '\l+' -c '\dp'",
    ]);
    let calls: Vec<Value> = recant.ok(&["session", "calls", "last", "--json"]).json();
    assert!(
        calls.len() > 50 && calls.iter().all(|call| call["ruling"]["judgement"]["rules"] == json!(["reads"]))
    );
}
