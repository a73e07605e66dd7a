=== kept writes on every side of a dropped column
--- setup
CREATE TABLE t (id int PRIMARY KEY, gone text DEFAULT 'default', v int, w int);
INSERT INTO t SELECT n, 'gone ' || n, 0, 0 FROM generate_series(1, 9) n;
--- agent
UPDATE t SET w = 1 WHERE id <= 2;
--- other
UPDATE t SET gone = 'kept', v = 1 WHERE id IN (1, 3); DELETE FROM t WHERE id = 4; INSERT INTO t VALUES (10, 'own', 0, 0);
--- agent
ALTER TABLE t DROP gone, ALTER id TYPE bigint, ADD extra int NOT NULL DEFAULT 7;
--- other
UPDATE t SET v = v + 10 WHERE id IN (2, 5); UPDATE t SET id = 16 WHERE id = 6; DELETE FROM t WHERE id = 7; INSERT INTO t (id, v) VALUES (11, 1);
--- later
UPDATE t SET v = v + 100 WHERE id IN (1, 8, 11); DELETE FROM t WHERE id = 9; INSERT INTO t (id, v) VALUES (12, 2);
--- undo

=== kept writes between the copy and the drop
--- setup
CREATE TABLE t (id int PRIMARY KEY, a text, b text);
INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b');
--- agent
ALTER TABLE t DROP a;
--- other
UPDATE t SET b = 'kept' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id, b) VALUES (3, 'new');
--- agent
ALTER TABLE t DROP b; DROP TABLE t;
--- undo

=== a kept write to the same value in a rebuilt table
--- setup
CREATE TABLE t (id int PRIMARY KEY, gone text, v int);
INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0);
--- agent
ALTER TABLE t DROP gone; UPDATE t SET v = 1;
--- other
UPDATE t SET v = 2 WHERE id = 1;
--- later
UPDATE t SET v = 3 WHERE id = 2;
--- refused conflict: id=2
--- undo --skip-conflicts

=== a kept row with no value for a column that comes back NOT NULL
--- setup
CREATE TABLE t (id int PRIMARY KEY, gone text NOT NULL);
--- agent
ALTER TABLE t DROP gone;
--- here
INSERT INTO t VALUES (1);
--- refused conflict: NOT NULL
--- undo --discard

=== kept values in what the agent added
--- setup
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t VALUES (1), (2);
--- agent
ALTER TABLE t ADD extra text;
--- here
UPDATE t SET extra = 'kept' WHERE id = 1;
--- refused conflict: a kept write set extra
--- undo --discard

=== later values in what the agent added
--- setup
CREATE TABLE t (id int PRIMARY KEY);
--- agent
ALTER TABLE t ADD extra text DEFAULT 'default'; CREATE TABLE new (id int PRIMARY KEY); INSERT INTO new VALUES (1);
--- later
INSERT INTO t VALUES (1);
--- here
INSERT INTO new VALUES (2);
--- refused conflict: id=2
--- here
DELETE FROM new WHERE id = 2; UPDATE t SET extra = 'kept';
--- refused conflict: may have set a column
--- undo --discard

=== a kept write to a recomputed column
--- setup
CREATE TABLE t (id int PRIMARY KEY, price int);
INSERT INTO t VALUES (1, 1);
--- agent
ALTER TABLE t ALTER price TYPE bigint USING price * 100;
--- here
UPDATE t SET price = 250;
--- refused conflict: a kept write set price

=== a later write that parts a row from its lost values
--- setup
CREATE TABLE keyless (v int, gone text);
CREATE TABLE keyed (id int PRIMARY KEY, v int, gone text);
INSERT INTO keyless VALUES (1, 'a'); INSERT INTO keyed VALUES (1, 1, 'a');
--- agent
ALTER TABLE keyless DROP gone; ALTER TABLE keyed DROP gone;
--- later
UPDATE keyless SET v = 2; UPDATE keyed SET id = 2;
--- refused conflict: public.keyless
--- refused conflict: public.keyed

