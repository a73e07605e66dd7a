-- A version for each of the user's objects, and one, named '', for Recant's own setup. A catalog
-- row's xmin changes with any edit, even one that is reverted. Contents stand in for it where
-- vacuum, Recant or an undo also rewrite the row.
WITH parts (class, object, version) AS (
    SELECT 'pg_class'::regclass, oid, concat_ws(' ', relname, relnamespace, relowner, relacl, relpersistence,
        relrowsecurity, relforcerowsecurity, relreplident, relispartition, reloptions) FROM pg_class
    UNION ALL SELECT 'pg_class', attrelid, concat_ws(' ', attnum, attname, atttypid, atttypmod, attnotnull, attisdropped,
        attidentity, attgenerated, attcollation, attacl) FROM pg_attribute WHERE attnum > 0
    UNION ALL SELECT 'pg_class', adrelid, xmin::text FROM pg_attrdef
    UNION ALL SELECT 'pg_class', inhrelid, xmin::text FROM pg_inherits
    UNION ALL SELECT 'pg_class', polrelid, xmin::text FROM pg_policy
    UNION ALL SELECT 'pg_class', seqrelid, xmin::text FROM pg_sequence
    UNION ALL SELECT 'pg_class', ev_class, concat_ws(' ', oid, rulename, ev_enabled, hashtext(ev_action::text)) FROM pg_rewrite
        WHERE oid >= 16384
    UNION ALL SELECT 'pg_class', tgrelid, concat_ws(' ', oid, tgname, tgfoid, tgtype, tgenabled, tgargs) FROM pg_trigger
    UNION ALL SELECT 'pg_constraint', oid, xmin::text FROM pg_constraint
    UNION ALL SELECT 'pg_proc', oid, xmin::text FROM pg_proc WHERE oid IS DISTINCT FROM to_regproc('recant.max_wal')
    UNION ALL SELECT 'pg_type', oid, xmin::text FROM pg_type WHERE typtype IN ('d', 'e', 'r')
    UNION ALL SELECT 'pg_type', enumtypid, xmin::text FROM pg_enum
    UNION ALL SELECT 'pg_namespace', oid, xmin::text FROM pg_namespace
    UNION ALL SELECT 'pg_extension', oid, xmin::text FROM pg_extension
    UNION ALL SELECT classoid, objoid, xmin::text FROM pg_description WHERE objoid >= 16384
), objects AS (
    SELECT class, object, hashtextextended(string_agg(version, ',' ORDER BY version COLLATE "C"), 0) AS version
    FROM parts
    WHERE object >= 16384 OR class = 'pg_namespace'::regclass
    GROUP BY class, object
), setup (version) AS (
    SELECT concat_ws(' ', oid, xmin) FROM pg_publication WHERE pubname = 'recant'
    UNION ALL SELECT concat_ws(' ', r.oid, r.xmin)
        FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE pubname = 'recant'
    UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_trigger WHERE tgname IN ('recant_stamp', '_recant_row')
    UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_event_trigger WHERE evtname IN ('recant_ddl', 'recant_drop')
    -- Refreshing the key gives it a new file.
    UNION ALL SELECT relfilenode::text FROM pg_class WHERE oid = to_regclass('recant.secret')
)
SELECT type || ' ' || identity AS name, version
FROM objects, pg_identify_object(class, object, 0)
WHERE identity !~ '\mpg_(toast|temp|toast_temp)(_\d+)?(\.|$)'
UNION ALL
SELECT '', hashtextextended(coalesce(string_agg(version, ',' ORDER BY version COLLATE "C"), ''), 0) FROM setup
