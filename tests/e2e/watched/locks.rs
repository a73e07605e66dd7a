//! Recant names whoever holds a lock that it needs, and does not make the application queue behind it.

use std::process::Command;

use recant_tests::{Connection, Database, Outcome, Running, World, wait_for};

use super::{APPLICATION, PLAIN, ROWS, assert_covered, wait_until_dormant};

/// An open transaction that has run `sql`, and its process id.
fn hold(database: &Database, sql: &str) -> (Connection, String) {
    let holder = database.connect();
    let pid = holder.text("SELECT pg_backend_pid()");
    holder.run(&format!("BEGIN; {sql}"));
    (holder, pid)
}

/// Runs `command` beside an application that does not put up with a long wait for a lock.
fn beside_the_application(database: &Database, mut command: Command) -> Outcome {
    let application = database.connect();
    application.run("SET lock_timeout = '5s'");
    let mut running = Running::start(&mut command, "");
    wait_for("the command to end", || {
        application.run(APPLICATION);
        running.has_ended()
    });
    running.finish()
}

#[test]
fn a_long_transaction_is_named_and_not_waited_for() {
    let World { recant, postgres } = &World::start();
    let database = postgres.create("shop", &format!("{PLAIN}{ROWS}"));
    let schema = database.schema();

    let (reader, pid) = hold(&database, "SELECT FROM t");
    let add = recant.command(&["db", "add", "shop", &database.url, "--yes"]);
    beside_the_application(&database, add).exits(1).says(&pid);
    reader.run("COMMIT");
    assert_eq!(database.schema(), schema, "a failed add left something behind");
    recant.add(&database);

    let (writer, pid) = hold(&database, "UPDATE t SET v = 'held' WHERE id = 3");
    beside_the_application(&database, recant.command(&["session", "start"])).exits(1).says(&pid);
    writer.run("COMMIT");
    wait_until_dormant(&database);

    // It holds none of this database's locks, but a new slot waits for it.
    let (elsewhere, pid) = hold(&postgres.create("elsewhere", PLAIN), ROWS);
    beside_the_application(&database, recant.command(&["session", "start"])).exits(1).says(&pid);
    elsewhere.run("COMMIT");
    wait_until_dormant(&database);

    let (reader, _) = hold(&database, "SELECT FROM t");
    assert_covered(recant, &database);
    reader.run("COMMIT");
}

#[test]
fn a_write_that_is_still_open_does_not_hold_up_the_seal() {
    let world = World::start();
    let database = world.add("shop", &format!("{PLAIN}{ROWS}"));
    let session = world.recant.open(&database);
    session.run("UPDATE t SET v = 'agent' WHERE id = 1");
    let (writer, _) = hold(&database, "UPDATE t SET v = 'late' WHERE id = 3");
    beside_the_application(&database, world.recant.command(&["session", "stop", &session.id])).succeeds();
    let sealed = world.recant.show(&session.id);
    assert!(sealed.state == "sealed" && sealed.complete, "{sealed:?}");

    writer.run("COMMIT");
    wait_until_dormant(&database);
    world.recant.undo(&session.id).applied();
    assert_eq!(database.text("SELECT v FROM t ORDER BY id"), "one, two, late");
}
