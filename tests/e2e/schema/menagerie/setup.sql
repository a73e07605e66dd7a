-- One of nearly every kind of object, each with something that is easy to lose.
CREATE EXTENSION citext;
CREATE EXTENSION btree_gist;
CREATE SCHEMA crm;
COMMENT ON SCHEMA crm IS 'Customers';
GRANT USAGE ON SCHEMA crm TO reader;
ALTER DEFAULT PRIVILEGES IN SCHEMA crm GRANT SELECT ON TABLES TO reader;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN price AS numeric(8, 2) DEFAULT 1 CONSTRAINT positive CHECK (VALUE > 0);
CREATE TYPE address AS (street text, zip int);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE COLLATION plain (locale = 'C');
CREATE SEQUENCE ticket START 100 INCREMENT -1 MAXVALUE 100 MINVALUE -1000;
SELECT nextval('ticket') FROM generate_series(1, 7);
CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 * 2;
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE OPERATOR @@@ (rightarg = int, function = twice);

CREATE TABLE crm.customer (
    id serial PRIMARY KEY, gone int, name text COLLATE plain NOT NULL, email citext UNIQUE, mood mood DEFAULT 'fine',
    moods mood[], home address, score float8, seen timestamptz, notes text
) WITH (fillfactor = 80);
ALTER TABLE crm.customer DROP gone, ALTER notes SET STORAGE EXTERNAL, ALTER score SET STATISTICS 50;
COMMENT ON TABLE crm.customer IS 'It''s people';
COMMENT ON COLUMN crm.customer.name IS 'Full name';
GRANT UPDATE (name) ON crm.customer TO reader;
INSERT INTO crm.customer (name, email, mood, moods, home, score, seen, notes)
SELECT 'n' || n, 'E' || n || '@x', (enum_range(NULL::mood))[1 + n % 3], '{sad,glad}', ROW('a "b"', n)::address, n / 7.0,
    '2020-01-01 00:00:00.123456+00'::timestamptz + n * interval '1 day', repeat(md5(n::text), 100)
FROM generate_series(1, 5) n;
ALTER TABLE crm.customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY glad ON crm.customer TO reader USING (mood = 'glad');
COMMENT ON POLICY glad ON crm.customer IS 'Only';

CREATE TABLE orders (
    id int GENERATED ALWAYS AS IDENTITY (START 10) PRIMARY KEY, customer int REFERENCES crm.customer ON DELETE CASCADE,
    amount price, quantity int CONSTRAINT some_quantity CHECK (quantity > 0), doubled int GENERATED ALWAYS AS (twice(quantity)) STORED,
    ticket int DEFAULT nextval('ticket'), label varchar(20), during span, EXCLUDE USING gist (customer WITH =, during WITH &&)
);
INSERT INTO orders (customer, amount, quantity, label) SELECT 1 + n % 4, n + 0.25, n, 'label ' || n FROM generate_series(1, 8) n;
CREATE INDEX orders_label ON orders (lower(label)) WHERE quantity > 1;
CREATE INDEX orders_amount ON orders (amount);
COMMENT ON INDEX orders_label IS 'Search';
COMMENT ON CONSTRAINT some_quantity ON orders IS 'Never none';
ALTER TABLE orders CLUSTER ON orders_amount;
ALTER TABLE orders ADD CONSTRAINT small CHECK (quantity < 5) NOT VALID;
CREATE STATISTICS orders_stats ON customer, quantity FROM orders;
GRANT SELECT, INSERT ON orders TO reader WITH GRANT OPTION;

CREATE TABLE audit (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO public.audit VALUES (TG_OP); RETURN NULL; END $$;
REVOKE ALL ON FUNCTION note FROM PUBLIC;
CREATE TRIGGER noted AFTER INSERT OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER muted AFTER UPDATE ON orders EXECUTE FUNCTION note();
ALTER TABLE orders DISABLE TRIGGER muted;
INSERT INTO audit VALUES ('same'), ('same'), (NULL), ('');

CREATE VIEW big AS SELECT id, customer, amount FROM orders WHERE amount > 2 WITH CHECK OPTION;
CREATE VIEW bigger WITH (security_barrier) AS SELECT big.id, name FROM big JOIN crm.customer c ON c.id = customer;
GRANT SELECT ON bigger TO reader;
CREATE RULE keep AS ON DELETE TO big DO INSTEAD NOTHING;
CREATE MATERIALIZED VIEW sums AS SELECT customer, sum(amount) FROM big GROUP BY 1;
CREATE UNIQUE INDEX sums_customer ON sums (customer);
CREATE MATERIALIZED VIEW empty AS SELECT id FROM orders WITH NO DATA;

CREATE TABLE event (id serial, day int, body text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE event_early PARTITION OF event FOR VALUES FROM (0) TO (10);
CREATE TABLE event_late (body text, day int NOT NULL, id int NOT NULL) PARTITION BY HASH (id);
CREATE TABLE event_even PARTITION OF event_late FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE event_odd PARTITION OF event_late FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE event ATTACH PARTITION event_late FOR VALUES FROM (10) TO (20);
CREATE TABLE event_rest PARTITION OF event DEFAULT;
CREATE INDEX event_body ON event (body);
INSERT INTO event (day, body) SELECT n * 2, 'e' || n FROM generate_series(1, 12) n;
CREATE TRIGGER noted AFTER DELETE ON event FOR EACH ROW EXECUTE FUNCTION note();
CREATE TABLE remark (event int, day int, FOREIGN KEY (event, day) REFERENCES event DEFERRABLE);
INSERT INTO remark VALUES (1, 2), (6, 12);

CREATE TABLE animal (name text NOT NULL, legs int DEFAULT 4 CHECK (legs >= 0));
CREATE TABLE bird (wings int) INHERITS (animal);
INSERT INTO animal VALUES ('cat', 4), ('dog', 4);
INSERT INTO bird VALUES ('owl', 2, 2);

CREATE UNLOGGED TABLE cache (key text PRIMARY KEY, value bytea);
INSERT INTO cache VALUES ('a', '\x00ff'), ('b', NULL);
CREATE TABLE "Odd ""name"".x" ("select" int PRIMARY KEY, "a b" json, t text);
INSERT INTO "Odd ""name"".x" VALUES (1, '{"b": 1,  "a": 2}', E'\\.\n\t\\N');
ALTER TABLE "Odd ""name"".x" OWNER TO clerk;
CREATE TABLE item (id int PRIMARY KEY, a text, b text, n numeric);
INSERT INTO item SELECT n, 'a' || n, 'b' || n, n + 0.456 FROM generate_series(1, 4) n;
