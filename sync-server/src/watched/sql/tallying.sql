-- The measured hold. While a session is measured, its statements are counted as they run, and each
-- of its transactions asks the server before it commits.

-- It gives the transaction a deferred trigger, and a count that rolls back with savepoints and that
-- no setting can reset. Being unlogged keeps it out of publications. It holds no row values.
CREATE UNLOGGED TABLE recant.tally (
    xid    xid8,
    place  int,
    schema name NOT NULL,
    name   name NOT NULL,
    kind   text NOT NULL,
    rows   bigint NOT NULL,
    -- Set if the gateway was told of this entry.
    notice uuid,
    PRIMARY KEY (xid, place)
);

CREATE INDEX ON recant.tally (xid, schema, name, kind) WHERE notice IS NOT NULL;

-- A session is measured while an empty function bears its name. A row would not do: a transaction's
-- snapshot could hide it, and a crash empties an unlogged table.
CREATE FUNCTION recant.is_measured(tag text) RETURNS boolean LANGUAGE sql AS $$
    SELECT tag <> '' AND to_regprocedure('recant.measured_' || recant.writer(tag) || '()') IS NOT NULL
$$;

CREATE FUNCTION recant.measured() RETURNS TABLE (name name, writer text) LANGUAGE sql STABLE AS $$
    SELECT proname, split_part(proname, '_', 2) FROM pg_proc
    WHERE proname LIKE 'measured\_%' AND pronamespace = 'recant'::regnamespace
$$;

CREATE FUNCTION recant.measure(tag text) RETURNS void LANGUAGE sql AS $$
    SELECT recant.quietly(format('CREATE FUNCTION recant.measured_%s() RETURNS void LANGUAGE sql AS %L', recant.writer(tag), ''))
    WHERE NOT recant.is_measured(tag)
$$;

-- An agent can raise a notice too, so Recant's begin with something that it cannot know.
CREATE FUNCTION recant.token(tag text) RETURNS text LANGUAGE sql AS $$
    SELECT encode(sha256(convert_to(key || tag, 'UTF8')), 'hex') FROM recant.secret
$$;

