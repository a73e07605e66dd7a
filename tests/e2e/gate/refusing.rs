//! Denials, read-only sessions and Stop.

use std::thread;

use recant_tests::{World, wait_for};

use super::{DENIED, HELD, deny, enforcing, fails_with};
use crate::shop::{FAN_OUT, SHOP};

const READ_ONLY: &str = "25006";
const STOPPED: &str = "57000";
const RUN: &str =
    "CREATE FUNCTION run(code text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE code; END';";

#[test]
fn a_denial_is_an_ordinary_error_and_the_mode_binds_open_connections() {
    let World { recant, postgres } = &enforcing(0, &[]);
    let database = postgres.create("shop", &[SHOP, RUN].concat());
    recant.add(&database);
    recant.ok(&["rules", "observe", "--yes"]);
    let session = recant.open(&database);
    let agent = session.connect();
    agent.run(FAN_OUT);

    recant.ok(&["rules", "enforce", "--yes"]);
    fails_with(agent.try_query(FAN_OUT), HELD);
    deny(recant);
    for sql in ["CREATE ROLE spy", "ALTER TABLE orders DISABLE TRIGGER ALL", "SELECT 1; SET recant.tag = ''"]
    {
        assert!(fails_with(agent.try_query(sql), DENIED).contains("tell the person"), "{sql}");
    }
    fails_with(agent.try_prepared("SELECT pg_terminate_backend($1)::int", 1), DENIED);
    agent.run("PREPARE kill AS SELECT pg_terminate_backend(1)");
    fails_with(agent.try_query("EXECUTE kill"), DENIED);
    agent.run("PREPARE tier AS SELECT tier FROM customer WHERE id = $1");
    assert_eq!(agent.text("EXECUTE tier(1)"), "gold");

    agent.run("BEGIN; DELETE FROM orders WHERE id = 1");
    fails_with(agent.try_query("CREATE ROLE spy"), DENIED);
    agent.run("COMMIT");
    assert_eq!(agent.text("SELECT count(*), sum(discount) FROM orders"), "312|4500");

    // Under this setting Postgres sees a DELETE where the gateway sees the inside of a string.
    agent.run("SELECT run('SET standard_conforming_strings = off')");
    let disguised = r"SELECT 'a\', '; DELETE FROM orders WHERE id = 1; --'";
    fails_with(agent.try_query(disguised), HELD);
    deny(recant);

    recant.ok(&["rules", "observe", "--yes"]);
    agent.run(FAN_OUT);
}

#[test]
fn the_database_itself_keeps_a_read_only_session_from_writing() {
    let world = World::start();
    let (recant, database) = (&world.recant, world.add("shop", &[SHOP, RUN].concat()));
    let rows = database.rows();
    let session = recant.open_with(&database, &["--read-only"]);
    let agent = session.connect();
    for sql in [
        "DELETE FROM orders",
        "BEGIN READ WRITE",
        "SET default_transaction_read_only = 0",
        "CREATE DATABASE x",
    ] {
        assert!(fails_with(agent.try_query(sql), READ_ONLY).contains("Recant"), "{sql}");
    }
    let error = agent.try_query("SELECT run('DELETE FROM orders')").unwrap_err();
    assert_eq!(error.code().unwrap().code(), READ_ONLY);

    agent.run("SELECT run('SET default_transaction_read_only = off')");
    for hidden in ["DELETE FROM orders", "TRUNCATE orders", "DROP TABLE orders", "CREATE TABLE x ()"] {
        fails_with(agent.try_query(&format!("SELECT run('{hidden}')")), READ_ONLY);
    }
    assert_eq!(agent.text("SELECT count(*) FROM orders"), "312");
    session.stop();
    assert_eq!(database.rows(), rows);

    let pg_dump = world.postgres.program("pg_dump");
    recant.ok(&["watch", "--read-only", "--", pg_dump.to_str().unwrap()]).says("c5@example.com");
}

#[test]
fn stop_ends_what_catches_a_cancel_and_what_sits_in_a_transaction() {
    let world = World::start();
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    let (rows, session) = (database.rows(), recant.open(&database));
    let bystander = recant.open_with(&database, &["--agent", "bystander"]);
    let agents =
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' OR state = 'idle in transaction'";
    let (stubborn, sitting, other) = (session.connect(), session.connect(), bystander.connect());
    sitting.run("BEGIN; DELETE FROM orders");
    thread::scope(|scope| {
        let running = scope.spawn(|| {
            stubborn.try_query(
                "DO $$ BEGIN LOOP BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN NULL; END; END LOOP; END $$",
            )
        });
        wait_for("the sleep", || database.text(agents) == "2");
        recant.ok(&["stop", "--agent", "agent", "--reason", "runaway", "--yes"]);
        assert!(fails_with(running.join().unwrap(), STOPPED).contains("runaway"));
    });
    wait_for("both to end", || database.text(agents) == "0");
    assert_eq!(database.rows(), rows);

    let again = session.connect();
    fails_with(again.try_query("SELECT 1"), STOPPED);
    other.run("SELECT 1");
    recant.ok(&["resume", "--agent", "agent", "--yes"]);
    again.run("SELECT 1");
}
