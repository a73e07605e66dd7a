//! A session that may have missed something says so, is not undone, and spoils no later one.

use recant_tests::{Database, Session, World, wait_for};

use super::{APPLICATION, PLAIN, ROWS, assert_covered, wait_until_dormant};

const AGENT: &str = "UPDATE t SET v = v || '!' WHERE id = 3";

#[track_caller]
fn assert_incomplete(world: &World, database: &Database, session: &Session) {
    assert!(!session.complete && !session.gaps.is_empty(), "{session:#?}");
    assert_ne!(session.verdict, "matches");
    let before = database.rows();
    world
        .recant
        .undo_with(&session.id, &["--yes", "--accept-gaps", "--skip-conflicts"])
        .refused("incomplete");
    assert_eq!(database.rows(), before);
}

/// Each hides a write, and most then put things back as they were.
const CHANGES_TO_THE_WATCH: &[&[&str]] = &[
    &["DROP PUBLICATION recant", AGENT],
    &["ALTER PUBLICATION recant RENAME TO moved", AGENT, "ALTER PUBLICATION moved RENAME TO recant"],
    &[
        "ALTER PUBLICATION recant SET (publish = 'insert')",
        AGENT,
        "ALTER PUBLICATION recant SET (publish = 'insert, update, delete, truncate')",
    ],
    &["ALTER PUBLICATION recant SET TABLE t WHERE (id < 0)", AGENT],
    &["ALTER PUBLICATION recant DROP TABLE t", AGENT, "ALTER PUBLICATION recant ADD TABLE t"],
    &["ALTER TABLE t REPLICA IDENTITY DEFAULT", AGENT, "ALTER TABLE t REPLICA IDENTITY FULL"],
    &["ALTER TABLE t DISABLE TRIGGER USER", AGENT, "ALTER TABLE t ENABLE TRIGGER USER"],
];

/// `hiding` is run first on each connection that makes a change.
fn change_the_watch(world: &World, database: &Database, hiding: &str) {
    for change in CHANGES_TO_THE_WATCH {
        println!("case: {change:?}");
        let session = world.recant.open(database);
        session.run(AGENT);
        for statement in *change {
            database.run(&format!("{hiding}{statement}"));
        }
        database.run(APPLICATION);
        assert_incomplete(world, database, &session.stop());
        wait_until_dormant(database);
        assert_covered(&world.recant, database);
    }
}

#[test]
fn a_change_to_the_watch_that_is_hidden_from_the_event_triggers_is_a_gap() {
    let world = World::start();
    change_the_watch(&world, &world.add("shop", &format!("{PLAIN}{ROWS}")), "SET recant.busy = on; ");
}

/// Only a superuser may have event triggers, so this rests on comparing the catalog.
#[test]
fn a_change_to_the_watch_is_a_gap_without_event_triggers() {
    let world = World::start();
    let database = super::roles::owned_database(&world, "shop");
    world.recant.add(&database);
    change_the_watch(&world, &database, "");
}

#[test]
fn what_decoding_cannot_take_back_is_a_gap() {
    let world = World::start();
    let setup =
        format!("{PLAIN}{ROWS} CREATE TABLE spare (id serial); CREATE MATERIALIZED VIEW frozen AS SELECT 1");
    let database = world.add("shop", &setup);
    for (script, named) in [
        ("SELECT lo_from_bytea(0, 'x')", "large objects"),
        ("REFRESH MATERIALIZED VIEW frozen", "frozen"),
        ("SET recant.busy = on; CREATE TABLE hidden ()", "hidden"),
    ] {
        let before = database.rows()["public.t"].clone();
        let session = world.recant.watch(&database, &format!("{AGENT}; {script}"));
        assert!(session.has_gap(named) && !session.complete, "{script}: {session:#?}");
        world.recant.undo(&session.id).refused("incomplete");
        world.recant.undo_with(&session.id, &["--yes", "--accept-gaps"]).applied();
        assert_eq!(database.rows()["public.t"], before);
    }

    let harmless =
        "CREATE TEMP TABLE scratch AS SELECT 1; TRUNCATE scratch; DROP TABLE scratch; VACUUM ANALYZE t;
        BEGIN; TRUNCATE t; DROP TABLE spare; ROLLBACK; SELECT nextval('spare_id_seq');";
    let session = world.recant.watch(&database, harmless);
    assert!(session.complete, "{:?}", session.gaps);
}

#[test]
fn a_lost_slot_is_a_gap() {
    let world = World::with_settings(&[("max_slot_wal_keep_size", "32MB")]);
    let database = world.add("shop", &format!("{PLAIN}{ROWS}"));
    let admin = database.connect();
    let dropped = || admin.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    let advanced = || {
        admin.run(
            "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots",
        )
    };
    let invalidated = || {
        wait_for("the slot to be lost", || {
            admin.run(APPLICATION);
            admin.run("SELECT pg_switch_wal()");
            admin.run("CHECKPOINT");
            admin.text("SELECT wal_status FROM pg_replication_slots") == "lost"
        });
    };
    for (lose_slot, cause) in
        [(&dropped as &dyn Fn(), "was dropped"), (&invalidated, "invalidated"), (&advanced, "moved past")]
    {
        let session = world.recant.open(&database);
        session.run(AGENT);
        world.recant.kill_server();
        wait_for("the decoder to go", || admin.text("SELECT active FROM pg_replication_slots") == "f");
        admin.run(APPLICATION);
        lose_slot();
        world.recant.ok(&["up"]);
        let session = session.stop();
        assert!(session.has_gap(cause) && session.has_gap("writes to any table from"), "{session:#?}");
        assert_incomplete(&world, &database, &session);
        wait_until_dormant(&database);
        assert_covered(&world.recant, &database);
    }
}
