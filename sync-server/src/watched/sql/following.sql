-- The event triggers. They save what a command may destroy, say who changed which objects, and keep
-- every table covered. Only an agent's command is ever made to fail.

CREATE FUNCTION recant.is_following() RETURNS boolean LANGUAGE sql AS $$
    SELECT current_setting('recant.busy', true) IS DISTINCT FROM 'on' AND EXISTS (SELECT FROM recant.terms())
$$;

-- It keeps the caller's search path in order to read it, so every name here is qualified.
CREATE FUNCTION recant.on_start() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    PERFORM recant.before_command(TG_TAG, pg_catalog.current_setting('search_path'));
END $$;

CREATE FUNCTION recant.guard_own_schema(statements text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT writer <> 'other' FROM recant.terms()) AND (
        statements ~* '\m(drop|alter)\s+schema\s+(if\s+exists\s+)?(\S+\s*,\s*)*"?recant\M'
        OR statements ~* '\m(drop|alter)\s+(table|function|routine|materialized\s+view)\s+(if\s+exists\s+)?"?recant"?\.'
        OR recant.words(substring(statements FROM '(?i)\mdrop\s+owned\M[^;]*'))
            && ARRAY[lower(current_user), 'current_user', 'current_role', 'session_user']
    ) THEN
        RAISE 'Recant refused this, as it would remove the schema recant, which records this session' USING
            ERRCODE = 'insufficient_privilege', HINT = 'Leave that schema out.';
    END IF;
END $$;

CREATE FUNCTION recant.before_command(command text, path text) RETURNS void LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    statements text;
BEGIN
    PERFORM recant.require_writable(recant.tag());
    -- DROP INDEX CONCURRENTLY fails in a transaction that has written anything.
    IF command !~ '^(DROP|ALTER) ' OR command ~ 'INDEX' OR NOT recant.is_following() THEN
        RETURN;
    END IF;
    statements := recant.statements();
    PERFORM recant.guard_own_schema(statements);
    BEGIN
        -- Postgres refuses SET UNLOGGED for a published table. The command's end covers it again.
        PERFORM recant.quietly(format('ALTER PUBLICATION recant DROP TABLE ONLY %I.%I', schemaname, tablename))
        FROM regexp_matches(statements, '\malter\s+table\M([^;]*)\mset\s+unlogged\M', 'gi') piece, pg_publication_tables
        WHERE command = 'ALTER TABLE' AND pubname = 'recant' AND recant.words(tablename) <@ recant.words(piece[1])
        GROUP BY schemaname, tablename;
        -- Before 15.14, 16.10 and 17.6, no table with transition tables can become a partition or a child.
        PERFORM recant.count_table(tgrelid, false)
        FROM regexp_matches(statements, '\mattach\s+partition\s+(\S+)|\malter\s+table\M([^;]*)\minherit\M', 'gi') piece,
            pg_trigger JOIN pg_class c ON c.oid = tgrelid
        WHERE command = 'ALTER TABLE' AND tgname = '_recant_insert' AND tgnewtable IS NOT NULL
            AND recant.words(relname) <@ recant.words(coalesce(piece[1], piece[2]));
        PERFORM set_config('recant.unsaved',
            recant.save_all(ARRAY(SELECT recant.at_risk(statements, path || ' ' || session_user)))::text, true);
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'Recant could not prepare for this schema change: %', SQLERRM USING HINT = 'Run recant doctor.';
    END;
END $$;

CREATE FUNCTION recant.require_saved(relation oid, label text) RETURNS void LANGUAGE sql AS $$
    SELECT recant.forfeit(relation, label, coalesce(
        nullif(current_setting('recant.unsaved', true), '')::jsonb ->> relation::text,
        'the statement does not name it plainly, so drop or alter it by name first'), false)
    WHERE NOT recant.is_saved(relation)
$$;

CREATE FUNCTION recant.on_rewrite() RETURNS event_trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    target regclass := pg_event_trigger_table_rewrite_oid();
    statements text;
