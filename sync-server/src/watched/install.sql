-- Recant's objects, format 1. There is no table among them: a table would join the user's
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

-- Says who is writing. A connection with a session's tag is stamped at every statement, and
-- cannot opt out; any other once in a transaction.
CREATE FUNCTION recant.stamp() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Resetting gives the tag that the connection started with, even after a SET.
    tag text := set_config('recant.tag', NULL, true);
    -- Local to the transaction, so it rolls back with a savepoint, as the stamps do.
    count text := coalesce(nullif(current_setting('recant.stamps', true), ''), '0');
BEGIN
    IF tag = '' AND count <> '0' AND TG_OP <> 'TRUNCATE' THEN
        RETURN NULL;
    END IF;
    PERFORM recant.limit_wal();
    count := set_config('recant.stamps', (count::int + 1)::text, true);
    PERFORM recant.emit(json_build_object(
        'kind', 'stamp', 'tag', tag, 'count', count::int,
        'role', session_user, 'application', current_setting('application_name'), 'connection', pg_backend_pid(),
        'relation', TG_RELID::bigint, 'operation', TG_OP, 'nested', pg_trigger_depth() > 1));
    IF tag <> '' THEN
        -- For the gateway, which ties the statement to its transaction and swallows this.
        RAISE INFO USING ERRCODE = 'RC001', MESSAGE = format('%s %s', xid(pg_current_xact_id()), count);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION recant.capture_row() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET extra_float_digits = 3 SET DateStyle = 'ISO' SET TimeZone = 'UTC' SET IntervalStyle = 'postgres'
SET bytea_output = 'hex' SET lc_monetary = 'C' SET quote_all_identifiers = off AS $$
BEGIN
    -- Not a cast to text, which a table's owner could replace with a function of their own.
    PERFORM recant.emit(json_build_object(
        'kind', 'row', 'relation', TG_RELID::bigint,
        'before', CASE WHEN TG_OP <> 'INSERT' THEN concat(OLD) END,
        'after', CASE WHEN TG_OP <> 'DELETE' THEN concat(NEW) END));
    RETURN NULL;
END $$;

-- Each table, with the statements that would bring it to how it should be: enabled and published
-- while Recant's publication exists, and otherwise idle. The stamp trigger's argument remembers
-- that the replica identity was the default until Recant changed it.
CREATE FUNCTION recant.tables()
RETURNS TABLE (relation oid, schema name, name name, coverage text, harmful boolean, work text[])
LANGUAGE sql STABLE AS $$
    SELECT t.relation, t.schema, t.name, t.coverage,
        t.coverage = 'trigger' AND (published OR made_full) OR published AND t.relreplident <> 'f',
        CASE WHEN t.coverage = 'unowned' THEN '{}' ELSE array_remove(ARRAY[
            CASE WHEN published AND t.coverage <> 'stream'
                THEN format('ALTER PUBLICATION recant DROP TABLE ONLY %s', target) END,
            CASE WHEN make_full THEN format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', target)
                WHEN made_full AND t.coverage <> 'stream'
                THEN format('ALTER TABLE ONLY %s REPLICA IDENTITY DEFAULT', target) END,
            CASE WHEN new_stamp THEN format(
                'CREATE OR REPLACE TRIGGER recant_stamp BEFORE INSERT OR UPDATE OR DELETE %s ON %s '
                'EXECUTE FUNCTION recant.stamp(%s)',
                CASE WHEN t.relkind <> 'f' THEN 'OR TRUNCATE' END, target,
                CASE WHEN make_full THEN '''default''' END) END,
            CASE WHEN new_stamp OR stamp.tgenabled <> CASE WHEN armed THEN 'A' ELSE 'D' END
                THEN format('ALTER TABLE ONLY %s %s TRIGGER recant_stamp', target,
                    CASE WHEN armed THEN 'ENABLE ALWAYS' ELSE 'DISABLE' END) END,
            -- The underscore sorts it before users' triggers, which may write the same row again.
            CASE WHEN capture_rows AND capture.oid IS NULL THEN format(
                'CREATE TRIGGER _recant_row AFTER INSERT OR UPDATE OR DELETE ON %s '
                'FOR EACH ROW EXECUTE FUNCTION recant.capture_row()', target) END,
            CASE WHEN capture_rows AND capture.tgenabled IS DISTINCT FROM 'A'
                THEN format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER _recant_row', target)
                WHEN NOT capture_rows AND capture.tgenabled <> 'D'
                THEN format('ALTER TABLE ONLY %s DISABLE TRIGGER _recant_row', target) END,
            CASE WHEN armed AND t.coverage = 'stream' AND NOT published
                THEN format('ALTER PUBLICATION recant ADD TABLE ONLY %s', target) END
        ], NULL) END
    FROM ({tables}) t
    LEFT JOIN pg_publication publication ON publication.pubname = 'recant'
    LEFT JOIN pg_publication_rel member ON member.prpubid = publication.oid AND member.prrelid = t.relation
    LEFT JOIN pg_trigger stamp ON stamp.tgrelid = t.relation AND stamp.tgname = 'recant_stamp'
    LEFT JOIN pg_trigger capture ON capture.tgrelid = t.relation AND capture.tgname = '_recant_row',
    LATERAL (SELECT
        format('%I.%I', t.schema, t.name) AS target,
        publication.oid IS NOT NULL AS armed,
        member.oid IS NOT NULL AS published,
        t.coverage = 'stream' AND t.relreplident = 'd' AS make_full,
        coalesce(stamp.tgnargs, 0) > 0 AND t.relreplident = 'f' AS made_full) facts,
    LATERAL (SELECT
        armed AND t.coverage = 'trigger' AS capture_rows,
        stamp.oid IS NULL OR make_full OR stamp.tgnargs > 0 AND t.coverage <> 'stream' AS new_stamp) wants
