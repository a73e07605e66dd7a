-- Every user table, and how its changes can be captured without ever failing a write:
--   stream   REPLICA IDENTITY FULL, and a place in Recant's publication
--   trigger  a row trigger, where FULL or a publication would break writes or undo a user's choice
--   foreign  not at all, though a stamp shows that it was written
--   unowned  not at all
SELECT c.oid AS relation, n.nspname AS schema, c.relname AS name, c.relkind, c.relreplident, c.relowner,
    CASE
        WHEN NOT pg_has_role(c.relowner, 'USAGE') OR NOT has_schema_privilege(n.oid, 'USAGE') THEN 'unowned'
        WHEN c.relkind = 'f' THEN 'foreign'
        WHEN c.relkind = 'p' THEN 'partitioned'
        WHEN c.relpersistence = 'u' OR c.relreplident IN ('i', 'n') THEN 'trigger'
        -- A publication's column list must hold the whole replica identity.
        WHEN EXISTS (
            SELECT FROM pg_publication_rel p
            WHERE p.prattrs IS NOT NULL
                AND (p.prrelid = c.oid OR p.prrelid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))
        ) THEN 'trigger'
        -- From 18, every publication must publish the generated columns in a replica identity.
        WHEN current_setting('server_version_num')::int >= 180000 AND EXISTS (
            SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated <> '' AND NOT a.attisdropped
        ) THEN 'trigger'
        ELSE 'stream'
    END AS coverage
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't'
    AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'recant')
