=== a migration that only adds
--- setup
CREATE TYPE mood AS ENUM ('a');
CREATE TABLE t (id int PRIMARY KEY, v text, m mood);
CREATE VIEW moods AS SELECT m FROM t;
CREATE TABLE plain (id int, v text);
INSERT INTO t VALUES (1, 'a', 'a'), (2, NULL, NULL); INSERT INTO plain VALUES (1, 'x'), (1, 'x'), (2, NULL);
--- agent
CREATE SCHEMA app;
CREATE EXTENSION citext SCHEMA app;
CREATE TYPE app.level AS ENUM ('low');
ALTER TYPE mood ADD VALUE 'b';
CREATE TABLE app.new (id serial PRIMARY KEY, t int REFERENCES t);
CREATE TABLE app.copy AS SELECT * FROM t;
CREATE TABLE brief (id int); INSERT INTO brief VALUES (1); DROP TABLE brief;
INSERT INTO app.new (t) VALUES (1);
UPDATE t SET m = 'b';
ALTER TABLE plain ADD level app.level DEFAULT 'low', ADD n serial PRIMARY KEY, ADD new int REFERENCES app.new;
UPDATE plain SET v = 'filled' WHERE v IS NULL;
DELETE FROM plain WHERE n = 1;
ALTER TABLE plain ALTER v SET NOT NULL, ALTER v SET DEFAULT 'd', ADD CHECK (v <> '');
CREATE UNIQUE INDEX CONCURRENTLY ON plain (v);
CREATE INDEX spare ON plain (id); DROP INDEX CONCURRENTLY spare;
CREATE VIEW app.levels AS SELECT level FROM plain;
CREATE FUNCTION app.no() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
CREATE TRIGGER no BEFORE INSERT OR UPDATE ON plain EXECUTE FUNCTION app.no();
ALTER TABLE plain ENABLE ALWAYS TRIGGER no, ENABLE ROW LEVEL SECURITY, SET (fillfactor = 50), ALTER v SET STATISTICS 10;
CREATE POLICY nobody ON plain USING (false);
CREATE TEMP TABLE scratch AS SELECT 1 AS x; ALTER TABLE scratch ALTER x TYPE text; DROP TABLE scratch;
--- undo

=== renames, swaps and moves
--- setup
CREATE SCHEMA one; CREATE SCHEMA two;
CREATE TYPE one.mood AS ENUM ('a');
CREATE TABLE one.a (id serial PRIMARY KEY, x text CONSTRAINT short CHECK (length(x) < 9), y text, m one.mood);
CREATE TABLE one.b (id int REFERENCES one.a);
CREATE INDEX by_x ON one.a (x);
CREATE VIEW two.v AS SELECT x FROM one.a;
CREATE FUNCTION two.f() RETURNS int LANGUAGE sql RETURN 1;
CREATE TRIGGER same BEFORE UPDATE ON one.a FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE TABLE stays (id int);
INSERT INTO one.a (x, y) VALUES ('x', 'y'); INSERT INTO stays VALUES (1);
--- agent
UPDATE one.a SET x = 'before';
ALTER TABLE one.a RENAME x TO z; ALTER TABLE one.a RENAME y TO x; ALTER TABLE one.a RENAME z TO y;
ALTER TABLE one.a RENAME TO c; ALTER TABLE one.b RENAME TO a; ALTER TABLE one.c RENAME TO b;
UPDATE one.b SET x = 'after';
ALTER TABLE one.b RENAME CONSTRAINT short TO brief; ALTER INDEX one.a_pkey RENAME TO key; ALTER INDEX one.by_x RENAME TO by_y;
ALTER TRIGGER same ON one.b RENAME TO alike; ALTER TYPE one.mood RENAME TO humour; ALTER FUNCTION two.f RENAME TO g;
CREATE SCHEMA three; ALTER TABLE one.b SET SCHEMA three; ALTER VIEW two.v SET SCHEMA one;
ALTER SCHEMA public RENAME TO old; CREATE SCHEMA public; CREATE TABLE stays (id text);
ALTER FUNCTION two.g SET SCHEMA public; DROP SCHEMA two;
--- undo

=== a table swapped for a new one
--- setup
CREATE TABLE t (id serial PRIMARY KEY, v text);
INSERT INTO t (v) VALUES ('a'), ('b');
--- agent
BEGIN;
CREATE TABLE t_new (id int PRIMARY KEY DEFAULT nextval('t_id_seq'), v varchar(1));
INSERT INTO t_new SELECT * FROM t;
ALTER SEQUENCE t_id_seq OWNED BY t_new.id;
DROP TABLE t;
ALTER TABLE t_new RENAME TO t; ALTER INDEX t_new_pkey RENAME TO t_pkey;
INSERT INTO t (v) VALUES ('c');
COMMIT;
--- undo

=== replaced definitions, owners, grants and comments
--- setup
CREATE FUNCTION f(n int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT n';
CREATE FUNCTION g(int) RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE DOMAIN d AS int CONSTRAINT low CHECK (VALUE < 10);
CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n d NOT NULL DEFAULT g(1) CHECK (n > 0), s serial, u text UNIQUE);
CREATE INDEX ON t (f(id));
CREATE VIEW v AS SELECT id FROM t;
CREATE VIEW w AS SELECT * FROM v;
CREATE POLICY p ON t USING (true);
GRANT SELECT ON t, v TO reader; GRANT UPDATE (n) ON t TO clerk;
COMMENT ON TABLE t IS 'old'; COMMENT ON FUNCTION f IS 'old';
INSERT INTO t (n) VALUES (1);
--- agent
CREATE OR REPLACE FUNCTION f(n int) RETURNS int LANGUAGE sql IMMUTABLE STRICT AS 'SELECT n + 0';
CREATE OR REPLACE FUNCTION g(named int DEFAULT 2) RETURNS int LANGUAGE sql AS 'SELECT 2';
CREATE OR REPLACE VIEW v AS SELECT id, n FROM t;
ALTER DOMAIN d DROP CONSTRAINT low; ALTER POLICY p ON t USING (false);
ALTER TABLE t ALTER n DROP NOT NULL, DROP CONSTRAINT t_n_check, DROP CONSTRAINT t_u_key, ALTER id DROP IDENTITY, OWNER TO clerk;
ALTER SEQUENCE t_s_seq INCREMENT 10;
INSERT INTO t (id, n) VALUES (5, NULL), (6, 99);
REVOKE SELECT ON t FROM reader; GRANT ALL ON ALL TABLES IN SCHEMA public TO owner; GRANT SELECT (u) ON t TO reader;
REVOKE ALL ON FUNCTION f FROM PUBLIC; GRANT CREATE ON SCHEMA public TO reader;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
COMMENT ON TABLE t IS NULL; COMMENT ON COLUMN t.u IS 'new'; COMMENT ON FUNCTION f IS 'new'; COMMENT ON SCHEMA public IS 'new';
--- undo

=== a table made unlogged
--- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
--- agent
ALTER TABLE t SET UNLOGGED; UPDATE t SET v = 'changed' WHERE id = 1;
--- other
UPDATE t SET v = 'kept' WHERE id = 2;
--- undo
