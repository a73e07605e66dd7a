//! Types, constraints and statements that the property test does not generate.

use recant_tests::World;

/// A name, a setup, and what the agent runs.
type Case = (&'static str, &'static str, &'static str);

const UNDONE: &[Case] = &[
    (
        "extension_types",
        "CREATE EXTENSION citext; CREATE EXTENSION hstore;
         CREATE TABLE t (id citext PRIMARY KEY, h hstore); CREATE TABLE c (t citext REFERENCES t ON UPDATE CASCADE ON DELETE SET NULL);
         INSERT INTO t VALUES ('Ab', 'a=>1'), ('Cd', 'b=>NULL'); INSERT INTO c VALUES ('AB'), ('cd')",
        "UPDATE t SET id = 'aB', h = h || 'z=>2' WHERE id = 'ab'; DELETE FROM t WHERE id = 'cd'",
    ),
    (
        "keyless_without_equality",
        r#"CREATE TABLE t (p point, j json, x xml, m money, c char(5), r regclass, f float4, a int[]);
         INSERT INTO t VALUES ('(1.1,2)', '{"a" : 1, "a":2}', '<a/>text', '12.34', 'ab', 't', '-0', '[0:1]={1,NULL}');
         INSERT INTO t TABLE t; INSERT INTO t DEFAULT VALUES"#,
        "UPDATE t SET f = 0 WHERE c = 'ab'; DELETE FROM t",
    ),
    (
        "null_or_a_row_of_nulls",
        "CREATE DOMAIN word AS text NOT NULL; CREATE TYPE pair AS (a int, b text);
         CREATE TABLE t (id int PRIMARY KEY, w word, p pair); INSERT INTO t VALUES (1, 'a', ROW(NULL, NULL)), (2, 'b', NULL)",
        "UPDATE t SET w = 'z', p = NULL WHERE id = 1; UPDATE t SET p = ROW(NULL, NULL) WHERE id = 2",
    ),
    (
        "ranges_that_shift",
        "CREATE TABLE t (id int PRIMARY KEY, r int4range, EXCLUDE USING gist (r WITH &&));
         INSERT INTO t VALUES (1, '[0,10)'), (2, '[10,20)')",
        "UPDATE t SET r = '[15,25)' WHERE id = 2; UPDATE t SET r = '[5,15)' WHERE id = 1",
    ),
    (
        "circular_keys",
        "CREATE TABLE a (id int PRIMARY KEY, b int, up int REFERENCES a ON DELETE CASCADE);
         CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL REFERENCES a ON DELETE CASCADE);
         INSERT INTO a VALUES (1, 1, NULL), (2, 1, 1); INSERT INTO b VALUES (1, 1);
         ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b DEFERRABLE INITIALLY DEFERRED",
        "DELETE FROM a WHERE id = 1",
    ),
    (
        "defaults_that_rows_do_not_store",
        "CREATE TABLE t (id int PRIMARY KEY, gone text); INSERT INTO t VALUES (1, 'a'), (2, 'b');
         ALTER TABLE t DROP gone, ADD n int DEFAULT 7",
        "UPDATE t SET n = NULL WHERE id = 1; DELETE FROM t WHERE id = 2",
    ),
    (
        "no_columns",
        "CREATE TABLE t (); INSERT INTO t SELECT FROM generate_series(1, 3)",
        "DELETE FROM t; INSERT INTO t DEFAULT VALUES",
    ),
    (
        "names_that_the_undo_uses_too",
        "CREATE TABLE s (t int PRIMARY KEY, action text, place text, row_number int, k0 int UNIQUE, relation int REFERENCES s);
         INSERT INTO s VALUES (1, 'a', 'p', 1, 1, 1), (2, 'a', 'p', 1, 2, 1)",
        "UPDATE s SET k0 = k0 + 10, action = 'z', relation = 2; UPDATE s SET k0 = 13 - k0; UPDATE s SET t = 5 WHERE t = 1",
    ),
    (
        "an_agent_that_skips_triggers",
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)",
        "SET session_replication_role = replica; DELETE FROM t; RESET ALL; SET client_min_messages = error; INSERT INTO t VALUES (2)",
    ),
];

const REFUSED: &[Case] = &[
    (
        "check_added_without_validating",
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, -2);
         ALTER TABLE t ADD CHECK (n > 0) NOT VALID",
        "DELETE FROM t",
    ),
    (
        "key_added_without_validating",
        "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (p int); INSERT INTO t VALUES (NULL), (7);
         ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES p NOT VALID",
        "DELETE FROM t",
    ),
];

#[test]
fn odd_tables_are_undone_exactly() {
    let world = World::start();
    for (name, setup, agent) in UNDONE {
        let database = world.add(name, setup);
        let before = database.rows();
        let session = world.recant.watch(&database, agent);
        assert_ne!(database.rows(), before);
        world.recant.undo(&session.id).applied();
        assert_eq!(database.rows(), before);
    }
}

#[test]
fn an_old_row_that_breaks_a_constraint_refuses_the_whole_undo() {
    let world = World::start();
    for (name, setup, agent) in REFUSED {
        let database = world.add(name, setup);
        let session = world.recant.watch(&database, agent);
        world.recant.undo(&session.id).refused("conflict");
        assert_eq!(database.text("SELECT count(*) FROM t"), "0");
    }
}
