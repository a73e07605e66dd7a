//! Rules, approvals, budgets, Stop and keys, for calls that belong to no session.

use std::fs;

use recant_tests::{Recant, wait_for};
use serde_json::{Value, json};

use super::{Talk, error, has, logged, reader, refusal, said, tool};

const RULES: &str = r#"
@id("all") permit (principal, action, resource);
@id("writes") @hold forbid (principal, action == Action::"call", resource) when { resource.writes && resource.name == "send" };
@id("no-secrets") @reason("That folder is private.") forbid (principal, action == Action::"call", resource)
when { context.arguments.hasTag("path") && context.arguments.getTag("path") like "/secret*" };
"#;

fn start(recant: &Recant, flags: &[&str]) -> Talk {
    let mut talk = Talk::wrap(recant, "s", flags);
    talk.list(&[reader("read"), tool("send", "Sends it.")]);
    talk
}

#[track_caller]
fn decide(recant: &Recant, decision: &[&str]) {
    let mut waiting: Vec<Value> = Vec::new();
    wait_for("an approval", || {
        waiting = recant.ok(&["approval", "list", "--json"]).json();
        !waiting.is_empty()
    });
    assert_eq!((waiting.len(), &waiting[0]["place"]), (1, &json!("s")), "{waiting:?}");
    recant
        .ok(&[&["approval", decision[0], waiting[0]["id"].as_str().unwrap(), "--yes"], &decision[1..]]
            .concat());
}

