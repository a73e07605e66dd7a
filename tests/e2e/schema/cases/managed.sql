=== rows and TRUNCATE
--- setup
CREATE TABLE a (id serial PRIMARY KEY, v text);
CREATE TABLE b (a int REFERENCES a);
INSERT INTO a (v) VALUES ('one'), ('two'); INSERT INTO b VALUES (1);
--- other
INSERT INTO a (v) VALUES ('kept');
--- agent
UPDATE a SET v = 'changed'; TRUNCATE a RESTART IDENTITY CASCADE; INSERT INTO a (v) VALUES ('seed');
--- undo

=== a migration in one transaction
--- setup
CREATE TABLE t (id int PRIMARY KEY, code text, cents int, v int);
CREATE TABLE old (id serial, t int REFERENCES t);
INSERT INTO t VALUES (1, 'a', 1, 0), (2, 'b', 2, 0); INSERT INTO old (t) VALUES (1);
--- agent
BEGIN;
ALTER TABLE t ADD extra int;
UPDATE t SET extra = 1, code = 'changed';
ALTER TABLE t DROP code;
ALTER TABLE t ADD code text;
UPDATE t SET code = 'reused';
DROP TABLE old;
CREATE TABLE new (id int); INSERT INTO new VALUES (1);
COMMIT;
INSERT INTO new VALUES (2);
--- other
UPDATE t SET v = 1 WHERE id = 1;
--- undo

=== a recomputed column
--- setup
CREATE TABLE t (id int PRIMARY KEY, cents int);
INSERT INTO t VALUES (1, 1);
--- agent
ALTER TABLE t ALTER COLUMN cents TYPE int USING cents * 100;
--- undo

=== a reset in a DO block
--- setup
CREATE SCHEMA app;
CREATE TABLE app.t (id serial PRIMARY KEY, v text);
CREATE VIEW app.v AS SELECT v FROM app.t;
GRANT SELECT ON app.v TO reader;
INSERT INTO app.t (v) VALUES ('a');
--- agent
DO $$ BEGIN EXECUTE format('DROP SCHEMA %I CASCADE', 'a' || 'pp'); END $$;
CREATE SCHEMA app;
--- undo

=== DDL that the gateway could not see
--- setup
CREATE TABLE t (id int);
INSERT INTO t VALUES (1);
--- agent
DELETE FROM t;
--- other
CREATE INDEX theirs ON t (id);
--- refused incomplete: by whom is not known
--- undo --accept-gaps

=== a column recomputed inside a function
--- setup
CREATE TABLE t (a text); INSERT INTO t VALUES ('a');
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS $$ ALTER TABLE t ALTER a TYPE text USING 'lost' $$;
--- agent
SELECT wipe();
--- refused incomplete: table public.t

=== a materialized view refreshed
--- setup
CREATE TABLE t (a int); CREATE MATERIALIZED VIEW m AS TABLE t;
--- agent
INSERT INTO t VALUES (1); REFRESH MATERIALIZED VIEW m;
--- refused incomplete: m was refreshed
