-- Recant's objects, format 1. State is kept in functions: a logged table would join the user's
-- FOR ALL TABLES publications, and one that they may not read would fail their pg_dump.
CREATE SCHEMA recant;

-- Anyone may emit a logical message, so Recant's carry this key. As a materialized view it is
-- neither published nor dumped.
CREATE MATERIALIZED VIEW recant.secret AS SELECT gen_random_uuid()::text AS key;

CREATE FUNCTION recant.emit(body json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    found_key text;
BEGIN
    BEGIN
        SELECT key INTO found_key FROM recant.secret;
    EXCEPTION WHEN OTHERS THEN
        RETURN; -- Unpopulated, as in a restored schema. The write must still go through.
    END;
    PERFORM pg_logical_emit_message(true, 'recant', convert_to(
        found_key || body::text,
        CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END));
END $$;

-- Says who is writing.
CREATE FUNCTION recant.sign(tag text, relation oid, operation text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Local to the transaction, so it rolls back with a savepoint, as the stamps do.
    count int := coalesce(nullif(current_setting('recant.stamps', true), '')::int, 0) + 1;
BEGIN
    count := set_config('recant.stamps', count::text, true);
    PERFORM recant.emit(json_build_object(
        'kind', 'stamp', 'tag', tag, 'count', count,
        'role', session_user, 'application', current_setting('application_name'), 'connection', pg_backend_pid(),
        'relation', relation::bigint, 'operation', operation, 'nested', pg_trigger_depth() > 1));
    IF tag <> '' THEN
        -- For the gateway, which ties the statement to its transaction and swallows this.
        RAISE INFO USING ERRCODE = 'RC001', MESSAGE = format('%s %s', xid(pg_current_xact_id()), count);
    END IF;
END $$;

-- Resetting gives the tag that the connection started with, even after a SET.
CREATE FUNCTION recant.tag() RETURNS text LANGUAGE sql AS $$ SELECT set_config('recant.tag', NULL, true) $$;

-- A connection with a session's tag is stamped at every statement, and cannot opt out; any other
-- once in a transaction.
CREATE FUNCTION recant.stamp() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tag text := recant.tag();
BEGIN
    IF tag = '' AND current_setting('recant.stamps', true) <> '' AND TG_OP <> 'TRUNCATE' THEN
        RETURN NULL;
    END IF;
    PERFORM recant.limit_wal();
    PERFORM recant.sign(tag, TG_RELID, TG_OP);
    IF tag <> '' THEN
        PERFORM recant.before_write(tag, TG_RELID, TG_OP);
    END IF;
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM recant.before_truncate(TG_RELID);
    ELSIF tag <> '' AND (recant.state() -> 'blind')::boolean THEN
        -- No event trigger has told the decoder of columns that this transaction may have changed.
        PERFORM recant.emit(json_build_object('kind', 'tables', 'tables', recant.describe(array_agg(relation))))
        FROM recant.family(ARRAY[TG_RELID]) relation
        WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND recant.is_own(xmin))
        HAVING count(*) > 0;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION recant.capture_row() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
{printing} AS $$
BEGIN
    -- Not a cast to text, which a table's owner could replace with a function of their own.
    PERFORM recant.emit(json_build_object(
        'kind', 'row', 'relation', TG_RELID::bigint,
        'before', CASE WHEN TG_OP <> 'INSERT' THEN concat(OLD) END,
        'after', CASE WHEN TG_OP <> 'DELETE' THEN concat(NEW) END));
    RETURN NULL;
END $$;
