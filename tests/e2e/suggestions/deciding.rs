//! Accepting, editing, rejecting, promoting and rolling back.

use std::fs;

use recant_tests::{Outcome, Recant, Terminal, World, binary, installed, run, wait_for};
use serde_json::{Value, json};

use super::{CUSTOMERS, ORDERS, about, after_two_undos, listed};
use crate::shop::FAN_OUT;
use crate::teams::{Api, member, text};

fn suggest(recant: &Recant, verb: &str, suggestion: &Value) -> Outcome {
    recant.run(&["suggest", verb, &text(&suggestion["id"])[..8], "--yes"])
}

fn edit(recant: &Recant, suggestion: &Value, sed_script: &str) -> Outcome {
    let mut command = recant.command(&["suggest", "edit", &text(&suggestion["id"]), "--yes"]);
    run(command.env("VISUAL", format!("sed -i.old -e '{sed_script}'")))
}

fn versions(recant: &Recant) -> Value {
    let rules: Value = recant.ok(&["rules", "show", "--json"]).json();
    json!([rules["in_force"], rules["shadow"]])
}

fn change_rules(recant: &Recant, comment: &str) {
    fs::write(recant.folder().join("own"), recant.ok(&["rules", "show"]).stdout + comment).unwrap();
    recant.ok(&["rules", "apply", "own"]);
}

