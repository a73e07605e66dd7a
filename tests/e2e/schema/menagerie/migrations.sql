=== drop both schemas
DROP SCHEMA public, crm CASCADE;

=== rename public
ALTER SCHEMA public RENAME TO old;
CREATE SCHEMA public;

=== set schema
ALTER TABLE orders SET SCHEMA crm;
ALTER TYPE mood SET SCHEMA crm;
ALTER FUNCTION twice SET SCHEMA crm;

=== drop subpartitioned
DROP TABLE event_late CASCADE;

=== detach attach
ALTER TABLE event DETACH PARTITION event_rest;
ALTER TABLE event ATTACH PARTITION event_rest FOR VALUES FROM (20) TO (99);

=== partitioned retype
ALTER TABLE event ALTER body TYPE char(2) USING left(body, 1);

=== parent only drop column
ALTER TABLE ONLY animal DROP legs;

=== no inherit
ALTER TABLE bird NO INHERIT animal;

=== view options
ALTER VIEW bigger RESET (security_barrier);
ALTER VIEW big ALTER amount SET DEFAULT 5;
ALTER VIEW big RENAME amount TO cost;

=== enum add
ALTER TYPE mood ADD VALUE 'wild' BEFORE 'fine';
UPDATE crm.customer SET mood = 'wild' WHERE id = 1;

=== enum swap values
UPDATE crm.customer SET name = 'x';
ALTER TYPE mood RENAME VALUE 'sad' TO 't';
ALTER TYPE mood RENAME VALUE 'fine' TO 'sad';
ALTER TYPE mood RENAME VALUE 't' TO 'fine';

=== enum replace prisma
BEGIN;
DROP POLICY glad ON crm.customer;
CREATE TYPE mood_new AS ENUM ('fine', 'glad');
UPDATE crm.customer SET mood = 'fine' WHERE mood = 'sad';
ALTER TABLE crm.customer ALTER mood DROP DEFAULT, DROP moods, ALTER mood TYPE mood_new USING mood::text::mood_new;
ALTER TYPE mood RENAME TO mood_old;
ALTER TYPE mood_new RENAME TO mood;
DROP TYPE mood_old;
COMMIT;

=== alter domain
ALTER DOMAIN price DROP CONSTRAINT positive;
ALTER DOMAIN price SET DEFAULT 2;
UPDATE orders SET amount = -1 WHERE quantity = 1;

=== composite drop and add
ALTER TYPE address DROP ATTRIBUTE zip, ADD ATTRIBUTE zip int;

=== drop collation
DROP COLLATION plain CASCADE;

=== drop extension
DROP EXTENSION citext CASCADE;

=== drop function
DROP FUNCTION twice CASCADE;

=== alter function
ALTER FUNCTION note SECURITY DEFINER SET search_path = crm;
GRANT EXECUTE ON FUNCTION note TO PUBLIC;
ALTER FUNCTION twice OWNER TO clerk;

=== policy
ALTER POLICY glad ON crm.customer USING (true);
CREATE POLICY everyone ON crm.customer USING (true);

=== grants
REVOKE ALL ON orders FROM reader;
GRANT ALL ON ALL TABLES IN SCHEMA crm TO PUBLIC;
GRANT USAGE ON SEQUENCE ticket TO reader;

=== column grants
REVOKE UPDATE (name) ON crm.customer FROM reader;
GRANT SELECT (a) ON item TO reader;

=== default privileges
ALTER DEFAULT PRIVILEGES IN SCHEMA crm REVOKE ALL ON TABLES FROM reader;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;

=== comments
COMMENT ON TABLE crm.customer IS NULL;
COMMENT ON COLUMN item.a IS 'x';
COMMENT ON SCHEMA public IS 'x';
COMMENT ON SCHEMA crm IS NULL;
COMMENT ON INDEX orders_label IS 'y';
COMMENT ON CONSTRAINT item_pkey ON item IS 'z';
COMMENT ON TYPE mood IS 'm';
COMMENT ON COLUMN address.zip IS 'c';
COMMENT ON TRIGGER noted ON orders IS 't';
COMMENT ON CONSTRAINT positive ON DOMAIN price IS 'd';

=== owners
ALTER TABLE orders OWNER TO clerk;
ALTER TYPE mood OWNER TO clerk;
ALTER VIEW big OWNER TO clerk;
ALTER SCHEMA crm OWNER TO clerk;

=== odd name column
ALTER TABLE "Odd ""name"".x" DROP "a b", DROP t;

=== identity restart
ALTER TABLE orders ALTER id RESTART, ALTER id SET INCREMENT 5;

=== drop expression
ALTER TABLE orders ALTER doubled DROP EXPRESSION;
UPDATE orders SET doubled = 0 WHERE quantity < 4;

=== sequence owned by then drop
ALTER SEQUENCE ticket OWNED BY item.id;
DROP TABLE item CASCADE;

=== constraints
ALTER TABLE orders DROP CONSTRAINT some_quantity, DROP CONSTRAINT small, DROP CONSTRAINT orders_customer_fkey;
UPDATE orders SET quantity = -1, customer = 99 WHERE id = 10;

=== indexes
DROP INDEX orders_amount;
ALTER INDEX orders_label RENAME TO found;
ALTER INDEX item_pkey SET (fillfactor = 50);

=== concurrently
CREATE INDEX CONCURRENTLY i ON item (a);
DROP INDEX CONCURRENTLY orders_label;

=== vacuum full
UPDATE item SET a = 'x';
VACUUM FULL;

=== a toast option
ALTER TABLE crm.customer SET (toast.autovacuum_enabled = off);

=== statistics
DROP STATISTICS orders_stats;
CREATE STATISTICS s ON a, b FROM item;

=== triggers
ALTER TABLE orders ENABLE ALWAYS TRIGGER muted;
ALTER TRIGGER noted ON orders RENAME TO seen;

=== replica identity
ALTER TABLE item REPLICA IDENTITY NOTHING;
UPDATE item SET a = 'x';

=== set logged
ALTER TABLE cache SET LOGGED;
DELETE FROM cache WHERE key = 'a';

=== retype there and back
ALTER TABLE item ALTER n TYPE int;
ALTER TABLE item ALTER n TYPE numeric;

=== one transaction
BEGIN;
UPDATE item SET a = 'x' WHERE id = 1;
DELETE FROM item WHERE id = 2;
ALTER TABLE item DROP a;
UPDATE item SET b = 'y';
TRUNCATE item;
INSERT INTO item VALUES (2);
ALTER TABLE item DROP b;
COMMIT;

=== do with commits
DO $$ BEGIN UPDATE item SET a = 'x'; COMMIT; ALTER TABLE item DROP a; COMMIT; CREATE TABLE n AS SELECT * FROM item; UPDATE n SET b = 'y'; DROP TABLE item; END $$;

=== create many
CREATE SCHEMA n CREATE TABLE t (id serial PRIMARY KEY, c int REFERENCES crm.customer) CREATE VIEW v AS TABLE t;
INSERT INTO n.t (c) VALUES (1);
SELECT * INTO n.copy FROM item;
CREATE MATERIALIZED VIEW n.m AS TABLE item;
CREATE TYPE n.e AS ENUM ('a');
