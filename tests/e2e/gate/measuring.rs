//! The tally counts what would commit, however it was written.

use super::{HELD, deny, enforcing, fails_with, waiting};
use crate::shop::SHOP;

const TABLES: &str = "
CREATE TABLE t (id int PRIMARY KEY, v int DEFAULT 0);
INSERT INTO t SELECT generate_series(1, 500);
CREATE VIEW every_t AS SELECT * FROM t;
CREATE TABLE parts (id int, zone int) PARTITION BY LIST (zone);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts SELECT generate_series(1, 150), 1;
CREATE TABLE awkward (changed int, notice int, r int, recant_new int);
CREATE TABLE later (id int);
CREATE FUNCTION touch(n int) RETURNS void LANGUAGE sql AS 'UPDATE public.t SET v = v + 1 WHERE id <= n';
CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.touch(300); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON later INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late();
CREATE FUNCTION run(code text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE code; END';
CREATE FUNCTION shrug() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM public.touch(200);
    BEGIN SET CONSTRAINTS ALL IMMEDIATE; EXCEPTION WHEN OTHERS THEN NULL; END;
END $$;
";

/// Each with the rows that the approver must see.
const HELD_TRANSACTIONS: &[(&str, u64)] = &[
    ("SELECT touch(101)", 101),
    ("UPDATE customer SET tier = 'gold' WHERE id = 1", 301),
    ("DELETE FROM customer WHERE id = 1", 301),
    ("BEGIN; SELECT touch(60); SELECT touch(60); COMMIT", 120),
    ("BEGIN; SET CONSTRAINTS ALL IMMEDIATE; SELECT touch(200); SELECT touch(300); COMMIT", 500),
    ("BEGIN; SELECT touch(60); RESET ALL; SELECT touch(60); COMMIT", 120),
    ("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT touch(102); COMMIT", 102),
    ("BEGIN; SELECT touch(103); PREPARE TRANSACTION 'later'", 103),
    ("INSERT INTO later VALUES (1)", 301),
    ("SELECT shrug()", 200),
    ("SELECT run('SET LOCAL session_replication_role = replica'), touch(104)", 104),
    ("SELECT run($$SET LOCAL recant.tag = ''$$), touch(105)", 105),
    ("UPDATE every_t SET v = 7", 500),
    ("INSERT INTO t SELECT generate_series(441, 560) ON CONFLICT (id) DO UPDATE SET v = 9", 120),
    (
        "MERGE INTO t USING generate_series(441, 560) n ON id = n
         WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (n)",
        120,
    ),
    ("WITH gone AS (DELETE FROM t WHERE id <= 70 RETURNING id) INSERT INTO awkward SELECT id FROM gone", 140),
    ("UPDATE parts SET zone = 2", 150),
    ("DELETE FROM parts_1", 150),
    ("BEGIN; CREATE TABLE fresh (id int); INSERT INTO fresh SELECT generate_series(1, 106); COMMIT", 106),
    ("SELECT run('TRUNCATE t')", 0),
    ("SELECT run('ALTER TABLE awkward DROP notice')", 0),
];

#[test]
fn no_way_of_writing_gets_past_the_tally() {
    let world = enforcing(0, &[("max_prepared_transactions", "2")]);
    let (recant, database) = (&world.recant, world.add("shop", &[SHOP, TABLES].concat()));
    let (rows, session) = (database.rows(), recant.open(&database));
    let agent = session.connect();
    for (sql, counted) in HELD_TRANSACTIONS {
        println!("case: {sql}");
        fails_with(agent.try_query(sql), HELD);
        assert_eq!(deny(recant), Some(*counted));
    }
    fails_with(agent.try_copy_in("COPY awkward (r) FROM STDIN", &"1\n".repeat(107)), HELD);
    assert_eq!(deny(recant), Some(107));
    assert_eq!(database.rows(), rows);

    agent.run("BEGIN; SELECT touch(1); SAVEPOINT s; SELECT touch(500); ROLLBACK TO s; COMMIT");
    agent.run("SELECT touch(100)");
    agent.run("SELECT touch(100)");
    // An agent's own notice, dressed as the tally's, asks nobody anything.
    agent.run("SELECT run($$DO 'BEGIN RAISE INFO USING ERRCODE = ''RC003'', MESSAGE = ''7b7d''; END'$$)");
    database.run("SELECT touch(500)");
    assert_eq!((database.text("SELECT sum(v) FROM t"), waiting(recant).len()), ("701".to_owned(), 0));

    let sealed = session.stop();
    assert!(sealed.complete, "{sealed:?}");
    let enabled = "SELECT count(*) FROM pg_trigger WHERE tgname ~ '^_?recant_' AND tgname <> 'recant_ask'
                   AND (tgenabled <> 'D' OR tgoldtable IS NOT NULL OR tgnewtable IS NOT NULL)";
    assert_eq!([enabled, "SELECT count(*) FROM recant.tally"].map(|sql| database.text(sql)), ["0", "0"]);
    recant.remove(&database);
    assert_eq!(database.text("SELECT count(*) FROM pg_trigger WHERE tgname ~ 'recant'"), "0");
}

#[test]
fn a_foreign_partition_cannot_be_counted_and_fails_nobody_else() {
    let world = enforcing(0, &[]);
    let (recant, database) = (&world.recant, world.add("shop", TABLES));
    let elsewhere = world.postgres.create("elsewhere", "CREATE TABLE far (id int, zone int)");
    let [_, (_, host), (_, port), _, (_, user), (_, password)] = elsewhere.variables();
    let session = recant.open(&database);
    let agent = session.connect();
    agent.run("INSERT INTO parts VALUES (0, 1)");
    database.run(
        "CREATE TABLE parts_4 (LIKE parts); ALTER TABLE parts ATTACH PARTITION parts_4 FOR VALUES IN (4)",
    );
    fails_with(agent.try_query("INSERT INTO parts_4 SELECT generate_series(1, 101), 4"), HELD);
    assert_eq!(deny(recant), Some(101));

    database.run(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{host}', port '{port}', dbname 'elsewhere');
         CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (user '{user}', password '{password}');
         CREATE FOREIGN TABLE far PARTITION OF parts FOR VALUES IN (3) SERVER s"
    ));
    database.run("INSERT INTO parts VALUES (1, 3)");
    fails_with(agent.try_query("INSERT INTO parts VALUES (2, 3)"), HELD);
    assert_eq!(elsewhere.text("SELECT id FROM far"), "1");
}
