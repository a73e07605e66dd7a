//! The application's writes work whatever its tables are like, and removal leaves no trace.

use recant_tests::{World, skip, wait_for};

use super::{APPLICATION, PLAIN, ROWS, assert_covered, wait_until_dormant};

const KEYLESS: &str = "CREATE TABLE t (id int, v text);";
const STORED: &str =
    "CREATE TABLE t (id int PRIMARY KEY, v text, n int GENERATED ALWAYS AS (length(v)) STORED);";
const COLUMN_LIST: &str = "CREATE PUBLICATION theirs FOR TABLE t (id);";
const PARTITIONED: &str = "
    CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (2);
    CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY HASH (id);
    CREATE TABLE leaf PARTITION OF rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);";

fn add_use_and_remove(World { recant, postgres }: &World, name: &str, setup: &[&str]) {
    println!("case: {name}");
    let database = postgres.create(name, &(setup.concat() + ROWS));
    let schema = database.schema();
    recant.add(&database);
    database.run(APPLICATION);
    assert_covered(recant, &database);
    wait_until_dormant(&database);
    database.run(APPLICATION);
    recant.remove(&database);
    assert_eq!(database.schema(), schema);
    assert_eq!(database.slots(), 0);
}

/// The application's own DDL, between sessions and then, on a fresh database, during one. That
/// session must hold the write that followed, or say that it is incomplete.
fn change_after_adding(world: &World, name: &str, table: &str, change: &str) {
    for during_a_session in [false, true] {
        let database = world.add(&format!("{name}_{during_a_session}"), &format!("{table}{ROWS}"));
        let session = during_a_session.then(|| world.recant.open(&database));
        database.run(change);
        database.run(APPLICATION);
        if let Some(session) = session {
            let session = session.stop();
            let last = session.transactions.last();
            assert!(!session.complete || last.is_some_and(|write| write.rows > 0), "{session:#?}");
        }
        database.run(APPLICATION);
        assert_covered(&world.recant, &database);
    }
}

#[test]
fn tables_of_every_kind_stay_writable_and_are_undone() {
    let world = &World::start();
    let by_index = "CREATE TABLE t (id int NOT NULL UNIQUE, v text); ALTER TABLE t REPLICA IDENTITY USING INDEX t_id_key;";
    let via_root = "CREATE PUBLICATION theirs FOR TABLE t (id) WITH (publish_via_partition_root);";
    let inherited = "CREATE TABLE base (id int, v text); CREATE TABLE t () INHERITS (base);";
    add_use_and_remove(world, "keyless", &[KEYLESS]);
    add_use_and_remove(world, "deferrable_key", &["CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text);"]);
    add_use_and_remove(world, "identity_by_index", &[by_index]);
    add_use_and_remove(world, "unlogged", &["CREATE UNLOGGED TABLE t (id int PRIMARY KEY, v text);"]);
    add_use_and_remove(world, "inherited", &[inherited]);
    add_use_and_remove(world, "partitioned", &[PARTITIONED]);
    add_use_and_remove(world, "column_list", &[PLAIN, COLUMN_LIST]);
    add_use_and_remove(world, "column_list_via_root", &[PARTITIONED, via_root]);
    add_use_and_remove(world, "stored_column", &[STORED]);
}

#[test]
fn writes_go_on_after_the_application_changes_its_schema() {
    let world = &World::start();
    change_after_adding(world, "column_list", PLAIN, COLUMN_LIST);
    change_after_adding(world, "default_identity", KEYLESS, "ALTER TABLE t REPLICA IDENTITY DEFAULT");
    change_after_adding(world, "recreated", PLAIN, &format!("DROP TABLE t; {KEYLESS} {ROWS}"));
    change_after_adding(world, "partitioned", PLAIN, &format!("DROP TABLE t; {PARTITIONED} {ROWS}"));
}

#[test]
fn generated_columns_of_postgres_18_stay_writable_and_are_undone() {
    let world = &World::start();
    if world.postgres.major() < 18 {
        return skip("it needs Postgres 18, named by PG_BIN");
    }
    let add = |kind| format!("ALTER TABLE t ADD n int GENERATED ALWAYS AS (length(v)) {kind};");
    let publish = "CREATE PUBLICATION theirs FOR TABLE t;";
    add_use_and_remove(world, "virtual", &[PLAIN, &add("VIRTUAL")]);
    add_use_and_remove(world, "virtual_keyless", &[KEYLESS, &add("VIRTUAL")]);
    add_use_and_remove(world, "stored_published", &[STORED, publish]);
    add_use_and_remove(world, "stored_all_published", &[STORED, "CREATE PUBLICATION theirs FOR ALL TABLES;"]);
    change_after_adding(world, "virtual_later", PLAIN, &add("VIRTUAL"));
    change_after_adding(world, "stored_later", &format!("{PLAIN}{publish}"), &add("STORED"));
    change_after_adding(world, "published_later", STORED, publish);
}

#[test]
fn an_idle_database_beside_a_busy_one_lets_go_of_wal() {
    let world = World::start();
    let idle = world.add("idle", PLAIN);
    let busy = world.postgres.create("busy", PLAIN).connect();
    let session = world.recant.open(&idle);
    busy.run("INSERT INTO t SELECT n, 'row' FROM generate_series(1, 20000) n");
    let written = busy.text("SELECT pg_current_wal_lsn()");
    let released = format!("SELECT restart_lsn >= '{written}' FROM pg_replication_slots");
    wait_for("the slot to advance", || {
        // A slot can only restart from a record of running transactions, which a checkpoint writes.
        busy.run("UPDATE t SET v = v WHERE id = 1");
        busy.run("CHECKPOINT");
        busy.text(&released) == "t"
    });
    let session = session.stop();
    assert!(session.complete && session.transactions.is_empty(), "{session:?}");
}

#[test]
fn past_sessions_outlive_their_database_and_it_can_be_added_again() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", &format!("{PLAIN}{ROWS}"));
    let session = recant.watch(&database, "UPDATE t SET v = 'remembered' WHERE id = 3");
    recant.remove(&database);
    recant.ok(&["session", "rows", &session.id, &session.transactions[0].id]).says("remembered");
    recant.add(&database);
    assert_covered(recant, &database);
}
