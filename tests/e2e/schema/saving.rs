//! What is saved before it is destroyed, and what happens when it cannot be.

use recant_tests::{Database, Outcome, Running, World};

const TABLES: &str = "CREATE TABLE big AS SELECT n AS id, repeat('x', 100) AS v FROM generate_series(1, 20000) n;
    CREATE TABLE small AS SELECT 1 AS id; CREATE TABLE medium AS SELECT * FROM big LIMIT 5000; CREATE TABLE medium2 AS TABLE medium";

fn watch(world: &World, database: &Database, flags: &[&str], script: &str) -> Outcome {
    let arguments = [&["watch", "--db", &database.name], flags, &["--"], &database.psql()].concat();
    Running::start(&mut world.recant.command(&arguments), script).finish()
}

#[test]
fn past_the_budget_an_agent_is_refused_and_a_small_table_is_still_undoable() {
    let world = World::start();
    let (database, budget) = (world.add("shop", TABLES), ["--save-budget", "1MB"]);
    let before = database.rows();
    for script in
        ["DROP TABLE big", "TRUNCATE big", "ALTER TABLE big DROP v", "ALTER TABLE big ALTER id TYPE text"]
    {
        watch(&world, &database, &budget, script)
            .exits(3)
            .says("could not first save public.big")
            .says("--save-budget");
        assert_eq!(database.rows(), before);
    }
    // The budget is the session's, whichever connection spends it. A table of its own costs nothing.
    let script =
        "CREATE TABLE own AS TABLE big; DROP TABLE own, small, medium;\n\\connect\nDROP TABLE medium2";
    watch(&world, &database, &budget, script).exits(3).says("could not first save public.medium2");
    assert!(world.recant.show("last").complete);
    world.recant.undo("last").applied();
    assert_eq!(database.rows(), before);
}

#[test]
fn an_unprotected_session_says_what_cannot_be_undone() {
    let world = World::start();
    let database = world.add("shop", TABLES);
    let flags = ["--save-budget", "1MB", "--unprotected"];
    watch(&world, &database, &flags, "DROP TABLE big, small")
        .succeeds()
        .says("what public.big lost was not saved");
    world.recant.undo("last").refused("incomplete");
    world.recant.undo_with("last", &["--yes", "--accept-gaps"]).applied();
    assert_eq!(database.text("SELECT (SELECT count(*) FROM big), (SELECT count(*) FROM small)"), "0|1");
}

#[test]
fn another_writer_is_never_refused_and_what_it_drops_can_be_put_back() {
    let world = World::start();
    let database = world.add("shop", TABLES);
    let script = format!("\\connect {}\nDROP TABLE big; DROP TABLE small", database.url);
    watch(&world, &database, &["--save-budget", "1MB"], &script).succeeds();
    let session = world.recant.show("last");
    let [big, small] = session.by("other")[..] else { panic!("{session:#?}") };
    assert!(big.schema[0].starts_with("dropped table public.big (NOT SAVED"), "{big:#?}");
    assert_eq!(small.schema, ["dropped table public.small (1 row saved)"]);

    world.recant.ok(&["session", "put-back", "last", &small.id]);
    world.recant.undo("last").applied();
    assert_eq!(database.text("TABLE small"), "1");
    world.recant.ok(&["session", "put-back", "last", &big.id]);
    world.recant.undo("last").refused("incomplete");
}

/// The copy is read before the command gets its lock, so a commit in between is not in it.
#[test]
fn a_write_that_commits_while_the_drop_waits_comes_back_too() {
    let world = World::start();
    let database =
        world.add("shop", "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old')");
    let (session, application) = (world.recant.open(&database), database.connect());
    application.run("BEGIN; UPDATE t SET v = 'kept'; INSERT INTO t VALUES (2, 'kept')");
    let dropping = database.at(&session.url).start_script("DROP TABLE t");
    recant_tests::wait_for("the drop to wait", || {
        database.text("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"
    });
    application.run("COMMIT");
    dropping.finish().succeeds();
    world.recant.undo(&session.stop().id).applied();
    assert_eq!(database.text("TABLE t ORDER BY id"), "1|kept, 2|kept");
}

#[test]
fn a_truncate_from_an_old_snapshot_is_refused() {
    let world = World::start();
    let database = world.add("shop", TABLES);
    let session = world.recant.open(&database);
    let agent = session.connect();
    agent.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    database.run("INSERT INTO small VALUES (2)");
    let refusal = agent.try_query("TRUNCATE small").unwrap_err();
    assert!(format!("{refusal:?}").contains("READ COMMITTED"), "{refusal:?}");
}

#[test]
fn a_drop_that_its_text_does_not_give_away_is_refused_and_so_is_dropping_recant() {
    let world = World::start();
    let database = world.add(
        "shop",
        &format!("{TABLES}; CREATE FUNCTION zap() RETURNS void LANGUAGE sql AS 'DROP TABLE small'"),
    );
    world.recant.try_watch(&database, "SELECT zap()").exits(3).says("does not name it plainly");
    world.recant.try_watch(&database, "DROP SCHEMA recant CASCADE").exits(3).says("Leave that schema out");
    let others = "SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname IN ('public', 'recant') AND nspname <> 'recant'";
    assert!(world.recant.watch(&database, &format!("DO $$ BEGIN EXECUTE ({others}); END $$")).complete);
}

#[test]
fn a_restart_in_the_middle_of_a_migration_forgets_no_column() {
    let world = World::start();
    let database = world.add(
        "shop",
        "CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', 'b')",
    );
    let session = world.recant.open(&database);
    session.run("ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a");
    recant_tests::wait_for("the decoder", || !world.recant.show(&session.id).transactions.is_empty());
    world.recant.kill_server();
    world.recant.ok(&["up"]);
    database.run("UPDATE t SET a = 'kept'");
    world.recant.undo(&session.stop().id).applied();
    assert_eq!(database.text("TABLE t"), "1|a|kept");
}

#[test]
fn a_dump_taken_during_a_session_restores_elsewhere_and_takes_writes_and_ddl() {
    let world = World::start();
    let database = world.add("shop", TABLES);
    let session = world.recant.open(&database);
    session.run("DROP TABLE medium");
    let dump =
        recant_tests::run(std::process::Command::new(world.postgres.program("pg_dump")).arg(&database.url));
    let copy = world.postgres.create("copy", "");
    copy.start_script(&dump.succeeds().stdout).finish().succeeds();
    let quiet = copy
        .start_script("UPDATE small SET id = 2; TRUNCATE big; DROP TABLE medium2; DROP PUBLICATION recant");
    assert_eq!(quiet.finish().succeeds().stderr, "");
    assert_eq!(copy.text("SELECT count(*) FROM pg_publication"), "0");
}
