//! `recant mcp serve`.

use recant_tests::{World, binary, wait_for};
use serde_json::{Value, json};

use super::*;
use crate::service::{Service, json};
use crate::shop::{FAN_OUT, SHOP, email, set_email};

fn serve(recant: &Recant, flags: &[&str]) -> Client {
    let mut client = Client::start(recant.command(&[&["mcp", "serve"], flags].concat()));
    assert_eq!(client.greet()["result"]["protocolVersion"], "2025-11-25");
    client
}

impl Client {
    #[track_caller]
    fn sql(&mut self, sql: &str) -> Value {
        self.call("sql", json!({"sql": sql}))
    }
}

#[test]
fn sql_goes_through_the_gate_and_the_agent_is_told_what_really_happened() {
    let world = World::start();
    let (recant, shop) = (&world.recant, world.add("shop", SHOP));
    let (before, mut client) = (shop.rows(), serve(recant, &["--agent", "helper"]));
    assert_eq!(names(&client.ask("tools/list", json!({}))["result"]["tools"]), ["sql", "changes"]);
    has(answer(&client.call("changes", json!({}))), "no SQL yet");
    assert!(recant.list().is_empty());

    assert_eq!(
        answer(&client.sql("SELECT E'a\\nb' AS x, NULL AS y")),
        "[\"x\",\"y\"]\n[\"a\\nb\",null]\nSELECT 1"
    );
    has(answer(&client.sql("SELECT repeat('x', 1000) FROM generate_series(1, 5000)")), "Left out for size");
    has(refusal(&client.sql(&format!("BEGIN; {}", set_email(2, "open")))), "ROLLED BACK");
    has(refusal(&client.sql(&format!("{} SELECT 1 / 0", set_email(2, "failed")))), "ROLLED BACK");
    has(refusal(&client.sql("COPY orders FROM STDIN")), "no input for COPY");
    has(refusal(&client.call("sql", json!({"query": "SELECT"}))), "arguments are wrong");
    has(error(&client.call("nothing", json!({}))), "no tool");
    let poisoned = refusal(&client.sql(&format!("SELECT '{POISON}'")));
    assert!(poisoned.contains("withheld") && !poisoned.contains("id_rsa"), "{poisoned}");
    assert_eq!(shop.rows(), before);

    assert_eq!(answer(&client.sql(FAN_OUT)), "UPDATE 1");
    shop.run("INSERT INTO customer VALUES (9)");
    let told = answer(&client.call("changes", json!({})));
    assert!(
        told.ends_with("customer: 1 updated\n  public.orders: 300 updated, by a trigger or a cascade\n"),
        "{told}"
    );

    recant.ok(&["settings", "--hold", "0s"]);
    recant.ok(&["rules", "enforce", "--yes"]);
    has(refusal(&client.sql("DELETE FROM orders")), "recant approval show");

    // A cancelled call stops its statement.
    let sleepers = || shop.text("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    client
        .end
        .say(request("tools/call", json!({"name": "sql", "arguments": {"sql": "SELECT pg_sleep(900)"}})));
    wait_for("the statement", || sleepers() == "1");
    client
        .end
        .say(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
    wait_for("its end", || sleepers() == "0");

    // A session that a person ends is followed by another.
    let first = recant.show("last").id;
    recant.ok(&["session", "stop", &first]);
    has(answer(&client.call("changes", json!({}))), "NOT counted");
    answer(&client.sql(&set_email(3, "later")));
    client.end.say(request(
        "tools/call",
        json!({"name": "sql", "arguments": {"sql": "SELECT; SELECT pg_sleep(900)"}}),
    ));
    wait_for("the statement", || sleepers() == "1");
    shop.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    has(refusal(&client.end.hear()), "MAY HAVE COMMITTED");
    client.leave();
    wait_for("the session to be sealed", || recant.show("last").state == "sealed");
    recant.undo("last").applied();
    recant.undo(&first).applied();
    shop.run("DELETE FROM customer WHERE id = 9");
    assert_eq!(shop.rows(), before);
}

#[test]
fn connectors_are_tools_and_a_watched_or_read_only_agent_gets_no_more_than_that() {
    let world = World::start();
    let (recant, shop, _other) = (&world.recant, world.add("shop", SHOP), world.add("other", "SELECT"));
    let service = Service::start(|_, stream| json(stream, 200, json!({"fine": true})));
    let operation = |name: &str, writes: bool| {
        format!(
            "[operations.{name}]\ndescription = 'A test.'\nmethod = 'POST'\npath = '/{name}'\nwrites = {writes}\n"
        )
    };
    let file = format!("format = 1\nname = 'api'\nbase_url = '{}'\nprivate = true\n", service.origin());
    fs::write(recant.folder().join("api.toml"), file + &operation("look", false) + &operation("send", true))
        .unwrap();
    recant.ok(&["connector", "add", "api.toml", "--yes"]);

    let mut client = serve(recant, &["--read-only"]);
    assert_eq!(
        names(&client.ask("tools/list", json!({}))["result"]["tools"]),
        ["sql", "changes", "api_look"]
    );
    has(answer(&client.call("api_look", json!({}))), r#"{"fine":true}"#);
    refusal(&client.call("api_send", json!({})));
    has(refusal(&client.sql("SELECT")), "one of: other, shop");
    has(refusal(&client.call("sql", json!({"sql": set_email(2, "x"), "database": "shop"}))), "read-only");
    client.leave();
    assert_eq!(
        (service.take_lines(), email(&shop, 2)),
        (vec!["POST /look".to_owned()], "c2@example.com".to_owned())
    );

    let sessions = recant.list().len();
    let mut client =
        Client::start(recant.watch_command(&shop, &[binary("recant").to_str().unwrap(), "mcp", "serve"]));
    client.greet();
    has(refusal(&client.call("sql", json!({"sql": "SELECT", "database": "other"}))), "one of: shop.");
    answer(&client.sql(&set_email(2, "watched")));
    answer(&client.call("api_send", json!({})));
    client.leave();
    assert_eq!(recant.list().len(), sessions + 1);
    recant.ok(&["session", "show", "last"]).says("api/send").says("customer");
}
