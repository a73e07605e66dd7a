//! Crashes at moments that a random kill seldom finds. A lock holds each moment still.

use std::{fs, thread};

use recant_tests::{Connection, Database, Running, World, wait_for};

use crate::shop::{SHOP, email, set_email};

#[track_caller]
fn wait_for_a_lock_wait(observer: &Connection) {
    wait_for("something to wait for the lock", || {
        observer.text("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"
    });
}

#[test]
fn a_backend_that_outlives_the_server_cannot_commit_after_the_seal() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let (session, holder) = (world.recant.open(&database), database.connect());
    holder.run("SELECT pg_advisory_lock(1)");
    let agent = session.connect();
    let pid = agent.text("SELECT pg_backend_pid()");
    thread::scope(|scope| {
        scope.spawn(|| {
            agent.try_query(&format!(
                "DO $$ BEGIN PERFORM pg_advisory_lock(1); {} END $$",
                set_email(1, "late")
            ))
        });
        wait_for_a_lock_wait(&holder);
        world.recant.kill_server();
    });
    world.recant.ok(&["up"]);
    assert!(session.stop().complete);

    holder.run("SELECT pg_advisory_unlock(1)");
    wait_for("the backend to end", || {
        holder.query(&format!("SELECT FROM pg_stat_activity WHERE pid = {pid}")).is_empty()
    });
    assert_eq!(email(&database, 1), "c1@example.com");
}

#[test]
fn calls_lost_with_the_server_are_admitted_and_raise_no_false_mismatch() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let (before, session) = (database.rows(), recant.open(&database));
    let agent = session.connect();
    agent.run(&format!("BEGIN; {}", set_email(1, "logged")));
    wait_for("the first call to be logged", || recant.show(&session.id).calls == 1);

    let store = recant.store();
    store.run("BEGIN; LOCK entry IN EXCLUSIVE MODE");
    agent.run(&format!("{} COMMIT", set_email(2, "not logged")));
    recant.kill_server();
    drop(store);
    recant.ok(&["up"]);

    recant.ok(&["session", "stop", &session.id]).says("statements may be missing");
    let session = recant.show(&session.id);
    assert_eq!((session.calls_lost, session.complete, &*session.verdict), (true, true, "cannot_check"));
    assert_eq!(session.told_and_changed(), [(None, 2)]);
    recant.undo(&session.id).applied();
    assert_eq!(database.rows(), before);
}

#[test]
fn calls_whose_commit_was_not_answered_are_not_stored_again() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let (session, store) = (world.recant.open(&database), world.recant.store());
    let (agent, mut calls) = (session.connect(), 0);
    // A commit that waits for a standby has already happened.
    let wait_for_standby = |name: &str| {
        store.run(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"));
        store.run("SELECT pg_reload_conf()");
    };
    wait_for_standby("absent");
    let cut_off = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity JOIN pg_locks USING (pid)
                   WHERE wait_event = 'SyncRep' AND relation = 'entry'::regclass";
    wait_for("a commit of calls to be cut off", || {
        agent.run("SELECT 1");
        calls += 1;
        !store.query(cut_off).is_empty()
    });
    wait_for_standby("");
    assert_eq!(session.stop().calls, calls);
}

#[test]
fn a_session_whose_opening_was_cut_short_closes_itself() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let store = recant.store();
    store.run("BEGIN; LOCK entry IN EXCLUSIVE MODE");
    let start = Running::start(&mut recant.command(&["session", "start"]), "");
    wait_for_a_lock_wait(&store);
    recant.kill_server();
    assert_ne!(start.finish().code, Some(0));
    drop(store);

    recant.ok(&["up"]);
    wait_for("the slot to go", || database.slots() == 0);
}

/// Makes the store's next commit that touches `table` wait for advisory lock 1.
fn hold_commits(store: &Connection, table: &str, condition: &str) {
    store.run(&format!(
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER hold AFTER INSERT OR UPDATE ON {table} DEFERRABLE INITIALLY DEFERRED
             FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION hold();
         SELECT pg_advisory_lock(1)"
    ));
}

#[test]
fn a_commit_that_lands_after_its_server_was_killed_is_not_stored_again() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let (session, store) = (recant.open(&database), recant.store());
    hold_commits(&store, "session_entry", "NEW.topic = 'transactions'");
    database.run(&set_email(1, "once"));
    wait_for_a_lock_wait(&store);
    recant.kill_server();

    let up = Running::start(&mut recant.command(&["up"]), "");
    wait_for("the next server to want the log", || {
        store.text("SELECT count(*) FROM pg_locks WHERE NOT granted") != "1"
    });
    store.run("SELECT pg_advisory_unlock(1)");
    up.finish().succeeds();
    assert_eq!(session.stop().transactions.len(), 1);
}

/// Leaves the server down, and an undo committed that the store has not heard of. Gives its id.
fn undo_unrecorded(world: &World) -> (Database, String) {
    let (recant, database) = (&world.recant, world.add("shop", SHOP));
    recant.watch(&database, &set_email(1, "agent"));
    let store = recant.store();
    hold_commits(&store, "undo", "NEW.settled");
    let undo = Running::start(&mut recant.command(&["undo", "last", "--yes"]), "");
    wait_for_a_lock_wait(&store);
    recant.kill_server();
    recant.store_cluster().crash().unwrap();
    let said = undo.finish().exits(6).stderr;
    assert_eq!(email(&database, 1), "c1@example.com");
    (database, said.rsplit("--status ").next().unwrap().trim().to_owned())
}

#[test]
fn an_undo_that_committed_unrecorded_is_known_to_have() {
    let world = World::start();
    let (database, id) = undo_unrecorded(&world);
    world.recant.ok(&["up"]);
    world.recant.ok(&["undo", "--status", &id]);
    assert_eq!(world.recant.show("last").undone, "wholly");
    wait_for("the slot to go", || database.slots() == 0);
}

#[test]
fn an_undo_in_doubt_across_a_failover_is_not_claimed_and_blocks_no_other() {
    let mut world = World::start();
    let (database, id) = undo_unrecorded(&world);
    let cluster = &mut world.postgres.cluster;
    cluster.stop().unwrap();
    // Recovering from an empty archive starts a new timeline, as a promotion does.
    fs::write(cluster.data_folder().join("recovery.signal"), "").unwrap();
    fs::write(
        cluster.data_folder().join("postgresql.auto.conf"),
        "restore_command = 'false'\nhot_standby = off\n",
    )
    .unwrap();
    cluster.start_again().unwrap();
    wait_for("the end of recovery", || Connection::try_open(&database.url).is_ok());

    world.recant.ok(&["up"]);
    world.recant.run(&["undo", "--status", &id]).exits(6).says("failed over");
    assert_eq!(world.recant.show("last").undone, "no");
    world.recant.watch(&database, &set_email(2, "next"));
    world.recant.undo("last").applied();
}

#[test]
fn a_server_claims_its_store_again_after_the_store_restarts() {
    let world = World::start();
    let server = world.recant.status().pid;
    world.recant.store_cluster().crash().unwrap();
    let store = world.recant.store();
    wait_for("the claim", || store.text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "1");
    assert_eq!(world.recant.status().pid, server);
}
