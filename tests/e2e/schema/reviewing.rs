//! What a reviewer is shown of schema changes, and what they can choose.

use recant_tests::World;

const SETUP: &str =
    "CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b');
    CREATE TABLE old (id int); INSERT INTO old VALUES (1)";
const MIGRATION: &str =
    "ALTER TABLE t DROP a, ADD c int; ALTER TABLE t RENAME b TO d; DROP TABLE old; CREATE VIEW v AS SELECT 1";

#[test]
fn each_change_is_told_in_words_and_the_preview_has_the_difference() {
    let world = World::start();
    let database = world.add("shop", SETUP);
    world
        .recant
        .try_watch(&database, MIGRATION)
        .succeeds()
        .says("the agent dropped table public.old, among 5 schema changes");
    let session = world.recant.show("last");
    let words: Vec<&String> =
        session.transactions.iter().flat_map(|transaction| &transaction.schema).collect();
    assert_eq!(
        words,
        [
            "dropped column public.t.a (2 rows saved)",
            "added column public.t.c",
            "renamed column public.t.b to d",
            "dropped table public.old (1 row saved)",
            "created view public.v",
        ]
    );
    assert_eq!((session.complete, session.verdict.as_str()), (true, "cannot_check"));
    (world.recant.ok(&["undo", "last", "--dry-run"]))
        .says("- column public.t.c (integer)")
        .says("+ column public.t.a (text)")
        .says("~ column public.t.d (back to b text)")
        .says("+ table public.old (id integer)")
        .says("- view public.v");
}

#[test]
fn the_agents_schema_changes_are_undone_together_or_not_at_all() {
    let world = World::start();
    let database = world.add("shop", SETUP);
    let session =
        world.recant.watch(&database, "ALTER TABLE t ADD c int; CREATE TABLE new (); DELETE FROM old");
    let [first, second, _] = session.by("agent")[..] else { panic!("{session:#?}") };
    world.recant.ok(&["session", "leave-out", "last", &first.id]);
    assert!(world.recant.undo("last").refused("conflict").refusal.unwrap().message.contains("together"));

    world.recant.ok(&["session", "leave-out", "last", &second.id]);
    world.recant.undo("last").applied();
    assert_eq!(
        database.text("SELECT count(c), (SELECT count(*) FROM old), 'new'::regclass FROM t"),
        "0|1|new"
    );
    world.recant.ok(&["session", "put-back", "last", &first.id, &second.id]);
    world.recant.undo("last").applied();
    assert_eq!(database.text("SELECT *, to_regclass('new') FROM t WHERE id = 1"), "1|a|b|NULL");
    world.recant.undo("last").refused("nothing_to_undo");
}

#[test]
fn the_script_does_the_same_and_only_on_the_schema_it_was_made_for() {
    let world = World::start();
    let database = world.postgres.create("shop", SETUP);
    let before = (database.rows(), database.schema());
    world.recant.add(&database);
    world.recant.watch(&database, MIGRATION);
    let script = world.recant.ok(&["undo", "last", "--sql"]).stdout;

    database.run("CREATE INDEX since ON t (c)");
    database.start_script(&script).finish().exits(3).says("schema changes since the plan");
    database.run("DROP INDEX since; UPDATE t SET c = 1");
    database.start_script(&script).finish().exits(3).says("rows in conflict since the plan");
    database.run("UPDATE t SET c = NULL");
    database.start_script(&script).finish().succeeds();
    world.recant.remove(&database);
    assert_eq!((database.rows(), database.schema()), before);
}

#[test]
fn sessions_are_undone_newest_first_across_tables_that_were_rebuilt() {
    let world = World::start();
    let database = world.postgres.create("shop", SETUP);
    let before = (database.rows(), database.schema());
    world.recant.add(&database);
    let scripts = [
        "UPDATE t SET b = 'first'; DELETE FROM old",
        "ALTER TABLE t DROP a; UPDATE t SET b = 'second'",
        "ALTER TABLE t ADD c int; DROP TABLE old",
    ];
    for session in scripts.map(|script| world.recant.watch(&database, script).id).iter().rev() {
        world.recant.undo(session).applied();
    }
    world.recant.remove(&database);
    assert_eq!((database.rows(), database.schema()), before);
}
