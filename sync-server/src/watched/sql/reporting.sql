-- Telling the decoder of schema changes.

-- With a 0 among the tables, it mends the publication too. Between sessions it only backs off from a
-- table where the new schema and Recant's setup together would fail writes.
CREATE FUNCTION recant.cover_all(tables oid[], armed boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    affected oid;
BEGIN
    IF armed AND 0 = ANY (tables) THEN
        PERFORM recant.quietly('SELECT recant.publish()');
    END IF;
    FOR affected IN
        SELECT relation FROM recant.tables() t WHERE tables <> '{}' AND relation = ANY (tables) AND work <> '{}' AND (armed OR harmful)
    LOOP
        BEGIN
            PERFORM recant.quietly(format('SELECT recant.cover(%s)', affected));
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'Recant could not adjust %: %', affected::regclass, SQLERRM USING HINT = 'Run recant doctor.';
        END;
    END LOOP;
END $$;

CREATE FUNCTION recant.require_schema_saved() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    refusal text := (SELECT refusal FROM recant.terms() WHERE is_bound);
BEGIN
    IF refusal IS NOT NULL THEN
        RAISE 'Recant refused this, as it could not save the schema: %', refusal USING
            ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'Nothing was changed. Ask the person to mend that and start a new session, or to go on with --unprotected.';
    END IF;
END $$;

-- Claims `objects` for this transaction's writer, and brings the `tables` back under the watch. A
-- caller `vouches` that nothing was written while they were out of it.
CREATE FUNCTION recant.report(objects json, tables oid[], is_exact boolean, vouches boolean) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
BEGIN
    PERFORM recant.require_schema_saved();
    PERFORM recant.cover_all(tables, true);
    PERFORM recant.recount(tables);
    PERFORM recant.sign(recant.tag(), 0, 'DDL');
    PERFORM recant.emit(json_build_object(
        'kind', 'ddl', 'objects', objects, 'is_exact', is_exact, 'tables', recant.describe(tables),
        'watch', ARRAY(
            SELECT json_build_object('relation', relation::bigint, 'version', recant.watch_version(relation))
            FROM (SELECT relation FROM recant.tables() t WHERE relation = ANY (tables) AND work = '{}'
                UNION ALL SELECT 0 WHERE 0 = ANY (tables)) covered
            WHERE vouches)));
END $$;

-- For where no event trigger saw the changes: two listings of the catalog say what they were.
CREATE FUNCTION recant.report_differences(before json, after json, tables oid[], vouches boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    objects json;
BEGIN
    WITH differences AS (
        SELECT CASE WHEN b.oid IS NULL THEN 'created' WHEN a.oid IS NULL THEN 'dropped' ELSE 'changed' END AS verb,
            class, oid, coalesce(a.kind, b.kind) AS kind, coalesce(a.identity, b.identity) AS name
        FROM json_to_recordset(before) b (class bigint, oid bigint, kind text, identity text, fingerprint bigint)
        FULL JOIN json_to_recordset(after) a (class bigint, oid bigint, kind text, identity text, fingerprint bigint) USING (class, oid)
        WHERE a.fingerprint IS DISTINCT FROM b.fingerprint
    )
    SELECT json_agg(listed ORDER BY verb DESC, oid), tables || array_agg(oid::oid) FILTER (WHERE kind ~ 'table$') INTO objects, tables FROM (
        SELECT *, kind !~ 'constraint|default value|index|trigger|sequence'
            OR NOT EXISTS (SELECT FROM differences WHERE kind = 'table' AND verb <> 'changed') AS is_listed
        FROM differences) listed;
    IF NOT EXISTS (SELECT FROM recant.terms()) THEN
        PERFORM recant.cover(relation) FROM unnest(tables) relation;
    ELSIF objects IS NOT NULL OR tables <> '{}' THEN
        PERFORM recant.report(coalesce(objects, '[]'), tables, true, vouches);
    END IF;
END $$;

-- An undo goes on even where it cannot save what it drops. Then it cannot be undone in turn.
CREATE FUNCTION recant.before_undo(relations oid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM recant.forfeit(key::oid, key::oid::regclass::text, value, false) FROM jsonb_each_text(recant.save_all(relations));
END $$;