$$;

CREATE FUNCTION recant.cover(wanted oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY coalesce((SELECT work FROM recant.tables() WHERE relation = wanted), '{}') LOOP
        EXECUTE statement;
    END LOOP;
END $$;

CREATE FUNCTION recant.uncover(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class c JOIN pg_trigger t ON t.tgrelid = c.oid
        WHERE c.oid = target AND c.relreplident = 'f' AND t.tgname = 'recant_stamp' AND t.tgnargs > 0
    ) THEN
        EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY DEFAULT', target);
    END IF;
    EXECUTE format('DROP TRIGGER IF EXISTS recant_stamp ON %1$s; DROP TRIGGER IF EXISTS _recant_row ON %1$s', target);
END $$;

-- During a session, reports DDL and covers new tables in the transaction that makes them. At any
-- time, backs off from a table where the new schema and Recant's setup together would fail writes.
CREATE FUNCTION recant.after_ddl() RETURNS event_trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' SET jit = off AS $$
DECLARE
    armed boolean := EXISTS (SELECT FROM pg_publication WHERE pubname = 'recant');
    objects text[];
    touched oid[];
    affected oid;
BEGIN
    IF current_setting('recant.busy', true) = 'on' OR TG_EVENT = 'sql_drop' AND NOT armed THEN
        RETURN;
    END IF;
    IF TG_EVENT = 'sql_drop' THEN
        objects := ARRAY(SELECT object_identity FROM pg_event_trigger_dropped_objects() WHERE original);
    ELSE
        objects := ARRAY(SELECT coalesce(object_identity, lower(object_type)) FROM pg_event_trigger_ddl_commands());
    END IF;
    objects := ARRAY(SELECT object FROM unnest(objects) object WHERE object !~ '\mpg_temp(_\d+)?\.');
    IF objects = '{}' OR TG_TAG = 'REFRESH MATERIALIZED VIEW' AND set_config('recant.tag', NULL, true) = '' THEN
        RETURN;
    END IF;
    IF armed THEN
        PERFORM recant.emit(json_build_object('kind', 'ddl', 'command', TG_TAG, 'object', objects[1]));
    END IF;
    IF TG_EVENT = 'sql_drop' THEN
        RETURN;
    END IF;

    touched := ARRAY(
        WITH RECURSIVE named (oid) AS (
            SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass
            UNION
            SELECT prrelid FROM pg_publication_rel WHERE prattrs IS NOT NULL AND TG_TAG LIKE '% PUBLICATION'
        ), family (oid) AS (
            SELECT oid FROM named
            UNION
            SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
        ) SELECT oid FROM family);
    PERFORM set_config('recant.busy', 'on', true);
    FOR affected IN SELECT relation FROM recant.tables() WHERE relation = ANY (touched) AND (armed OR harmful) LOOP
        BEGIN
            PERFORM recant.cover(affected);
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'Recant could not adjust %: %', affected::regclass, SQLERRM USING HINT = 'Run recant doctor.';
        END;
    END LOOP;
    PERFORM set_config('recant.busy', '', true);
EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'Recant could not follow this schema change: %', SQLERRM USING HINT = 'Run recant doctor.';
END $$;

DO $$
DECLARE
    grantee text;
BEGIN
    -- Default privileges may have handed out the key.
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT acl.grantee::regrole::text
        FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE acl.grantee NOT IN (0, (SELECT nspowner FROM pg_namespace WHERE nspname = 'recant'))
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA recant FROM %1$s; REVOKE ALL ON recant.secret FROM %1$s; '
            'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA recant FROM %1$s', grantee);
    END LOOP;

    BEGIN
        CREATE EVENT TRIGGER recant_ddl ON ddl_command_end EXECUTE FUNCTION recant.after_ddl();
        CREATE EVENT TRIGGER recant_drop ON sql_drop EXECUTE FUNCTION recant.after_ddl();
        ALTER EVENT TRIGGER recant_ddl ENABLE ALWAYS;
        ALTER EVENT TRIGGER recant_drop ENABLE ALWAYS;
    EXCEPTION WHEN insufficient_privilege THEN
        NULL; -- Comparing the catalog at a session's two ends still finds the DDL that lasted.
    END;
END $$;
