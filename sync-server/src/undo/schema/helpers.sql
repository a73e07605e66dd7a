-- Runs each statement, unless its object has gone with another. One that other objects still stand
-- in the way of is tried again after them. Nothing is dropped with CASCADE.
CREATE OR REPLACE FUNCTION pg_temp.drop_all(classes oid[], objects oid[], statements text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    waiting int[] := ARRAY(SELECT generate_subscripts(statements, 1));
    blocked int[];
    number int;
    cause text;
BEGIN
    WHILE waiting <> '{}' LOOP
        blocked := '{}';
        FOREACH number IN ARRAY waiting LOOP
            CONTINUE WHEN (pg_identify_object(classes[number], objects[number], 0)).identity IS NULL;
            BEGIN
                EXECUTE statements[number];
            EXCEPTION WHEN dependent_objects_still_exist OR invalid_table_definition OR object_not_in_prerequisite_state THEN
                blocked := blocked || number;
                cause := SQLERRM;
            END;
        END LOOP;
        IF blocked = waiting THEN
            RAISE '%', cause;
        END IF;
        waiting := blocked;
    END LOOP;
END $$;

-- Alters an object by whatever name it has at this point.
CREATE OR REPLACE FUNCTION pg_temp.alter_object(keyword text, class oid, object oid, change text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER %s %s %s', keyword, (pg_identify_object(class, object, 0)).identity, change);
END $$;

-- Moves a sequence on to a position, unless it is there already or past it.
CREATE OR REPLACE FUNCTION pg_temp.advance(target regclass, value bigint, is_drawn boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'SELECT setval($1, $2, $3) FROM %s, pg_sequence WHERE seqrelid = $1 AND $2 BETWEEN seqmin AND seqmax '
        'AND (sign(seqincrement::numeric) * last_value, is_called) < (sign(seqincrement::numeric) * $2, $3)', target)
    USING target, value, is_drawn;
END $$;

-- `pg_dump` leaves out the usual name of a NOT NULL constraint, and Postgres picks another if any
-- table in the schema has one so called.
CREATE OR REPLACE FUNCTION pg_temp.name_not_null(target regclass, column_name name, wanted name) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    given name := (SELECT conname FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
        WHERE conrelid = target AND contype = 'n' AND attname = column_name);
BEGIN
    IF given <> wanted THEN
        EXECUTE format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', target, given, wanted);
    END IF;
END $$;

-- A column of a type such as regclass holds an OID, and would be left pointing at nothing.
CREATE OR REPLACE FUNCTION pg_temp.expect_no_references(objects oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    holder record;
    is_held boolean;
BEGIN
    FOR holder IN
        SELECT attrelid::regclass AS relation, attname AS name
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
        WHERE relkind = 'r' AND relpersistence <> 't' AND c.oid >= 16384 AND t.oid < 16384 AND typname ~ '^reg' AND objects <> '{}'
            AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s WHERE %I::oid = ANY ($1))', holder.relation, holder.name) INTO is_held USING objects;
        IF is_held THEN
            RAISE 'column %.% holds the OID of an object that would come back under another', holder.relation, quote_ident(holder.name);
        END IF;
    END LOOP;
END $$;