-- As hexadecimal, which every client encoding can carry. The gateway swallows it.
CREATE FUNCTION recant.tell(code text, body json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE INFO USING ERRCODE = code, MESSAGE = recant.token(recant.tag()) || encode(convert_to(
        body::text, CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END), 'hex');
END $$;

-- Adds an entry. For the first few of each table and kind, it gives the start of a notice.
CREATE FUNCTION recant.add_to_tally(table_schema name, table_name name, change text, changed bigint) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own xid8 := pg_current_xact_id();
    id uuid := (SELECT gen_random_uuid() FROM recant.tally
        WHERE (xid, schema, name, kind) = (own, table_schema, table_name, change) AND notice IS NOT NULL HAVING count(*) < 3);
BEGIN
    -- After SET CONSTRAINTS ALL IMMEDIATE, it would be judged on part of its rows.
    SET CONSTRAINTS recant.recant_ask DEFERRED;
    INSERT INTO recant.tally
    SELECT own, coalesce(max(place), 0) + 1, table_schema, table_name, change, changed, id FROM recant.tally WHERE xid = own;
    RETURN CASE WHEN id IS NOT NULL THEN jsonb_build_object(
        'id', id, 'table', jsonb_build_object('schema', table_schema, 'name', table_name), 'kind', change) END;
END $$;

-- A partition counts as its root, which is the table that rules name.
CREATE FUNCTION recant.root_name(relation oid, OUT schema name, OUT name name) LANGUAGE sql STABLE AS $$
    SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = coalesce(pg_partition_root(relation), relation)
$$;

-- For a change that has no rows to count.
CREATE FUNCTION recant.tally_change(schema name, name name, kind text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF recant.is_measured(recant.tag()) THEN
        PERFORM recant.tell('RC002', notice::json) FROM recant.add_to_tally(schema, name, kind, 0) notice WHERE notice IS NOT NULL;
    END IF;
END $$;

CREATE FUNCTION recant.require_writable(tag text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF recant.state() #> ARRAY['writers', recant.writer(tag), 'read_only'] = 'true' THEN
        RAISE 'Recant refused this, as the session is read-only' USING
            ERRCODE = 'read_only_sql_transaction', HINT = 'Nothing was changed. Ask the person for a session that may write.';
    END IF;
END $$;

-- Before a tagged statement writes. Where no trigger will count its rows, the tally says so.
CREATE FUNCTION recant.before_write(tag text, relation oid, operation text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM recant.require_writable(tag);
    IF recant.is_measured(tag) THEN
        PERFORM recant.tally_change(schema, name, CASE operation WHEN 'TRUNCATE' THEN 'truncate' ELSE 'unknown' END)
        FROM recant.root_name(relation)
        WHERE NOT EXISTS (
            SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = ('_recant_' || lower(operation))::name
                AND tgenabled = 'A' AND coalesce(tgoldtable, tgnewtable) IS NOT NULL);
    END IF;
END $$;

CREATE FUNCTION recant.count_rows() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
{printing} AS $$
DECLARE
    changed bigint;
    notice jsonb;
    columns name[];
    sampling text;
    before json;
    after json;
BEGIN
    IF NOT recant.is_measured(recant.tag()) THEN
        RETURN NULL;
    ELSIF TG_OP = 'DELETE' THEN
        changed := (SELECT count(*) FROM recant_old);
    ELSE
        changed := (SELECT count(*) FROM recant_new);
    END IF;
    notice := (SELECT recant.add_to_tally(schema, name, lower(TG_OP), changed) FROM recant.root_name(TG_RELID) WHERE changed > 0);
    IF notice IS NULL THEN
        RETURN NULL;
    END IF;
    -- Not casts to text or JSON, which a type's owner could replace with a function of their own.
    SELECT array_agg(attname ORDER BY attnum), format('SELECT json_agg(cells) FROM (SELECT ARRAY[%s]::text[] FROM ', string_agg(
        format('CASE WHEN num_nulls(r.%1$I) = 0 THEN left(concat(r.%1$I), 200) END', attname), ', ' ORDER BY attnum))
    INTO columns, sampling FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0 AND NOT attisdropped;
    IF TG_OP <> 'INSERT' THEN
        EXECUTE sampling || 'recant_old r LIMIT 3) sample (cells)' INTO before;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        EXECUTE sampling || 'recant_new r LIMIT 3) sample (cells)' INTO after;
    END IF;
    PERFORM recant.tell('RC002', (notice || jsonb_build_object('columns', columns, 'before', before, 'after', after))::json);
    RETURN NULL;
END $$;

-- Every entry fires this at commit, and the newest speaks for them all.
--
-- The answer comes as advisory locks, which no snapshot hides. The server takes `yes` if it agrees,
-- then `bell`, and holds them until `asking` is free. Only the gateway is told the numbers, and
-- `yes` is never locked here, so another connection cannot learn it from pg_locks.
CREATE FUNCTION recant.ask() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    asking bigint;
    bell bigint;
    yes bigint;
    deadline timestamptz := clock_timestamp() + interval '30 seconds';
    pause float8 := 0.0005;
    is_allowed boolean := false;
BEGIN
    IF EXISTS (SELECT FROM recant.tally WHERE xid = NEW.xid AND place > NEW.place) THEN
        RETURN NULL;
    END IF;
    asking := uuid_hash_extended(gen_random_uuid(), 0);
    bell := uuid_hash_extended(gen_random_uuid(), 0);
    yes := uuid_hash_extended(gen_random_uuid(), 0);
    BEGIN
        PERFORM pg_advisory_xact_lock(asking);
        PERFORM recant.tell('RC003', json_build_object(
            'xid', xid(NEW.xid)::text::bigint, 'locks', json_build_object('asking', asking, 'bell', bell, 'yes', yes),
            'notices', ARRAY(SELECT notice FROM recant.tally WHERE xid = NEW.xid AND notice IS NOT NULL ORDER BY place),
            'changes', ARRAY(
                SELECT json_build_object('table', json_build_object('schema', schema, 'name', name), 'kind', kind, 'rows', sum(rows))
                FROM recant.tally WHERE xid = NEW.xid GROUP BY schema, name, kind ORDER BY schema, name, kind)));
        WHILE clock_timestamp() < deadline AND recant.is_free(bell) LOOP
            PERFORM pg_sleep(pause);
            pause := least(pause * 1.2, 0.05);
        END LOOP;
        is_allowed := EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid::bigint << 32 | objid::bigint = yes);
        RAISE SQLSTATE 'RC000'; -- Leaving the block by an error is what frees `asking`.
    EXCEPTION WHEN SQLSTATE 'RC000' THEN
        NULL;
    END;
    IF NOT is_allowed THEN
        RAISE 'Recant did not get leave to commit this transaction' USING
            ERRCODE = 'RC004', HINT = 'Nothing was changed. Try again, and tell the person if it stays so.';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION recant.is_free(key bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(key) THEN
        RETURN false;
    END IF;
    RAISE SQLSTATE 'RC000';
EXCEPTION WHEN SQLSTATE 'RC000' THEN
    RETURN true;
END $$;

CREATE CONSTRAINT TRIGGER recant_ask AFTER INSERT ON recant.tally DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION recant.ask();
ALTER TABLE recant.tally ENABLE ALWAYS TRIGGER recant_ask;

CREATE FUNCTION recant.answer(asking bigint, bell bigint, yes bigint) RETURNS void LANGUAGE sql SET lock_timeout = '2s' AS $$
    SELECT pg_advisory_xact_lock(yes);
    SELECT pg_advisory_xact_lock(bell);
    SELECT pg_advisory_xact_lock(asking);
$$;

-- The statements that would bring a table's counting triggers to how they should be.
--
-- Postgres fills transition tables even for a trigger that is disabled, and then refuses everyone's
-- writes to a foreign partition or child. So an idle trigger is replaced by one that has none (a drop
-- would lock out readers), and the parents of a foreign table are never counted.
CREATE FUNCTION recant.counting_work(relation oid, may_count boolean DEFAULT true) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT coalesce(array_agg(format(
        CASE WHEN is_wanted THEN
            'CREATE OR REPLACE TRIGGER _recant_%1$s AFTER %1$s ON %2$s REFERENCING %3$s '
            'WHEN (set_config(''recant.tag'', NULL, true) <> '''') EXECUTE FUNCTION recant.count_rows(); '
            'ALTER TABLE ONLY %2$s ENABLE ALWAYS TRIGGER _recant_%1$s'
        ELSE
            'CREATE OR REPLACE TRIGGER _recant_%1$s AFTER %1$s ON %2$s WHEN (false) EXECUTE FUNCTION recant.count_rows(); '
            'ALTER TABLE ONLY %2$s DISABLE TRIGGER _recant_%1$s'
        END, operation, relation::regclass, tables)), '{}')
    FROM (SELECT may_count AND EXISTS (SELECT FROM recant.measured())
            AND NOT EXISTS (SELECT FROM recant.family(ARRAY[relation]) member JOIN pg_foreign_table ON ftrelid = member) AS is_wanted) wanted
    CROSS JOIN (VALUES ('insert', 'NEW TABLE recant_new'), ('delete', 'OLD TABLE recant_old'),
        ('update', 'OLD TABLE recant_old NEW TABLE recant_new')) kinds (operation, tables)
    LEFT JOIN pg_trigger ON tgrelid = relation AND tgname = ('_recant_' || operation)::name,
    LATERAL (SELECT coalesce(tgoldtable, tgnewtable) IS NOT NULL AS has_tables) own
    WHERE CASE WHEN is_wanted THEN NOT (has_tables AND tgenabled = 'A') ELSE has_tables END
$$;

-- The tables whose counting triggers are not as they should be.
CREATE FUNCTION recant.miscounted() RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    SELECT relation FROM ({tables}) t
    WHERE CASE WHEN coverage <> 'unowned' AND (EXISTS (SELECT FROM recant.measured()) OR EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname IN ('_recant_insert', '_recant_update', '_recant_delete')
            AND coalesce(tgoldtable, tgnewtable) IS NOT NULL
    )) THEN recant.counting_work(relation) <> '{}' END
$$;

CREATE FUNCTION recant.count_table(relation oid, may_count boolean DEFAULT true) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY recant.counting_work(relation, may_count) LOOP
        PERFORM recant.quietly(statement);
    END LOOP;
END $$;

-- After DDL on these tables, which may have made them or given their ancestors a foreign child.
CREATE FUNCTION recant.recount(tables oid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM recant.measured()) THEN
        PERFORM recant.count_table(relation) FROM ({tables}) t
        WHERE coverage <> 'unowned' AND relation IN (
            WITH RECURSIVE line (oid) AS (SELECT unnest(tables) UNION SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = line.oid)
            SELECT oid FROM line);
    END IF;
EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'Recant could not adjust its counting: %', SQLERRM USING HINT = 'Run recant doctor.';
END $$;
