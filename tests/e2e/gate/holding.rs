//! How a held statement waits, runs again, or fails for a retry.

use std::thread;

use recant_tests::{Running, wait_for};
use rustix::process::Signal;

use super::{DENIED, HELD, approve, asked, deny, enforcing, fails_with, waiting};
use crate::shop::{FAN_OUT, SHOP};

const DISCOUNTS: &str = "SELECT sum(discount) FROM orders";
const RAISE: &str = "UPDATE orders SET discount = discount + 1 WHERE id <= $1 RETURNING discount";

#[test]
fn a_lone_statement_waits_without_locks_and_then_runs_once() {
    let world = enforcing(60, &[]);
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    let session = recant.open(&database);
    let agent = session.connect();
    // The counts and the samples come as notices, which this must not silence.
    agent.run("SET client_min_messages = error");

    thread::scope(|scope| {
        let running = scope.spawn(|| agent.text(&FAN_OUT.replace(';', " RETURNING tier")));
        let shown = recant.ok(&["approval", "show", &asked(recant).id]);
        shown.says("301").says("public.orders").says("basic").says("gold");
        database.run("BEGIN; LOCK orders, customer NOWAIT; ROLLBACK");
        assert_eq!(approve(recant), Some(301));
        assert_eq!(running.join().unwrap(), "gold");
    });
    assert_eq!(database.text(DISCOUNTS), "4500");

    // The rows that come back are the second try's, which sees what was written meanwhile.
    thread::scope(|scope| {
        let running = scope.spawn(|| agent.try_prepared(RAISE, 200));
        asked(recant);
        database.run("UPDATE orders SET discount = 1");
        assert_eq!(approve(recant), Some(200));
        assert_eq!(running.join().unwrap().unwrap(), [2; 200]);
    });
    thread::scope(|scope| {
        let running = scope.spawn(|| agent.try_prepared(RAISE, 200));
        assert_eq!(deny(recant), Some(200));
        assert!(fails_with(running.join().unwrap(), DENIED).contains("not today"));
    });

    // More rows than were approved are held again.
    thread::scope(|scope| {
        let running = scope.spawn(|| agent.try_query("UPDATE orders SET discount = 0 WHERE discount = 2"));
        asked(recant);
        database.run("UPDATE orders SET discount = 2 WHERE id = 201");
        assert_eq!([approve(recant), deny(recant)], [Some(200), Some(201)]);
        fails_with(running.join().unwrap(), DENIED);
    });
    assert_eq!(agent.text(DISCOUNTS), "513");
    recant.ok(&["approval", "list", "--all"]).never_says("approved");

    // What is held by its text has not run, and so has no rows.
    thread::scope(|scope| {
        let running = scope.spawn(|| agent.run("TRUNCATE orders"));
        assert_eq!(approve(recant), None);
        running.join().unwrap();
    });
    assert_eq!(database.text("SELECT count(*) FROM orders"), "0");
    let sealed = session.stop();
    assert!(sealed.complete, "{sealed:?}");
}

#[test]
fn nothing_runs_after_its_client_has_gone_or_cancelled() {
    // Longer than the test's patience, so that only the client's going can end the wait.
    let world = enforcing(600, &[]);
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    let (rows, session) = (database.rows(), recant.open(&database));
    let backends = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'psql'";
    for (sql, signal) in [(FAN_OUT, Signal::KILL), ("TRUNCATE orders", Signal::INT)] {
        let mut psql = database.at(&session.url).start_script(sql);
        psql.wait_to_say("Waiting");
        psql.signal(signal);
        let outcome = Running::finish(psql);
        assert_eq!(outcome.said("canceling statement"), signal == Signal::INT, "{outcome}");
        wait_for("the backend to end", || database.text(backends) == "0");
        approve(recant);
    }
    session.stop();
    assert_eq!(database.rows(), rows);

    // The approval serves the retry, which may come in a new session.
    let session = recant.open(&database);
    session.run(FAN_OUT);
    assert_eq!(database.text(DISCOUNTS), "4500");
}

#[test]
fn a_transaction_fails_for_a_retry_that_may_use_its_approval_once() {
    let world = enforcing(1, &[]);
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    let (rows, session) = (database.rows(), recant.open(&database));
    let agent = session.connect();
    let attempt = |statements: &[&str]| {
        let outcome = (["BEGIN"].iter().chain(statements).chain(&["COMMIT"]))
            .try_for_each(|sql| agent.try_query(sql).map(drop));
        agent.run("ROLLBACK");
        outcome
    };
    let raise = |rows: u32| format!("UPDATE orders SET discount = discount + 1 WHERE id <= {rows}");

    let told = fails_with(attempt(&[&raise(200)]), HELD);
    assert!(told.contains(&asked(recant).id) && told.contains("200 rows"), "{told}");
    fails_with(attempt(&[&raise(200)]), HELD);
    assert_eq!(approve(recant), Some(200));
    for unapproved in [&raise(201), "UPDATE orders SET discount = discount - 1 WHERE id <= 150"] {
        fails_with(attempt(&[unapproved]), HELD);
        deny(recant);
    }
    attempt(&[&raise(150)]).unwrap();
    fails_with(attempt(&[&raise(150)]), HELD);
    deny(recant);
    assert_eq!(database.text(DISCOUNTS), "150");

    // A lone statement's wait ends the same way.
    assert!(fails_with(agent.try_query(&raise(120)), HELD).contains(&asked(recant).id));
    deny(recant);

    // Each approval takes in those before it, so a migration gets one step further each time.
    let migration = ["ALTER TABLE customer DROP email", "TRUNCATE orders", "UPDATE customer SET id = id"];
    for _ in 0..2 {
        fails_with(attempt(&migration), HELD);
        assert_eq!(approve(recant), None);
    }
    // Approving a statement does not approve what another hides.
    database.run("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'TRUNCATE public.customer CASCADE'");
    fails_with(attempt(&[migration[0], migration[1], "SELECT wipe()"]), HELD);
    assert_eq!(deny(recant), Some(0));
    for _ in 0..2 {
        fails_with(attempt(&migration), HELD);
        approve(recant);
    }
    attempt(&migration).unwrap();
    assert_eq!(database.text("SELECT count(*) FROM orders"), "0");

    // The counting triggers are no part of the schema that an undo restores.
    assert_eq!(recant.undo(&session.stop().id).state, "applied");
    assert_eq!(database.rows(), rows);
}

#[test]
fn a_do_block_is_never_run_again() {
    let world = enforcing(60, &[]);
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    let session = recant.open(&database);
    let agent = session.connect();
    let block = "DO $$ BEGIN UPDATE customer SET email = email || '!' WHERE id = 2; COMMIT;
                 UPDATE orders SET discount = 5; END $$";
    thread::scope(|scope| {
        let running = scope.spawn(|| agent.try_query(block));
        assert_eq!([approve(recant), approve(recant)], [None, Some(312)]);
        assert!(fails_with(running.join().unwrap(), "55000").contains("committed before it stands"));
    });
    let state = "SELECT email, (SELECT sum(discount) FROM orders) FROM customer WHERE id = 2";
    assert_eq!(agent.text(state), "c2@example.com!|0");
    agent.run(block);
    assert_eq!((agent.text(state), waiting(recant).len()), ("c2@example.com!!|1560".to_owned(), 0));

    // One that has committed nothing is left to its client too.
    thread::scope(|scope| {
        let running = scope.spawn(|| agent.try_query("DO $$ BEGIN DELETE FROM orders; END $$"));
        assert_eq!([approve(recant), approve(recant)], [None, Some(312)]);
        fails_with(running.join().unwrap(), HELD);
    });
}
