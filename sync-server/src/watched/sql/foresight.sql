-- Reading a command's text for what it may destroy. Nothing here has to be exact: it only decides
-- what is saved first, and how cautious an undo is.

-- What the client sent, and the statements that functions are running for it.
CREATE FUNCTION recant.statements() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stack text;
BEGIN
    GET DIAGNOSTICS stack = PG_CONTEXT;
    RETURN current_query() || ';' || regexp_replace(stack, '\n(?=PL/pgSQL )', ';', 'g');
END $$;

CREATE FUNCTION recant.words(phrase text) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
    SELECT array_remove(regexp_split_to_array(lower(phrase), '\W+'), '')
$$;

-- Postgres does not say what a command will destroy until it has, so this guesses from the names in
-- its text. Too wide a guess only saves more than was needed; too narrow a one is caught afterwards.
CREATE FUNCTION recant.at_risk(statements text, path text) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    WITH RECURSIVE mentions (kind, words) AS (
        SELECT lower(found[2]), recant.words(CASE WHEN found[1] ~* 'drop' THEN found[3] ELSE
            coalesce(substring(found[3] FROM '(?i)^(.+?)\s(?:drop|alter|add|rename)\s'), found[3]) END)
        FROM regexp_matches(statements,
            '\m(drop|alter)\s+(?:materialized\s+)?(table|view|sequence|schema|type|domain|extension|function|routine|collation|owned)\M([^;]*)',
            'gi') found
        WHERE found[1] ~* 'drop' OR found[2] ~* 'sequence'
            OR found[2] ~* 'type' AND found[3] ~* '\m(attribute|rename\s+value)\M'
            OR found[2] ~* 'table' AND found[3] ~* '\mdrop\s+(?!\s|(constraint|default|not|expression|identity)\M)|\malter\M.*\mtype\M'
    ), named (class, oid, name, namespace, kinds) AS (
        SELECT tableoid, oid, relname, relnamespace, '{table,view,sequence,owned}'::text[] FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
        UNION ALL SELECT tableoid, oid, typname, typnamespace, '{type,domain}' FROM pg_type
        UNION ALL SELECT tableoid, oid, proname, pronamespace, '{function,routine}' FROM pg_proc
        UNION ALL SELECT tableoid, oid, collname, collnamespace, '{collation}' FROM pg_collation
        UNION ALL SELECT tableoid, oid, extname, NULL, '{extension}' FROM pg_extension
        UNION ALL SELECT tableoid, oid, nspname, NULL, '{schema}' FROM pg_namespace
    ), reached (class, oid) AS (
        SELECT class, named.oid FROM named JOIN mentions ON kind = ANY (kinds) LEFT JOIN pg_namespace n ON n.oid = namespace
        WHERE (named.oid >= 16384 OR name = 'public') AND (kind = 'owned' OR recant.words(name) <@ words
            AND (namespace IS NULL OR recant.words(nspname) <@ (words || recant.words(path))))
        UNION
        SELECT next.* FROM reached, LATERAL (
            SELECT classid, objid FROM pg_depend WHERE (refclassid, refobjid) = (class, oid)
            -- A generated column goes with its expression.
            UNION ALL SELECT refclassid, refobjid FROM pg_depend
            WHERE (classid, objid) = (class, oid) AND deptype = 'i' AND class = 'pg_attrdef'::regclass) next
    )
    SELECT oid FROM reached JOIN pg_class USING (oid)
    WHERE class = 'pg_class'::regclass AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't'
        AND relnamespace <> 'recant'::regnamespace
$$;

-- Says which of the `candidates` the statements retype, and whether by a plain cast. In doubt: all, and no.
CREATE FUNCTION recant.note_retyping(target oid, statements text, candidates int2[]) RETURNS void LANGUAGE sql AS $$
    SELECT recant.emit(json_build_object(
        'kind', 'retyping', 'relation', target::bigint,
        'plainly', is_legible AND regexp_replace(statements,
            '\malter\s+(?:column\s+)?("?\w+"?)\s+(?:set\s+data\s+)?type\s+([\w ]+(?:\([\d, ]+\))?)\s+using\s+\1\s*::\s*\2\s*(?:[,;]|$)',
            ';', 'gi') !~* '\musing\M',
        'columns', ARRAY(
            SELECT json_build_object('attnum', attnum, 'name', attname, 'type_oid', atttypid::bigint, 'type_modifier', atttypmod)
            FROM pg_attribute WHERE attrelid = target AND attnum = ANY (candidates) AND NOT attisdropped
                AND (NOT is_legible OR recant.words(attname) <@ recant.words(statements)))))
    FROM texticregexeq(statements, '\malter\s+table\M[^;]*\mtype\M') is_legible
$$;