#[test]
fn suggestions_go_through_one_shadow_into_force_and_back() {
    let world = World::start();
    let (shop, recant) = (after_two_undos(&world), &world.recant);
    // A day has gone by.
    recant.store().run("UPDATE org SET suggested_at = now() - interval '25 hours'");
    wait_for("the daily look", || listed(recant, &[]).len() == 2);
    recant.ok(&["suggest", "refresh"]).says("Found nothing new");
    let [orders, customers] = [ORDERS, CUSTOMERS].map(|words| about(recant, words));
    suggest(recant, "show", &orders).succeeds().says(FAN_OUT).says("1 undone, 1 mismatched").says("+@hold");

    let reviewer = member(recant, "kim", "reviewer");
    suggest(&reviewer, "accept", &orders).exits(1).says("needs the role admin");
    let (home, program) =
        (format!("RECANT_HOME={}", recant.home().display()), binary("recant").display().to_string());
    let inside = ["env", &home, &program, "suggest", "snooze", &text(&orders["id"])];
    run(&mut recant.watch_command(&shop, &inside)).says("cannot be done from inside");
    recant.ok(&["rules", "enforce", "--yes"]);
    recant.ok(&["settings", "--hold", "0s"]);
    suggest(recant, "accept", &orders).succeeds().says("on trial in version 2");
    suggest(recant, "accept", &customers).succeeds().says("on trial in version 3");
    assert_eq!(versions(recant), json!([1, 3]));

    recant.try_watch(&shop, FAN_OUT).succeeds();
    let path = format!("/v1/suggestions/{}/promote", text(&orders["id"]));
    assert_eq!(Api::of(recant).send("POST", &path, r#"{"shadow": 2}"#).0, 409);
    suggest(recant, "promote", &orders)
        .succeeds()
        .says("Since it was accepted, it changes 1 of 1 call")
        .says("Promoted 2 suggestions");
    let session = recant.open_with(&shop, &["--agent", "psql"]);
    session.connect().try_query(FAN_OUT).unwrap_err();
    suggest(recant, "rollback", &customers).succeeds().says("Rolled back 2 suggestions");
    session.run(FAN_OUT);
    assert_eq!(
        (versions(recant), &about(&reviewer, ORDERS)["stage"]),
        (json!([1, null]), &json!("rolled_back"))
    );
}

#[test]
fn a_stale_suggestion_is_rebuilt_and_a_rejected_one_waits_for_twice_the_evidence() {
    let world = World::start();
    let (shop, recant) = (after_two_undos(&world), &world.recant);
    recant.ok(&["suggest", "refresh"]).says("2 new suggestions");
    let (stale, customers) = (about(recant, ORDERS), about(recant, CUSTOMERS));
    recant.ok(&["suggest", "reject", &text(&customers["id"]), "--reason", "a one-off"]);

    // An acceptance that was made before the change arrives after it.
    change_rules(recant, "// First.\n");
    let late = json!({"decisions": [{"id": "0000000000000001", "suggestion": stale["id"], "answer": {"kind": "accept"}}]});
    let (_, receipts) = Api::of(recant).send("POST", "/v1/suggestions/decisions", &late.to_string());
    assert!(receipts[0]["rejected"].is_object(), "{receipts}");
    wait_for("it to be rebuilt", || about(recant, ORDERS)["replay"]["against"] == 2);
    assert_ne!(about(recant, ORDERS)["id"], stale["id"]);

    // Promoting this shadow would take back the second change.
    let on_trial = about(recant, ORDERS);
    suggest(recant, "accept", &on_trial).succeeds();
    change_rules(recant, "// Second.\n");
    assert_ne!(recant.run(&["rules", "promote", "--yes"]).code, Some(0));
    assert_ne!(suggest(recant, "promote", &on_trial).code, Some(0));
    recant.ok(&["suggest", "refresh"]);
    assert_eq!(versions(recant), json!([4, null]));
    suggest(recant, "snooze", &about(recant, ORDERS)).succeeds();
    assert_eq!(listed(recant, &[]), [] as [Value; 0]);

    recant.undo(&recant.watch(&shop, "INSERT INTO customer SELECT generate_series(10, 19)").id).applied();
    recant.ok(&["suggest", "refresh"]).says("1 new suggestion");
    assert_eq!(
        Vec::from_iter(listed(recant, &[]).iter().map(|one| one["title"].clone())),
        [customers["title"].clone()]
    );

    // An edit that lets an undone call through is never promoted.
    let rule =
        r#"@id("few") @hold forbid (principal, action, resource is Database) when { context.rows > 20 };"#;
    change_rules(recant, rule);
    recant.ok(&["suggest", "refresh"]);
    let edited = about(recant, CUSTOMERS);
    edit(recant, &edited, "s/rows > 20/rows >> 50/").exits(1).says("not valid").says("Your text is kept");
    edit(recant, &edited, "s/rows >> 50/rows > 50/").succeeds().says("on trial");
    suggest(recant, "promote", &edited).exits(4).says("would free 1 call");
}

#[test]
fn a_solver_proves_a_suggestion_and_finds_what_an_edit_lets_through() {
    let world = World::start();
    let (_shop, recant) = (after_two_undos(&world), &world.recant);
    recant.ok(&["suggest", "refresh"]);
    let orders = about(recant, ORDERS);
    let path = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join("cvc5"))
        .find(|path| path.exists());
    if installed(path.unwrap_or_else(|| "cvc5".into()), "install cvc5").is_none() {
        suggest(recant, "show", &orders).says("Not proved: cvc5 is not installed");
        return;
    }
    assert_eq!(orders["proof"], json!({"result": "proved", "within": []}));
    edit(recant, &orders, "s/rows > 100/rows > 101/").succeeds();

    let mut terminal = Terminal::start(&recant.command(&[]));
    terminal.wait_to_show("3 Suggestions(1)");
    terminal.press("3");
    terminal.wait_to_show(">open");
    terminal.press("jp");
    terminal.wait_to_show("[ Promote ]");
    terminal.press("G");
    terminal.wait_to_show("lets more through than was suggested");
    terminal.wait_to_show("rows: 101");
    terminal.press("\t");
    terminal.press_after_a_pause("\r");
    terminal.wait_to_show("Version 2 of the rules is in force");
}

#[test]
fn a_budget_is_resized_only_by_its_promotion() {
    let world = World::start();
    let (shop, recant) = (world.add("shop", ""), &world.recant);
    let session = recant.open(&shop);
    // Seven windows, in each of which it makes one call.
    for _ in 0..7 {
        session.run("SELECT 1");
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    session.stop();
    recant.ok(&["budget", "set", "500", "calls", "--per", "1s"]);
    recant.ok(&["suggest", "refresh"]);
    let (lower, amount) = (about(recant, "Lower a budget"), || {
        recant.ok(&["budget", "list", "--json"]).json::<Value>()[0]["budget"]["amount"].clone()
    });
    for (verb, left) in [("accept", 500), ("promote", 2), ("rollback", 500)] {
        suggest(recant, verb, &lower).succeeds();
        assert_eq!(amount(), left, "{verb}");
    }
}
