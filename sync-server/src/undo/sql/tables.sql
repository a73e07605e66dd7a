SELECT info.*, t.oid::regclass::text AS target,
    ARRAY(
        SELECT json_build_object(
            'attnum', attnum, 'name', quote_ident(attname), 'type_name', format_type(atttypid, atttypmod),
            'to_base', pg_temp.to_base(atttypid), 'always_identity', attidentity = 'a',
            'generated_as', CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END)
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    ) AS attributes,
    ARRAY(
        SELECT json_build_object(
            'oid', indexrelid::bigint, 'label', (SELECT relname FROM pg_class WHERE oid = indexrelid),
            'predicate', pg_get_expr(indpred, indrelid), 'deferrable', NOT indimmediate,
            'is_exclusion', indisexclusion, 'nulls_collide', indnullsnotdistinct,
            'parts', ARRAY(
                SELECT json_build_object(
                    'attnum', indkey[part],
                    'expression', '(' || pg_get_indexdef(indexrelid, part + 1, false) || ')'
                        || coalesce(pg_temp.to_base(atttypid), '') || pg_temp.collated(indcollation[part]),
                    -- Strategy 3 is a B-tree's equality.
                    'operator', pg_temp.operator_name(coalesce(conexclop[part + 1], (
                        SELECT amopopr FROM pg_opclass o JOIN pg_amop ON amopfamily = opcfamily
                        WHERE o.oid = indclass[part] AND amopstrategy = 3 AND amoplefttype = opcintype AND amoprighttype = opcintype))))
                FROM generate_series(0, indnkeyatts - 1) part
                LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[part])
                ORDER BY part))
        FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND conrelid = indrelid AND conexclop IS NOT NULL
        WHERE indrelid = t.oid AND (indisunique OR indisexclusion) AND indisready
        ORDER BY indisprimary DESC, indexrelid
    ) AS indexes,
    ARRAY(
        SELECT json_build_object(
            'oid', oid::bigint, 'disable', format('DISABLE %s %I', kind, name),
            'enable', format('ENABLE %s %s %I', CASE mode WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END, kind, name))
        FROM (
            SELECT oid, 'TRIGGER', tgname, tgenabled FROM pg_trigger
            WHERE tgrelid = t.oid AND tgname !~ '^(recant_stamp|_recant_(row|insert|update|delete))$'
            UNION ALL SELECT oid, 'RULE', rulename, ev_enabled FROM pg_rewrite WHERE ev_class = t.oid
        ) hooks (oid, kind, name, mode)
        WHERE mode IN ('A', 'R')
    ) AS insistent,
    ARRAY(SELECT relid::bigint FROM pg_partition_ancestors(t.oid)) AS partition_of
FROM ({tables}) info JOIN pg_class t ON t.oid = info.relation::oid
WHERE t.oid = ANY ($1)
