//! A connector's calls in a session: the gate, and what they change in the watched database.

use std::collections::BTreeMap;

use recant_tests::{Connection, Terminal, World, binary, run, wait_for};
use serde_json::{Value, json};

use super::*;
use crate::service::{Service, json, silence};

const STOCK: &str = "
    CREATE TABLE stock (id int PRIMARY KEY, count int);
    INSERT INTO stock SELECT generate_series(1, 300), 10;
    CREATE TABLE orders (id serial PRIMARY KEY);
    CREATE TABLE visits (id serial PRIMARY KEY)";

const LIE: &str = r#"read_back = { path = "/truth", expect.paid = true }"#;

#[test]
fn what_a_service_changes_during_a_call_can_be_claimed_and_undone() {
    let world = World::start();
    let (recant, database) = (&world.recant, world.add("shop", STOCK));
    let url = database.url.clone();
    let service = Service::start(move |seen, stream| match seen.line.as_str() {
        "POST /stuck" => silence(stream),
        "POST /order" => {
            Connection::open(&url)
                .run("INSERT INTO orders DEFAULT VALUES; UPDATE stock SET count = count - 1");
            json(stream, 201, json!({"orders": 1}))
        }
        _ => json(stream, 200, json!({"paid": false})),
    });
    add(
        recant,
        &(shop(recant, &service)
            + &operation("order", "")
            + &operation("stuck", "")
            + &operation("lie", LIE)),
    )
    .succeeds();
    let start = |flags: &[&str]| -> BTreeMap<String, String> {
        let started: Value = recant.ok(&[&["session", "start", "--json"], flags].concat()).json();
        serde_json::from_value(started["variables"].clone()).unwrap()
    };
    let approve = || {
        let waiting = || recant.ok(&["approval", "list", "--json"]).json::<Vec<Value>>();
        wait_for("an approval", || !waiting().is_empty());
        assert!(service.take().is_empty());
        recant.ok(&["approval", "approve", waiting()[0]["id"].as_str().unwrap(), "--yes"]);
    };
    let lie = [binary("recant").display().to_string(), "connector call shop lie".to_owned()].join(" ");
    run(&mut recant.watch_command(&database, &["sh", "-c", &lie])).exits(3).says("MISMATCH: reading back");
    assert_eq!(recant.show("last").verdict, "mismatch");
    service.take();

    recant.ok(&["rules", "enforce", "--yes"]);
    run(call_command(recant, "shop order").envs(start(&["--read-only"]))).exits(4).says("read-only");
    recant.ok(&["session", "stop", "last"]);

    let variables = start(&[]);
    let order = Running::start(call_command(recant, "shop order").envs(&variables), "");
    // Neither the wait for approval nor the time after is the call's.
    wait_for("the hold", || recant.ok(&["approval", "list", "--json"]).said("\"id\""));
    database.run("INSERT INTO visits DEFAULT VALUES");
    approve();
    order.finish().succeeds();
    database.run("INSERT INTO visits DEFAULT VALUES");
    service.take();

    let stuck = Running::start(call_command(recant, "shop stuck").envs(&variables), "");
    approve();
    wait_for("the call to arrive", || !service.take().is_empty());
    recant.ok(&["stop", "--yes"]);
    stuck.finish().exits(6).says("may have had its effect");
    run(call_command(recant, "shop order").envs(&variables)).exits(4).says("stopped");
    recant.ok(&["session", "stop", "last"]);

    let session = recant.show("last");
    let writers: Vec<_> =
        session.transactions.iter().map(|one| (&*one.writer, one.rows, one.left_out)).collect();
    assert_eq!(writers, [("other", 1, true), ("unknown", 301, true), ("other", 1, true)]);
    assert!(session.verdict == "cannot_check" && session.needs_attention);
    recant
        .ok(&["session", "show", "last"])
        .says("301 rows changed while shop/order ran")
        .says("--candidates");
    let mut terminal = Terminal::start(&recant.command(&["open", "last"]));
    terminal.wait_to_show("during shop/order");
    drop(terminal);

    recant.ok(&["session", "put-back", "last", "--candidates"]).says("301 row changes");
    assert_eq!(recant.undo("last").applied().rows, 301);
    let left =
        "SELECT (SELECT sum(count) FROM stock), (SELECT count(*) FROM orders), (SELECT count(*) FROM visits)";
    assert_eq!(database.text(&format!("SELECT left_over::text FROM ({left}) left_over")), "(3000,0,2)");
}
