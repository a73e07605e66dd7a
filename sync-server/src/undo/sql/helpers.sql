CREATE FUNCTION pg_temp.operator_name(oid) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = $1
$$;

CREATE FUNCTION pg_temp.collated(oid) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = $1), '')
$$;

CREATE FUNCTION pg_temp.to_base(oid) RETURNS text LANGUAGE sql STABLE AS $$
    WITH RECURSIVE down (type, depth) AS (
        SELECT $1, 0
        UNION ALL SELECT typbasetype, depth + 1 FROM down JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT CASE WHEN depth = 0 THEN '' ELSE '::' || format_type(type, -1) END FROM down ORDER BY depth DESC LIMIT 1
$$;

-- Both sides of a foreign key compare under the parent's collation.
CREATE FUNCTION pg_temp.key_side(side oid, attnums int2[], parent oid, parent_attnums int2[]) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'relation', side::bigint,
        'label', side::regclass::text,
        'source', (SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END FROM pg_class WHERE oid = side) || side::regclass::text,
        'columns', array_agg(quote_ident(a.attname) ORDER BY place),
        'operands', array_agg(
            quote_ident(a.attname) || pg_temp.to_base(a.atttypid) || CASE WHEN a.attcollation <> 0 THEN pg_temp.collated(p.attcollation) ELSE '' END
            ORDER BY place))
    FROM unnest(attnums, parent_attnums) WITH ORDINALITY pair (own, parents, place)
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (side, own)
    JOIN pg_attribute p ON (p.attrelid, p.attnum) = (parent, parents)
$$;
