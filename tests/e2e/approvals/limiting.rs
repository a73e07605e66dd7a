use std::sync::Barrier;
use std::thread;

use recant_tests::{Connection, World};
use serde_json::Value;

use super::logged;
use crate::gate::fails_with;
use crate::shop::{FAN_OUT, SHOP};

const OVER_BUDGET: &str = "53400";

#[test]
fn two_hundred_calls_against_a_budget_of_sixty_run_sixty_and_a_restart_forgets_nothing() {
    let world = World::with_settings(&[("max_connections", "250")]);
    let (recant, shop) = (&world.recant, world.add("shop", &format!("{SHOP} CREATE TABLE ran (n int);")));
    let session = recant.open(&shop);
    let connections: Vec<Connection> = (0..200).map(|_| session.connect()).collect();
    recant.ok(&["budget", "set", "60", "calls", "--per", "hour"]).says("60 calls per hour for each agent");
    let start = Barrier::new(connections.len());
    thread::scope(|threads| {
        for connection in &connections {
            threads.spawn(|| {
                start.wait();
                if let refused @ Err(_) = connection.try_query("INSERT INTO ran VALUES (1)") {
                    assert!(fails_with(refused, OVER_BUDGET).contains("has 0 calls left"));
                }
            });
        }
    });
    drop(connections);
    assert_eq!(shop.text("SELECT count(*) FROM ran"), "60");
    assert_eq!(logged(recant, r#"{"exhausted""#), 1);

    recant.run(&["stop"]).exits(2);
    recant
        .ok(&["stop", "--agent", "psql", "--reason", "looping", "--yes"])
        .says("No session's agent is named psql");
    recant.kill_server();
    recant.ok(&["up"]);
    fails_with(session.connect().try_query("SELECT 1"), OVER_BUDGET);
    recant.ok(&["budget", "list"]).says("spent 60 calls, has 0 calls left, resets in");
    recant.ok(&["status"]).says("stopped psql: looping");
    recant.try_watch(&shop, "SELECT 1").exits(1).says("looping");
    recant.ok(&["stop", "--yes"]);
    recant.run(&["resume", "--agent", "psql", "--yes"]).exits(4).says("still stopped");
    recant.ok(&["resume", "--yes"]);

    recant.ok(&["budget", "set", "400", "rows", "--per", "1d", "--agent", "psql"]);
    recant.watch(&shop, FAN_OUT);
    recant.try_watch(&shop, FAN_OUT).exits(3).says("has 99 rows left and this needs 301 rows");
    assert_eq!(shop.text("SELECT sum(discount) FROM orders"), "4500");

    let money: Value = recant.ok(&["budget", "set", "25.5", "USD", "--per", "week", "--json"]).json();
    assert_eq!(money["budget"]["amount"], 2550);
    recant
        .ok(&["budget", "remove", &money["id"].as_str().unwrap()[..6], "--yes"])
        .says("25.50 USD per 7 days");
    recant.run(&["budget", "set", "0.001", "USD", "--per", "day"]).exits(2).says("0.01 USD");
    recant.run(&["budget", "set", "1", "calls", "--per", "0s"]).exits(1).says("from 1 second");
}
