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