=== a key reused after a restart
--- setup
CREATE TABLE t (id serial PRIMARY KEY, v text);
INSERT INTO t (v) VALUES ('old');
--- agent
TRUNCATE t RESTART IDENTITY;
--- here
INSERT INTO t (v) VALUES ('kept');
--- refused conflict: id=1

=== another writer's DDL on a rebuilt table, during the session and after it
--- setup
CREATE TABLE t (id int PRIMARY KEY, gone text, v int);
CREATE INDEX old ON t (v);
INSERT INTO t VALUES (1, 'a', 1);
--- other
CREATE INDEX during ON t (v, id); CREATE TABLE theirs (t int); INSERT INTO theirs VALUES (1);
--- agent
ALTER TABLE t DROP gone; INSERT INTO theirs VALUES (NULL);
--- other
DROP INDEX old; ALTER TABLE theirs ADD FOREIGN KEY (t) REFERENCES t;
--- later
CREATE VIEW later AS SELECT v FROM t; GRANT SELECT ON later TO reader; ALTER TABLE t ADD CHECK (v > 0);
--- undo

=== another writer's index on the agent's column
--- setup
CREATE TABLE t (id int);
--- agent
ALTER TABLE t ADD extra int;
--- later
--- here
CREATE INDEX theirs ON t (extra);
--- refused conflict: index public.theirs
--- here
DROP INDEX theirs;
--- undo

=== both writers altered one table
--- setup
CREATE TABLE t (id int);
--- agent
ALTER TABLE t ADD mine int;
--- other
ALTER TABLE t ADD theirs int;
--- refused conflict: a kept transaction changed it too

=== the agent's table altered after the session
--- setup
CREATE TABLE t (id int);
--- agent
ALTER TABLE t ADD mine int;
--- later
ALTER TABLE t ADD theirs int;
--- refused conflict: since the session

=== the agent dropped what another writer had just created
--- setup
--- other
CREATE TABLE theirs (id int); INSERT INTO theirs VALUES (1);
--- agent
DROP TABLE theirs;
--- refused conflict: table public.theirs

=== a dropped table's name or parent has since gone to another
--- setup
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE t (parent int REFERENCES parent);
--- agent
DROP TABLE t;
--- later
--- here
CREATE TABLE t (id int);
--- refused conflict: has taken its name
--- here
DROP TABLE t; ALTER TABLE parent RENAME TO moved; CREATE TABLE parent (id int PRIMARY KEY);
--- refused conflict: renamed or dropped

=== a kept row that breaks a constraint which comes back
--- setup
CREATE TABLE t (v int CONSTRAINT positive CHECK (v > 0));
--- agent
ALTER TABLE t DROP CONSTRAINT positive;
--- here
INSERT INTO t VALUES (-1);
--- refused conflict: positive

=== another writer recomputed the values that the agent had deleted
--- setup
CREATE TABLE t (id int PRIMARY KEY, price int);
INSERT INTO t VALUES (1, 1);
--- agent
DELETE FROM t;
--- other
ALTER TABLE t ALTER price TYPE int USING price * 100;
--- refused conflict: altered

=== two rows that traded keys after the session
--- setup
CREATE TABLE t (id int PRIMARY KEY, v text, gone text);
INSERT INTO t VALUES (1, 'a', 'of a'), (2, 'b', 'of b');
--- agent
ALTER TABLE t DROP gone;
--- later
UPDATE t SET id = id + 10; UPDATE t SET id = 13 - id;
--- refused conflict: cannot be told which row

=== a cast of the user's own that would change a saved value
--- setup
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE FUNCTION cheer(text) RETURNS mood LANGUAGE sql RETURN 'high'::mood;
CREATE CAST (text AS mood) WITH FUNCTION cheer;
CREATE TABLE t (m mood);
INSERT INTO t VALUES ('low');
--- agent
DROP TABLE t;
--- refused conflict: a cast from text