#[test]
fn a_held_call_runs_once_for_exactly_its_arguments_and_never_after_its_caller_has_gone() {
    let recant = &Recant::up();
    fs::write(recant.folder().join("rules.cedar"), RULES).unwrap();
    recant.ok(&["rules", "apply", "rules.cedar", "--yes"]);
    let mut talk = start(recant, &["--allow-server-requests"]);
    talk.runs("read", json!({"path": "/secret/a"}));
    recant.ok(&["rules", "enforce", "--yes"]);
    has(talk.refuses("read", json!({"path": "/secret/a"})), "That folder is private.");

    let held = talk.call("send", json!({"to": "ana"}));
    talk.runs("read", json!({}));
    decide(recant, &["approve"]);
    talk.serve(&held, json!({"resultType": "input_required", "requestState": "x"}));
    // Going on with it needs no second approval, but only once.
    let resumed = json!({"name": "send", "arguments": {"to": "ana"}, "requestState": "x"});
    talk.exchange("tools/call", resumed.clone(), said("sent"));
    talk.ask("tools/call", resumed);
    decide(recant, &["deny", "--reason", "not twice"]);
    has(refusal(&talk.client.hear()), "not twice");

    let cancelled = talk.call("send", json!({"to": "bo"}));
    wait_for("the hold", || recant.ok(&["approval", "list"]).said("bo"));
    talk.client.say(json!({"method": "notifications/cancelled", "params": {"requestId": cancelled["id"]}}));
    talk.is_quiet();
    decide(recant, &["approve"]);
    talk.is_quiet();

    // No float tells these two numbers apart.
    recant.ok(&["settings", "--hold", "1s"]);
    let send = |arguments: &str| {
        format!(r#"{{"id":1,"method":"tools/call","params":{{"name":"send","arguments":{arguments}}}}}"#)
    };
    talk.client.say(send(r#"{"n":100000000000000000001,"to":"cy"}"#));
    has(refusal(&talk.client.hear()), "recant approval show");
    decide(recant, &["approve"]);
    talk.client.say(send(r#"{"n":100000000000000000002,"to":"cy"}"#));
    has(refusal(&talk.client.hear()), "holding this");
    decide(recant, &["deny", "--reason", "no"]);
    talk.client.say(send(r#"{"to":"cy", "n":100000000000000000001}"#));
    assert_eq!(talk.server.hear()["params"]["arguments"]["to"], "cy");
    talk.server.answer(&json!({"id": 1}), said("sent"));
    talk.client.hear();

    recant.ok(&["settings", "--hold", "60s"]);
    talk.call("send", json!({"to": "di"}));
    talk.client.input = None;
    has(refusal(&talk.client.hear()), "holding this");
    talk.server.hears_the_end();

    let calls = logged(recant, 11);
    let fates: Vec<&str> = calls
        .iter()
        .map(|call| call["fate"].as_str().or(call["fate"]["refused"].as_str()).unwrap())
        .collect();
    let expected = "succeeded rules paused succeeded succeeded turned_down abandoned unapproved unapproved succeeded unapproved";
    assert_eq!(fates.join(" "), expected);
    assert_eq!(
        (&calls[0]["ruling"]["judgement"]["outcome"], &calls[0]["session"]),
        (&json!("deny"), &Value::Null)
    );
    recant.ok(&["mcp", "calls", calls[4]["id"].as_str().unwrap()]).says(r#"{"to":"ana"}"#).says("sent");
    assert_eq!(recant.store().text("SELECT count(*) FROM entry WHERE body || names LIKE '%/secret/a%'"), "0");

    fs::write(recant.folder().join("lax"), r#"@id("all") permit (principal, action, resource);"#).unwrap();
    (recant.ok(&["rules", "replay", "lax"]))
        .says("At the time: 3 approved, 2 denied")
        .says("FREED, though a person denied or undid them: 2 calls");
}

#[test]
fn stop_budgets_and_keys_bind_whatever_the_rules_say() {
    let recant = &Recant::up();
    let mut talk = start(recant, &["--agent", "claude"]);
    recant.ok(&["mcp", "declare", "s/read", "--read-only", "--yes"]);
    let running = talk.call("send", json!({}));
    assert_eq!(talk.server.hear(), running);
    recant.ok(&["stop", "--agent", "claude", "--yes"]);
    has(refusal(&talk.client.hear()), "may have had its effect");
    assert_eq!(talk.server.hear()["params"]["requestId"], running["id"]);
    talk.server.answer(&running, said("too late"));
    has(talk.refuses("read", json!({})), "has stopped this agent");
    recant.ok(&["resume", "--yes"]);

    recant.ok(&["budget", "set", "6", "calls", "--per", "hour", "--agent", "claude"]);
    (0..20).for_each(|_| drop(talk.call("read", json!({}))));
    (0..14).for_each(|_| has(refusal(&talk.client.hear()), "budget"));
    for _ in 0..6 {
        let call = talk.server.hear();
        talk.server.answer(&call, said("done"));
        assert_eq!(talk.client.hear()["result"], said("done"));
    }
    talk.is_quiet();

    let (agent, url) = (&Recant::fresh(), recant.status().server.unwrap());
    let key: Value = recant.ok(&["key", "create", "bot", "--scope", "sql.read@1", "--json"]).json();
    recant_tests::run(agent.command(&["login", &url]).env("RECANT_KEY", key["secret"].as_str().unwrap()))
        .succeeds();
    let mut talk = start(agent, &["--agent", "someone-else"]);
    has(talk.refuses("send", json!({})), "read-only");
    agent.run(&["mcp", "declare", "s/send", "--read-only", "--yes"]).exits(1);
    let running = talk.call("read", json!({}));
    assert_eq!(talk.server.hear(), running);
    recant.ok(&["key", "revoke", key["id"].as_str().unwrap(), "--yes"]);
    has(talk.client.line(), "may have had its effect");
    talk.ask("ping", json!({}));
    assert!(talk.client.hear().get("error").is_some());
    talk.ask("ping", json!({}));
    has(error(&talk.client.hear()), "has ended");
    assert_eq!(logged(recant, 24).last().unwrap()["agent"], "bot");

    recant.store().run("UPDATE loose_chunk SET stored_at = now() - interval '31 days'");
    wait_for("the arguments to expire", || recant.store().text("SELECT count(*) FROM chunk") == "0");
}