BEGIN
    -- Reason 4 is a column's change of type.
    IF pg_event_trigger_table_rewrite_reason() & 4 = 0 OR NOT recant.is_following()
        OR (SELECT relpersistence = 't' FROM pg_class WHERE oid = target) THEN
        RETURN;
    END IF;
    PERFORM recant.require_saved(target, target::text);
    PERFORM recant.tally_change(schema, name, 'destructive_ddl') FROM recant.root_name(target);
    statements := recant.statements();
    PERFORM recant.note_retyping(target, statements, ARRAY(
        SELECT attnum FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND recant.is_own(xmin)));
EXCEPTION WHEN OTHERS THEN
    IF recant.is_bound() THEN
        RAISE;
    END IF;
    RAISE WARNING 'Recant could not follow this schema change: %', SQLERRM USING HINT = 'Run recant doctor.';
END $$;

CREATE FUNCTION recant.on_drop() RETURNS event_trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF NOT recant.is_following() THEN
        RETURN;
    END IF;
    PERFORM recant.require_saved(objid, quote_ident(address_names[1]) || '.' || quote_ident(address_names[2]))
    FROM pg_event_trigger_dropped_objects() WHERE object_type IN ('table', 'table column') AND NOT is_temporary;
    PERFORM recant.report(json_agg(json_build_object(
        'verb', 'dropped', 'class', classid::bigint, 'oid', objid::bigint, 'kind', object_type, 'name', object_identity,
        'is_listed', original OR object_type IN ('table', 'table column')
            OR normal AND object_type NOT IN ('rule', 'default value', 'table constraint'))),
        coalesce(array_agg(objid) FILTER (WHERE object_type = 'table column'), '{}'), false, true)
    FROM pg_event_trigger_dropped_objects()
    WHERE NOT is_temporary AND object_type <> 'toast table' AND object_identity !~ '\mpg_temp(_\d+)?\.'
    HAVING count(*) > 0;
    PERFORM recant.tally_change(address_names[1], address_names[2], 'destructive_ddl')
    FROM pg_event_trigger_dropped_objects() WHERE object_type IN ('table', 'table column') AND NOT is_temporary;
    PERFORM recant.tally_change('', '', 'ddl') FROM pg_event_trigger_dropped_objects()
    WHERE original AND NOT is_temporary AND object_type NOT IN ('table', 'table column') LIMIT 1;
    -- The stamp remembers its table's replica identity, so losing it changes the table.
    PERFORM recant.report(json_agg(json_build_object(
        'verb', 'changed', 'class', 'pg_class'::regclass::bigint, 'oid', oid::bigint, 'kind', 'table', 'name', relname, 'is_listed', false)), '{}', false, true)
    FROM pg_event_trigger_dropped_objects() JOIN pg_class ON oid = to_regclass(quote_ident(address_names[1]) || '.' || quote_ident(address_names[2]))
    WHERE object_type = 'trigger' AND original AND address_names[3] = 'recant_stamp'
    HAVING count(*) > 0;
EXCEPTION WHEN OTHERS THEN
    IF recant.is_bound() THEN
        RAISE;
    END IF;
    RAISE WARNING 'Recant could not follow this schema change: %', SQLERRM USING HINT = 'Run recant doctor.';
END $$;

-- Postgres does not say what a GRANT or a REVOKE was about, but the rows that it wrote show.
CREATE FUNCTION recant.regranted() RETURNS TABLE (class oid, object oid) LANGUAGE sql AS $$
    SELECT tableoid, oid FROM pg_class WHERE relacl IS NOT NULL AND recant.is_own(xmin)
    UNION SELECT 'pg_class'::regclass, attrelid FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0 AND recant.is_own(xmin)
        AND (attacl IS NOT NULL OR current_query() ~* '\mrevoke\M[^;]*\(')
    UNION SELECT tableoid, oid FROM pg_proc WHERE proacl IS NOT NULL AND recant.is_own(xmin)
    UNION SELECT tableoid, oid FROM pg_type WHERE typacl IS NOT NULL AND recant.is_own(xmin)
    UNION SELECT tableoid, oid FROM pg_namespace WHERE nspacl IS NOT NULL AND recant.is_own(xmin)
    UNION SELECT tableoid, oid FROM pg_foreign_server WHERE srvacl IS NOT NULL AND recant.is_own(xmin)
    UNION SELECT tableoid, oid FROM pg_foreign_data_wrapper WHERE fdwacl IS NOT NULL AND recant.is_own(xmin)
