-- Each line is a text, an arrow, and its kinds, tables read (r), tables written (w) and functions (f).

-- Reads
SELECT id, rank() OVER (ORDER BY id) FROM orders LIMIT 3 --> read r:orders f:rank
SELECT tier, count(*), GROUPING(tier) FROM customer GROUP BY GROUPING SETS ((tier), ()) --> read r:customer f:count
SELECT 'DROP TABLE orders', now() AT TIME ZONE 'UTC' --> read f:now f:timezone
SELECT * FROM a x, LATERAL (SELECT * FROM s.b WHERE b.id = x.id) y JOIN c USING (id) FOR UPDATE OF x --> read r:a r:b r:c
TABLE t; VALUES (1) --> read r:t; read
SELECT CASE WHEN a IS NULL THEN coalesce(b, 1) END, greatest(1, 2), ROW(a), x[1:2], CURRENT_DATE, a IS TRUE, a COLLATE "C" FROM t TABLESAMPLE system (1) --> read r:t
SELECT JSON_OBJECT('a': f()), JSON_ARRAYAGG(g()), x IS JSON FROM JSON_TABLE(h(), '$' COLUMNS (a int PATH '$' DEFAULT i() ON EMPTY)) --> read f:f f:g f:h f:i
SELECT xmlelement(name a, f()), xmlserialize(content g() AS text) FROM XMLTABLE('a' PASSING h() COLUMNS a int DEFAULT i()) --> read f:f f:g f:h f:i
SELECT c.oid FROM pg_catalog.pg_class c WHERE c.relname OPERATOR(pg_catalog.~) '^(t)$' COLLATE pg_catalog.default AND pg_catalog.pg_table_is_visible(c.oid) --> read r:pg_class f:pg_table_is_visible
DECLARE c CURSOR FOR SELECT f() FROM t; FETCH 5 FROM c; CLOSE c --> read r:t f:f; session; session

-- Calls in corners
SELECT 1 LIMIT f() OFFSET g() --> read f:f f:g
SELECT ARRAY[f()], (ARRAY[1])[g()], h(a => i()) --> read f:f f:g f:h f:i
SELECT DISTINCT ON (f()) count(*) FILTER (WHERE g()) OVER (ROWS h() PRECEDING) FROM ROWS FROM (i()) --> read f:count f:f f:g f:h f:i
INSERT INTO t VALUES (f(), DEFAULT) RETURNING g() --> insert w:t f:f f:g
SELECT (pid).pg_terminate_backend FROM pg_stat_activity --> read server r:pg_stat_activity f:pg_terminate_backend
SELECT n.pg_cancel_backend FROM unnest(ARRAY[1]) n --> read server f:pg_cancel_backend f:unnest
SELECT U&"pg\005fread_file"('a') --> read server f:pg_read_file

-- WITH
WITH d AS (DELETE FROM t RETURNING 1) SELECT count(*) FROM d --> read delete w:t f:count unbounded
WITH t AS (SELECT * FROM t) SELECT * FROM t --> read r:t
WITH a AS (SELECT * FROM b), b AS (SELECT * FROM a) SELECT * FROM b --> read r:b
WITH RECURSIVE n AS (SELECT 1 UNION SELECT * FROM n) CYCLE a SET b USING c SELECT * FROM n --> read
WITH t AS (SELECT 1) SELECT * FROM public.t --> read r:t
SELECT * FROM (WITH t AS (SELECT 1) SELECT * FROM t) a, t --> read r:t
WITH t AS (SELECT 1) DELETE FROM t WHERE true --> delete w:t

-- Writes
COMMIT; /* note */ DELETE FROM t --> session; delete w:t unbounded
UPDATE t SET (a, b) = (SELECT 1, 2 FROM u) FROM v WHERE CURRENT OF c --> update r:u r:v w:t
UPDATE t SET a = 1 RETURNING WITH (OLD AS o) o.a --> update w:t unbounded
INSERT INTO t SELECT * FROM u ON CONFLICT (a) DO NOTHING --> insert r:u w:t
INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = f() --> insert update w:t f:f
MERGE INTO t USING u ON true WHEN MATCHED AND a THEN DELETE WHEN MATCHED THEN UPDATE SET a = 1 WHEN NOT MATCHED THEN INSERT VALUES (1) RETURNING merge_action() --> insert update delete r:u w:t
TRUNCATE a, s.b CASCADE --> truncate w:a w:b
INSERT INTO pg_search_documents (recant) VALUES ('recant') --> insert w:pg_search_documents

