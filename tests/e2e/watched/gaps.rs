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
    &["DROP TABLE t", PLAIN, ROWS],
];

fn change_the_watch(world: &World, database: &Database) {
    for change in CHANGES_TO_THE_WATCH {
        println!("case: {change:?}");
        let session = world.recant.open(database);
        session.run(AGENT);
        for statement in *change {
            database.run(statement);
        }
        database.run(APPLICATION);
        assert_incomplete(world, database, &session.stop());
        wait_until_dormant(database);
        assert_covered(&world.recant, database);
    }
}

#[test]
fn a_change_to_the_watch_is_a_gap() {
    let world = World::start();
    change_the_watch(&world, &world.add("shop", &format!("{PLAIN}{ROWS}")));
}

/// Only a superuser may have event triggers, so this rests on comparing the catalog.
#[test]
fn a_change_to_the_watch_is_a_gap_without_event_triggers() {
    let world = World::start();
    let database = super::roles::owned_database(&world, "shop");
    world.recant.add(&database);
    change_the_watch(&world, &database);
}

#[test]
fn what_decoding_cannot_take_back_is_a_gap() {
    let world = World::start();
    let setup = format!(
        "{PLAIN}{ROWS} CREATE TABLE spare (id serial); INSERT INTO spare VALUES (DEFAULT), (DEFAULT);"
    );
    let database = world.add("shop", &setup);
    for (script, named) in [
        ("SELECT setval('spare_id_seq', 1)", "spare_id_seq"),
        ("TRUNCATE spare", "spare"),
        ("ALTER TABLE spare ADD brief int; ALTER TABLE spare DROP brief", "spare"),
        ("CREATE TABLE copied AS SELECT * FROM t", "copied"),
        ("DO $$ BEGIN EXECUTE 'DROP TABLE copied'; END $$", "copied"),
    ] {
        let session = world.recant.watch(&database, &format!("{AGENT}; {script}"));
        assert!(session.has_gap(named), "{script}: {session:#?}");
        assert_incomplete(&world, &database, &session);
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
