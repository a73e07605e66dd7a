//! What passes untouched, what is refused for its form, and how the wrapper lives and dies.

use std::time::Duration;

use recant_tests::{Recant, Running};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Client, POISON, Talk, error, has, refusal, said, tool};

#[test]
fn what_is_not_governed_keeps_its_bytes_and_what_reads_two_ways_is_refused() {
    let recant = &Recant::up();
    let mut talk = Talk::wrap(recant, "s", &[]);
    for (from_client, line) in [
        (
            true,
            r#"{ "id":"a\u00e9", "jsonrpc":"2.0", "method":"x/new", "params":{"n":123456789012345678901234567890.10}, "x":1e999}"#,
        ),
        (
            false,
            r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":0.50}}"#,
        ),
        (false, r#"{"jsonrpc":"2.0","id":"aé","method":"roots/list"}"#),
        (true, r#"{"jsonrpc":"2.0","id":"aé","result":{"roots":[]}}"#),
        (false, r#"{"result":{"half":"\ud83d"},"jsonrpc":"2.0","id":"aé"}"#),
        (true, r#"{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{"cursor":"p 2"}}"#),
        (
            false,
            r#"{"id":2,"result":{"tools":[ {"x-b":1.0,"name":"add","inputSchema":{}} ],"nextCursor":"3"}}"#,
        ),
        (
            true,
            r#"{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"add","arguments":{"a":1.10}}}"#,
        ),
        (true, r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}"#),
    ] {
        let (from, to) =
            if from_client { (&mut talk.client, &talk.server) } else { (&mut talk.server, &talk.client) };
        from.say(line);
        assert_eq!(to.line(), line);
    }

    talk.client.say(r#"[{"id":4,"method":"ping"},{"id":5,"method":"tools/call","params":{"name":"add"}}]"#);
    let [ping, call] = [talk.server.hear(), talk.server.hear()];
    talk.server.say(json!([{"id": call["id"], "result": said("2")}, {"id": ping["id"], "result": {}}]));
    assert_eq!(talk.client.hear(), json!([{"id": 4, "result": {}}, {"id": 5, "result": said("2")}]));
    talk.exchange("initialize", json!({}), json!({"protocolVersion": "2025-06-18"}));
    for (line, reason) in [
        (r#"[{"id":6,"method":"ping"}]"#, "is a batch"),
        (r#"{"id":6,"method":"tools/call","params":{"name":"add","name":"rm"}}"#, "key twice"),
        (r#"{"id":6,"method":"tools/call","params":{"name":"add","Name":"rm"}}"#, "key twice"),
        (r#"{"id":6,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"A":2}}}"#, "key twice"),
        (r#"{"id":6,"method":"tools/call","params":["rm"]}"#, "are an object"),
        ("hello", "not JSON"),
    ] {
        talk.client.say(line);
        has(error(&talk.client.hear()), reason);
    }
    // A call with no id, a banner, and an answer that nobody asked for.
    talk.client.say(r#"{"method":"tools/call","params":{"name":"rm"}}"#);
    talk.server.say("Listening on stdio\n{\"id\":99,\"result\":{\"tools\":[]}}");
    talk.is_quiet();
    // Python's standard input takes a carriage return for the end of a line.
    talk.client.say("{\"method\":\"x\",\"params\":\r{\"id\":7,\"method\":\"tools/call\"}\r}");
    assert!(!talk.server.line().contains('\r'));

    // With no `initialize`, Recant's own listing has to say whose it is, on every page.
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let mut talk = Talk::wrap(recant, "s", &[]);
    for name in ["late", "missing"] {
        let call = talk.ask("tools/call", json!({"name": name, "_meta": meta}));
        for (params, page) in [
            (json!({"_meta": meta}), json!({"tools": [], "nextCursor": "2"})),
            (json!({"_meta": meta, "cursor": "2"}), json!({"tools": [tool("late", "It is on page two.")]})),
        ] {
            let listing = talk.server.hear();
            assert_eq!((&listing["method"], &listing["params"]), (&json!("tools/list"), &params));
            talk.server.answer(&listing, page);
        }
        if name == "late" {
            talk.serve(&call, said("done"));
        }
    }
    let refused = talk.client.hear();
    has(refusal(&refused), "does not list it");
    assert_eq!(refused["result"]["resultType"], "complete");
}

#[test]
fn a_huge_a_deep_and_a_dripping_answer_each_end_with_an_error() {
    let recant = &Recant::up();
    let mut talk = Talk::wrap(recant, "s", &[]);
    talk.list(&[tool("get", "Gets it.")]);
    let bystander = talk.call("get", json!({}));
    assert_eq!(talk.server.hear(), bystander);
    let huge = format!(r#"{{"text":"{}"}}"#, "a".repeat(50_000_000));
    let deep = ["[".repeat(10_000), "]".repeat(10_000)].concat();
    for (result, reason) in
        [(huge, "over 16 MiB"), (deep, "64 levels"), (r#"{"a":1,"a":2}"#.into(), "key twice")]
    {
        talk.call("get", json!({}));
        let id = talk.server.hear()["id"].clone();
        talk.server.say(format!(r#"{{"result":{result},"id":{id}}}"#));
        let reply = talk.client.hear();
        assert_eq!(reply["id"], id);
        has(error(&reply), reason);
    }
    if let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", talk.wrapper.id())) {
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        println!("the wrapper's peak: {peak}");
        assert!(peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 50_000);
    }

    let reply: Value = loop {
        talk.server.write("[");
        if let Ok(line) = talk.client.lines.recv_timeout(Duration::from_secs(1)) {
            break serde_json::from_str(&line).unwrap();
        }
    };
    assert_eq!(reply["id"], bystander["id"]);
    has(error(&reply), "seconds to arrive");
    assert_eq!(talk.exit_code(), Some(1));
}

#[test]
fn it_fails_closed_recovers_and_ends_as_its_server_does() {
    let recant = &Recant::up();
    let mut talk = Talk::wrap(recant, "s", &[]);
    talk.list(&[tool("send", "Sends it.")]);
    let running = talk.call("send", json!({}));
    assert_eq!(talk.server.hear(), running);
    recant.kill_server();
    has(error(&talk.client.hear()), "may have had its effect");
    assert_eq!(talk.server.hear()["params"]["requestId"], running["id"]);
    talk.call("send", json!({}));
    has(error(&talk.client.hear()), "cannot be reached");

    recant.ok(&["up"]);
    talk.is_quiet();
    // The write was in the log before it ran.
    let calls = recant.ok(&["mcp", "calls", "--json"]).json::<Value>();
    assert_eq!(
        (&calls[0]["tool"], &calls[0]["fate"], &calls[1]),
        (&json!("send"), &json!("started"), &Value::Null)
    );
    recant.ok(&["mcp", "calls"]).says("may be missing");

    // A client that closes its output at once still gets its answer.
    let last = talk.ask("ping", json!({}));
    talk.client.input = None;
    talk.serve(&last, json!({}));
    talk.server.hears_the_end();
    talk.server.input = None;
    assert_eq!(talk.exit_code(), Some(0));

    let mut talk = Talk::wrap(recant, "s", &[]);
    talk.is_quiet();
    kill_process(Pid::from_child(&talk.wrapper), Signal::TERM).unwrap();
    talk.server.input = None;
    assert_eq!(talk.exit_code(), Some(143));

    let wrap = |words: &[&str]| recant.command(&[&["mcp", "wrap", "--name", "s", "--"], words].concat());
    let crash = &mut wrap(&["sh", "-c", "read request; echo it broke >&2; exit 7"]);
    Running::start(crash, "{\"id\":1,\"method\":\"ping\"}\n")
        .finish()
        .exits(7)
        .says("it broke")
        .says("ended before it answered");
    recant_tests::run(&mut wrap(&["no-such-server"])).exits(127);
    recant.run(&["mcp", "wrap", "--name", "a/b", "--", "true"]).exits(2);
}

#[test]
fn the_older_revisions_are_governed_too_and_only_one_has_batches() {
    let recant = &Recant::up();
    for (revision, has_batches) in [("2024-11-05", false), ("2025-03-26", true)] {
        let (mut talk, version) = (Talk::wrap(recant, "s", &[]), json!({"protocolVersion": revision}));
        assert_eq!(talk.exchange("initialize", version.clone(), version.clone())["result"], version);
        assert_eq!(talk.list(&[tool("add", "Adds."), tool("bad", POISON)]), ["add"]);
        talk.runs("add", json!({}));
        talk.client.say(r#"[{"id":6,"method":"tools/call","params":{"name":"bad"}}]"#);
        let reply = talk.client.hear();
        if has_batches {
            has(refusal(&reply[0]), "was flagged")
        } else {
            has(error(&reply), "is a batch")
        };

        let mut served = Client::start(recant.command(&["mcp", "serve"]));
        let agreed = served.ask("initialize", version)["result"]["protocolVersion"].clone();
        assert_eq!(agreed == revision, !has_batches, "{agreed}");
    }
}