-- Statements inside statements
EXPLAIN DELETE FROM t --> read r:t
EXPLAIN ANALYZE DELETE FROM t --> read delete w:t unbounded
EXPLAIN (VERBOSE, ANALYSE) CREATE TABLE t AS EXECUTE p --> read ddl w:t executes:p
EXPLAIN SELECT pg_reload_conf() --> read server f:pg_reload_conf
PREPARE p (int) AS UPDATE t SET a = $1 --> update w:t unbounded prepares:p
PREPARE "P" AS SELECT 1; DEALLOCATE "P" --> read prepares:P; session
EXECUTE P (f()) --> f:f executes:p
SELECT * INTO t FROM u UNION SELECT 1 --> read ddl r:u w:t
CREATE TABLE t AS WITH d AS (DELETE FROM u WHERE a RETURNING *) SELECT * FROM d --> delete ddl w:t w:u
CREATE SCHEMA s CREATE TABLE t (a int) CREATE OR REPLACE VIEW v AS SELECT f() --> ddl destructive_ddl w:t w:v f:f
CREATE RULE r AS ON DELETE TO t DO INSTEAD UPDATE u SET a = 1 --> ddl r:u w:t
CREATE FUNCTION f() RETURNS int SET work_mem = 64 BEGIN ATOMIC DELETE FROM t; RETURN 1; END --> ddl r:t

-- COPY
COPY t FROM STDIN WHERE f() --> insert w:t f:f
COPY t (a) TO STDOUT --> read r:t
COPY (SELECT * FROM t) TO STDOUT --> read r:t
COPY (DELETE FROM t RETURNING *) TO STDOUT --> delete w:t unbounded
COPY t FROM '/etc/passwd' --> insert server w:t
COPY t TO '/tmp/t'; COPY t TO PROGRAM 'cat' --> read server r:t; read server r:t

-- The session
BEGIN ISOLATION LEVEL SERIALIZABLE, READ ONLY; SAVEPOINT a; ROLLBACK TO a; END --> session; session; session; session
SHOW recant.tag; DISCARD ALL; RESET ALL; LISTEN a; SET CONSTRAINTS a IMMEDIATE --> session; session; session; session; session
SET TIME ZONE INTERVAL '1' HOUR; SET ROLE a; SET search_path = a, public; SET NAMES 'utf-8' --> session; session; session; session
BEGIN READ WRITE --> session read_write
START TRANSACTION READ ONLY, READ WRITE --> session read_write
SET TRANSACTION READ WRITE --> session read_write
SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE --> session read_write
SET "Default_Transaction_Read_Only" = of --> session read_write
SET LOCAL transaction_read_only TO 0 --> session read_write
RESET transaction_read_only --> session read_write
SET default_transaction_read_only = on; SET transaction_read_only = true --> session; session
SELECT set_config('transaction_read_only', lower('OFF'), true) --> read_write read f:lower f:set_config
SELECT set_config('app.user'::text, $1, true) --> read f:set_config

-- pg_dump
SELECT pg_catalog.set_config('search_path', '', false) --> read f:set_config
SELECT set_config(name, 'view, foreign-table', false) FROM pg_settings WHERE name = 'restrict_nonsystem_relation_kind' --> read r:pg_settings f:set_config
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET TRANSACTION SNAPSHOT '1-1' --> session; session
SET standard_conforming_strings = on; SET client_encoding = 'LATIN1' --> session; session
LOCK TABLE public.t, recant.u IN ACCESS SHARE MODE --> read r:t r:u
COPY recant.u TO STDOUT --> read r:u

-- Maintenance
VACUUM (FULL, ANALYZE) t (a); REINDEX TABLE t; CLUSTER t --> maintenance r:t; maintenance r:t; maintenance r:t
LOCK t; NOTIFY a; CHECKPOINT --> maintenance r:t; maintenance; maintenance
REFRESH MATERIALIZED VIEW v --> maintenance w:v
SELECT setval('s', 1), nextval('s') --> read maintenance f:nextval f:setval

-- The schema
CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, u int REFERENCES u, at timestamp DEFAULT now(), LIKE v) PARTITION BY RANGE (id) --> ddl r:u r:v w:t f:now
CREATE TABLE p PARTITION OF t FOR VALUES FROM (MINVALUE) TO (1) --> ddl w:p w:t
ALTER TABLE t ADD a int, ALTER b SET NOT NULL, ALTER c DROP DEFAULT, ALTER CONSTRAINT k DEFERRABLE --> ddl w:t
CREATE INDEX CONCURRENTLY ON t (lower(a)) WHERE b --> ddl w:t f:lower
ALTER TABLE t RENAME a TO b; GRANT SELECT (a) ON t TO ann; COMMENT ON TABLE t IS 'recant' --> ddl w:t; ddl w:t; ddl
CREATE TYPE e AS ENUM ('a'); ALTER TYPE e ADD VALUE 'b'; CREATE EXTENSION pgcrypto --> ddl; ddl; ddl
CREATE TRIGGER g AFTER UPDATE ON t REFERENCING NEW TABLE n EXECUTE FUNCTION f() --> ddl w:t
DROP TABLE pg_temp.t --> ddl w:t
DROP TABLE pg_temp.t, s.u --> destructive_ddl w:t w:u
DROP SCHEMA public CASCADE; DROP INDEX i; DROP FUNCTION f(int) --> destructive_ddl; destructive_ddl; destructive_ddl
DROP TRIGGER g ON s.t --> destructive_ddl w:t
ALTER TABLE t ADD a int, DROP b --> ddl destructive_ddl w:t
ALTER TABLE t ALTER a TYPE int USING f(a) --> ddl destructive_ddl w:t f:f
ALTER TABLE t DETACH PARTITION p --> ddl destructive_ddl w:p w:t
ALTER TABLE t DISABLE TRIGGER audit --> ddl destructive_ddl w:t
ALTER TYPE e RENAME VALUE 'a' TO 'b'; ALTER DOMAIN d DROP CONSTRAINT k --> destructive_ddl; destructive_ddl
CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1' --> destructive_ddl
ALTER SEQUENCE s RESTART --> destructive_ddl w:s

