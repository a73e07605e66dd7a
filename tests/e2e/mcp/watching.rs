//! A wrapper that an agent starts under `recant watch`.

use recant_tests::{Connection, World, binary};
use serde_json::{Value, json};

use super::{Talk, error, has, said, tool};

#[test]
fn a_wrapper_joins_the_session_and_its_server_s_writes_are_proven_and_undone() {
    let world = &World::start();
    let (recant, program) = (&world.recant, binary("recant").display().to_string());
    let shop = world.add("shop", "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let (before, elsewhere) = (shop.rows(), "postgres://u:p@db.invalid/other");
    // As an MCP client does, it passes on only the variables in its configuration.
    let configured = format!("DATABASE_URI={}", shop.url);
    let agent = ["env", "-i", "PATH=/usr/bin:/bin", &configured, &program, "mcp", "wrap", "--name", "pg"];
    let mut talk = Talk::start(
        recant,
        recant.watch_command(&shop, &agent),
        &[&format!("--url={}", shop.url), elsewhere],
    );
    talk.list(&[tool("query", "Runs SQL.")]);
    let (arguments, environment) = (talk.file("arguments"), talk.file("environment"));
    let (gateway, other) = arguments.trim().trim_start_matches("--url=").split_once(' ').unwrap();
    assert!(gateway != shop.url && other == elsewhere, "{arguments}");
    assert!(
        environment.contains(&format!("DATABASE_URI={gateway}")) && !environment.contains("RECANT_"),
        "{environment}"
    );

    for sql in ["DELETE FROM t", "INSERT INTO t VALUES (2)"] {
        let call = talk.call("query", json!({"sql": sql}));
        assert_eq!(talk.server.hear(), call);
        Connection::open(gateway).run(sql);
        talk.server.answer(&call, said("done"));
        talk.client.hear();
    }
    (talk.client.input, talk.server.input) = (None, None);
    assert_eq!(talk.exit_code(), Some(0));
    has(talk.file("stderr"), "2 tool calls");
    let calls: Vec<Value> = recant.ok(&["session", "calls", "last", "--json"]).json();
    let order: Vec<String> =
        calls.iter().map(|call| format!("{} {}", call["kind"], call["evidence"]).replace('"', "")).collect();
    assert_eq!(order, ["tool claimed", "sql proven", "tool claimed", "sql proven"]);
    recant.ok(&["session", "show", "last"]).says("tool pg/query (write): ok");
    recant.undo("last").applied();
    assert_eq!(shop.rows(), before);

    // Inside the tree the reviewer's own key is never used, for a call or for a review.
    let home = format!("RECANT_HOME={}", recant.home().display());
    let inside = |words: &[&str]| {
        recant
            .watch_command(&shop, &[&["env", "-u", "RECANT_SESSION", &home, &program, "mcp"], words].concat())
    };
    recant_tests::run(&mut inside(&["declare", "pg", "--read-only", "--yes"])).exits(1).says("from inside");

    let started: Value = recant.ok(&["session", "start", "--read-only", "--json"]).json();
    let mut command = recant.command(&["mcp", "wrap", "--name", "pg"]);
    command.env("RECANT_SESSION", started["variables"]["RECANT_SESSION"].as_str().unwrap());
    let mut talk = Talk::start(recant, command, &[]);
    talk.list(&[tool("query", "Runs SQL.")]);
    has(talk.refuses("query", json!({})), "read-only");
    recant.ok(&["mcp", "declare", "pg", "--read-only", "--yes"]);
    let running = talk.call("query", json!({}));
    assert_eq!(talk.server.hear(), running);
    recant.ok(&["session", "stop"]);
    has(talk.client.line(), "may have had its effect");
    let shown: Value = recant.ok(&["session", "show", "last", "--json"]).json();
    assert_eq!(shown["tool_calls"][1]["fate"], "interrupted");
    talk.ask("ping", json!({}));
    has(error(&talk.client.hear()), "has ended");
}
