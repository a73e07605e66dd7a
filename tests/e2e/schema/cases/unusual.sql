=== an extension comes back with the grants on its members
--- setup
CREATE EXTENSION citext;
REVOKE ALL ON FUNCTION citext_eq FROM PUBLIC; GRANT EXECUTE ON FUNCTION citext_eq, citext_ne TO reader;
--- agent
DROP SCHEMA public CASCADE;
--- undo

=== an extension's member altered
--- setup
CREATE EXTENSION citext;
--- agent
ALTER FUNCTION citext_ne COST 77;
--- refused incomplete: extension citext

=== a grant on a built-in object
--- agent
GRANT SELECT ON pg_authid TO reader;
--- refused incomplete: built-in object

=== a trigger disabled on one partition
--- setup
CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
CREATE TRIGGER quiet BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
--- agent
ALTER TABLE one DISABLE TRIGGER quiet;
--- refused incomplete: trigger quiet

=== a column that holds the OID of a rebuilt table
--- setup
CREATE TABLE t (id int, gone text); CREATE TABLE registry (entry regclass); INSERT INTO registry VALUES ('t');
--- agent
ALTER TABLE t DROP gone;
--- refused conflict: public.registry.entry

=== settings of a materialized view, an operator family and a multirange
--- setup
CREATE MATERIALIZED VIEW m AS SELECT 'a'::text AS a; CREATE OPERATOR FAMILY f USING btree; CREATE TYPE span AS RANGE (subtype = float8);
--- agent
ALTER MATERIALIZED VIEW m ALTER a SET STORAGE EXTERNAL;
ALTER OPERATOR FAMILY f USING btree ADD OPERATOR 1 < (int4, int2);
ALTER TYPE span_multirange RENAME TO spans;
--- undo

=== a function tied to an extension
--- setup
CREATE EXTENSION citext; CREATE FUNCTION one() RETURNS int RETURN 1;
--- agent
ALTER FUNCTION one DEPENDS ON EXTENSION citext;
--- refused incomplete: extension citext