-- Beyond the database
CREATE DATABASE a; DROP DATABASE a; ALTER DATABASE a RENAME TO b --> database; database; database
CREATE ROLE a; ALTER ROLE a RENAME TO b; GRANT a TO b; GRANT ALL ON DATABASE a TO b --> server; server; server; server
ALTER SYSTEM SET fsync = off --> session server
LOAD 'a'; CREATE EXTENSION dblink; CREATE SERVER s FOREIGN DATA WRAPPER w --> server; ddl server; server
CREATE FUNCTION f() RETURNS int LANGUAGE C AS 'libc', 'system' --> ddl server
DROP OWNED BY a --> destructive_ddl server
ALTER TABLE t ADD a text DEFAULT pg_read_file('a') --> ddl server w:t f:pg_read_file

-- Tampering
DROP SCHEMA recant CASCADE --> destructive_ddl tamper
DROP FUNCTION recant.stamp --> destructive_ddl tamper
ALTER SCHEMA recant RENAME TO a; ALTER SCHEMA a RENAME TO recant --> ddl tamper; ddl tamper
REVOKE USAGE ON SCHEMA recant FROM public --> ddl tamper
CREATE OR REPLACE FUNCTION recant.stamp() RETURNS trigger LANGUAGE plpgsql AS '' --> destructive_ddl tamper
REFRESH MATERIALIZED VIEW recant.secret --> maintenance tamper w:secret
DELETE FROM recant.t WHERE a --> delete tamper w:t
SELECT shop.recant.emit('{}') --> read tamper f:emit
DROP TRIGGER recant_stamp ON t --> destructive_ddl tamper w:t
ALTER TRIGGER _recant_row ON t RENAME TO a --> ddl tamper w:t
ALTER TABLE t DISABLE TRIGGER recant_stamp --> ddl tamper w:t
ALTER TABLE t DISABLE TRIGGER ALL; ALTER TABLE t DISABLE TRIGGER USER --> ddl tamper w:t; ddl tamper w:t
ALTER TABLE t REPLICA IDENTITY NOTHING; ALTER TABLE t SET UNLOGGED --> ddl tamper w:t; ddl tamper w:t
DROP PUBLICATION recant; ALTER PUBLICATION recant DROP TABLE t --> destructive_ddl tamper; ddl tamper r:t
ALTER EVENT TRIGGER a DISABLE; DROP EVENT TRIGGER a --> tamper; destructive_ddl tamper
SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots --> read tamper r:pg_replication_slots f:pg_drop_replication_slot
SELECT pg_logical_emit_message(true, 'recant', '') --> read tamper f:pg_logical_emit_message
SET Recant.Tag = ''; RESET "RECANT.stamps" --> session tamper; session tamper
SELECT set_config('recant.busy', 'on', true) --> read tamper f:set_config
SELECT set_config(name, '', false) FROM pg_settings WHERE name = 'recant.tag' --> read tamper r:pg_settings f:set_config
ALTER FUNCTION f SET recant.busy = on --> session ddl tamper
UPDATE pg_trigger SET tgenabled = 'D' WHERE true --> update tamper w:pg_trigger
UPDATE pg_catalog.pg_settings SET setting = 'off' WHERE true --> update tamper w:pg_settings
SET standard_conforming_strings = off; SET NAMES 'Shift-JIS'; SET client_encoding = win932 --> session tamper; session tamper; session tamper
SET session_replication_role = replica; SET search_path = public, recant --> session tamper; session tamper

-- What the text does not say
DO $$ BEGIN DELETE FROM t; END $$ --> unknown
CALL p(f()) --> unknown f:f f:p
COMMIT PREPARED 'a' --> unknown
SELECT query_to_xml('SELECT f()', true, true, '') --> read unknown f:query_to_xml
SELECT lo_unlink(1) --> read unknown f:lo_unlink
SELECT set_config($1, 'a', true) --> read unknown f:set_config
SELECT set_config('recant.tagged'::varchar(10), '', true) --> read unknown f:set_config
SELECT set_config('client_encoding', $1, true) --> read unknown f:set_config
SELECT set_config(name, '', false) FROM pg_settings WHERE name <> 'a' --> read unknown r:pg_settings f:set_config
