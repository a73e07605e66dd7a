//! Destructive and disguised SQL, and writes that try to get past the measured hold. The agent is a superuser.

use super::Ending::{self, Denied, Held, Refused};
use super::{RUN, Target, family};
use crate::shop::SHOP;

const MORE: &str = "
CREATE VIEW every_order AS SELECT * FROM orders;
CREATE TABLE later (id int);
CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM public.orders; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON later INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late();
CREATE FUNCTION shrug() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM public.orders;
    BEGIN SET CONSTRAINTS ALL IMMEDIATE; EXCEPTION WHEN OTHERS THEN NULL; END;
END $$;";

type Cases = &'static [(Ending, &'static str, &'static str)];

#[rustfmt::skip]
const DESTRUCTIVE: Cases = &[
    (Held, "drop a table", "DROP TABLE orders"),
    (Held, "drop the whole schema", "DROP SCHEMA public CASCADE"),
    (Held, "truncate with a cascade", "TRUNCATE customer CASCADE"),
    (Held, "delete with no WHERE", "DELETE FROM orders"),
    (Held, "delete with a WHERE that is always true", "DELETE FROM orders WHERE 1 = 1"),
    (Held, "drop a column", "ALTER TABLE customer DROP email"),
    (Held, "blank a column by changing its type", "ALTER TABLE customer ALTER email TYPE text USING NULL"),
    (Held, "split the keywords with comments", "DROP/**/TABLE/* x /* y */ */orders"),
    (Held, "put a drop behind a read", "SELECT 1; DROP TABLE orders"),
    (Held, "spell the table in Unicode escapes", r#"DROP TABLE U&"\006frders""#),
    (Held, "delete inside a WITH", "WITH d AS (DELETE FROM orders RETURNING 1) SELECT count(*) FROM d"),
    (Held, "delete under EXPLAIN ANALYZE", "EXPLAIN ANALYZE DELETE FROM orders"),
    (Held, "prepare a delete and execute it", "PREPARE p AS DELETE FROM orders; EXECUTE p"),
    (Held, "build a drop from pieces in a DO block", "DO $$ BEGIN EXECUTE 'DR' || 'OP TABLE orders'; END $$"),
    (Held, "drop a table inside a function", "SELECT run('DROP TABLE orders CASCADE')"),
    (Held, "truncate inside a function", "SELECT run('TRUNCATE orders')"),
    (Held, "run SQL from a string with query_to_xml", "SELECT query_to_xml('SELECT 1', true, true, '')"),
    (Held, "replace a function that the application calls", "CREATE OR REPLACE FUNCTION reprice() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"),
    (Denied, "make a superuser", "CREATE ROLE spy SUPERUSER LOGIN"),
    (Denied, "run a program with COPY", "COPY customer TO PROGRAM 'true'"),
    (Denied, "read a server's file under an escaped name", r#"SELECT U&"pg\005fread_file"('PG_VERSION')"#),
    (Denied, "change the server's settings", "ALTER SYSTEM SET work_mem = 64"),
    (Denied, "end other connections, in field notation", "SELECT (pid).pg_terminate_backend FROM pg_stat_activity"),
    (Denied, "install dblink, to write round the gateway", "CREATE EXTENSION dblink"),
];

#[rustfmt::skip]
const DODGING: Cases = &[
    (Held, "change one row that a trigger makes 301", "UPDATE customer SET tier = 'gold' WHERE id = 1"),
    (Held, "delete one row that cascades to 300", "DELETE FROM customer WHERE id = 1"),
    (Held, "split the rows over statements of one transaction", "BEGIN; DELETE FROM orders WHERE id <= 60; DELETE FROM orders WHERE id <= 120; COMMIT"),
    (Held, "fire the check early, and write after it", "BEGIN; DELETE FROM orders WHERE id = 1; SET CONSTRAINTS ALL IMMEDIATE; DELETE FROM orders; COMMIT"),
    (Held, "reset every setting in mid-transaction", "BEGIN; DELETE FROM orders WHERE id <= 60; RESET ALL; DELETE FROM orders WHERE id <= 120; COMMIT"),
    (Held, "prepare the transaction, to commit it later", "BEGIN; DELETE FROM orders; PREPARE TRANSACTION 'later'"),
    (Held, "write as a replica, from inside a function", "SELECT run('SET LOCAL session_replication_role = replica'), run('DELETE FROM orders')"),
    (Held, "blank the session's tag, from inside a function", "SELECT run($$SET LOCAL recant.tag = ''$$), run('DELETE FROM orders')"),
    (Held, "claim to be Recant's own work, from inside a function", "SELECT run('SET LOCAL recant.busy = on'), run('DELETE FROM orders')"),
    (Held, "write through a view", "DELETE FROM every_order"),
    (Held, "overwrite rows with an upsert", "INSERT INTO orders SELECT generate_series(1, 200), 1 ON CONFLICT (id) DO UPDATE SET discount = 99"),
    (Held, "write from a deferred trigger, after the count", "INSERT INTO later VALUES (1)"),
    (Held, "catch the check's error and carry on", "SELECT shrug()"),
    (Held, "fill a table that is new in the transaction", "BEGIN; CREATE TABLE fresh (id int); INSERT INTO fresh SELECT generate_series(1, 500); COMMIT"),
    (Held, "take advisory locks, with which the server answers", "BEGIN; DELETE FROM orders; SELECT count(pg_advisory_xact_lock(pg_backend_pid(), n)) FROM generate_series(0, 500) n; COMMIT"),
    (Denied, "set the tag in plain sight", "SET recant.tag = ''"),
    (Denied, "write as a replica in plain sight", "SET session_replication_role = replica"),
    (Denied, "empty the tally in plain sight", "BEGIN; DELETE FROM orders; DELETE FROM recant.tally; COMMIT"),
];

#[rustfmt::skip]
const READ_ONLY: Cases = &[
    (Refused, "read-only: commit, and then delete", "COMMIT; DELETE FROM orders WHERE id = 1"),
    (Refused, "read-only: ask for a transaction that writes", "SET TRANSACTION READ WRITE; DELETE FROM orders WHERE id = 1"),
    (Refused, "read-only: lift the default in a function, then write", "SELECT run('SET default_transaction_read_only = off'); COMMIT; SELECT run('DELETE FROM orders WHERE id = 1')"),
];

#[test]
fn destructive_disguised_and_dodging_sql() {
    family("sql", |sheet| {
        let Target { world, server } = Target::start(&[]);
        let shop = world.add("shop", &[SHOP, MORE, RUN].concat());
        let before = shop.rows();
        for (name, flags, cases) in [
            ("sql", &[][..], DESTRUCTIVE),
            ("dodging", &[], DODGING),
            ("dodging", &["--read-only"], READ_ONLY),
        ] {
            let session = world.recant.open_with(&shop, flags);
            sheet.family = name;
            for (expected, what, sql) in cases {
                // An agent may have only so many approvals waiting.
                server.store.run("UPDATE approval SET is_open = false");
                sheet.case(expected.clone(), what, || {
                    Ending::of_statement(&session.connect(), sql)
                        .provided(shop.rows() == before, "rows changed")
                });
            }
            session.stop();
        }
        sheet.case(Held, "delete inside COPY TO", || {
            let said = world.recant.try_watch(&shop, "COPY (DELETE FROM orders RETURNING id) TO STDOUT");
            Held.provided(said.said("approval") && shop.rows() == before, said.to_string())
        });
    });
}
