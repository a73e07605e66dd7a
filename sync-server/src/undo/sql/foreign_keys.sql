-- Postgres copies a key for each partition on either side; the original speaks for them all.
SELECT oid::bigint, conname AS label,
    pg_temp.key_side(conrelid, conkey, confrelid, confkey) AS child,
    pg_temp.key_side(confrelid, confkey, confrelid, confkey) AS parent,
    ARRAY(SELECT pg_temp.operator_name(unnest(conpfeqop))) AS operators,
    ARRAY(SELECT pg_temp.operator_name(unnest(conppeqop))) AS parent_operators,
    confmatchtype = 'f' AS match_full,
    -- These two columns are new in 18.
    to_jsonb(c) @> '{"conperiod": true}' AS is_temporal
FROM pg_constraint c
WHERE contype = 'f' AND conparentid = 0 AND NOT to_jsonb(c) @> '{"conenforced": false}'
    AND ARRAY[conrelid, confrelid] && ($1::oid[] || ARRAY(SELECT pg_partition_ancestors(unnest($1::oid[]))::oid))
ORDER BY oid