$$;

CREATE FUNCTION recant.on_end() RETURNS event_trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' SET jit = off AS $$
DECLARE
    objects json;
    tables oid[];
BEGIN
    IF current_setting('recant.busy', true) = 'on' THEN
        RETURN;
    END IF;
    tables := ARRAY(SELECT recant.family(ARRAY(
        SELECT objid FROM pg_event_trigger_ddl_commands()
        WHERE classid = 'pg_class'::regclass AND schema_name <> 'pg_temp' AND object_type ~ 'table')));
    IF TG_TAG ~ 'PUBLICATION|DROP (TRIGGER|OWNED)|ALTER (TRIGGER|SCHEMA)'
        OR TG_TAG = 'ALTER TABLE' AND recant.statements() ~* '\mset\s+unlogged\M' THEN
        tables := 0::oid || ARRAY(SELECT oid FROM pg_class WHERE relkind IN ('r', 'p', 'f') AND oid >= 16384);
    END IF;
    IF NOT recant.is_following() THEN
        PERFORM recant.cover_all(tables, false);
        PERFORM recant.recount(tables);
        RETURN;
    END IF;
    IF TG_TAG = 'REFRESH MATERIALIZED VIEW' AND recant.tag() = '' THEN
        RETURN;
    END IF;

    objects := (SELECT json_agg(listed) FROM (
        SELECT CASE
                WHEN command_tag ~ '^(CREATE|SELECT INTO|IMPORT)' THEN 'created'
                WHEN command_tag = 'COMMENT' THEN 'commented'
                WHEN command_tag ~ '^REFRESH' THEN 'refreshed'
                ELSE 'changed' END AS verb,
            classid::bigint AS class, objid::bigint AS oid, object_type AS kind, object_identity AS name,
            NOT in_extension AND (command_tag = TG_TAG OR TG_TAG = 'CREATE SCHEMA') AS is_listed
        FROM pg_event_trigger_ddl_commands()
        WHERE objid IS NOT NULL AND object_identity !~ '\mpg_temp(_\d+)?\.'
        UNION ALL
        SELECT 'regranted', class::bigint, object::bigint, type, identity, true
        FROM recant.regranted(), pg_identify_object(class, object, 0)
        WHERE TG_TAG IN ('GRANT', 'REVOKE', 'DROP OWNED') AND identity !~ '^(pg_temp|recant\.)'
        UNION ALL
        SELECT 'changed', 'pg_default_acl'::regclass::bigint, 0, 'default', 'privileges', true
        WHERE TG_TAG = 'ALTER DEFAULT PRIVILEGES'
    ) listed);
    IF objects IS NOT NULL OR tables <> '{}' THEN
        PERFORM recant.report(coalesce(objects, '[]'), tables, false, true);
    END IF;
    PERFORM recant.tally_change(schema, name, 'ddl') FROM (
        SELECT DISTINCT coalesce(root.schema, '') AS schema, coalesce(root.name, '') AS name
        FROM pg_event_trigger_ddl_commands()
        LEFT JOIN recant.root_name(objid) root ON classid = 'pg_class'::regclass AND object_type ~ 'table'
        WHERE objects IS NOT NULL AND TG_TAG <> 'REFRESH MATERIALIZED VIEW') altered;
    -- A table that is younger than every open session has no rows that one could need.
    PERFORM recant.give_receipt(objid, 0) FROM pg_event_trigger_ddl_commands()
    WHERE object_type = 'table' AND command_tag ~ '^(CREATE|SELECT INTO)' AND schema_name <> 'pg_temp';
EXCEPTION WHEN OTHERS THEN
    IF recant.is_bound() THEN
        RAISE;
    END IF;
    RAISE WARNING 'Recant could not follow this schema change: %', SQLERRM USING HINT = 'Run recant doctor.';
END $$;
