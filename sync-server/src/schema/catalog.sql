-- Every object of the user's that can be created or dropped by itself. What Postgres makes along with
-- one (a constraint's index, a table's row type, an extension's members) is folded into it.
--
-- `version` covers an object's definition, by OIDs, so that renaming another object leaves it alone.
-- `fingerprint` also covers its name, owner, grants, comments and columns. Neither sees Recant's setup.
WITH RECURSIVE bodies (class, oid, prefix, body) AS (
    {catalogs}
    UNION ALL SELECT 'pg_user_mapping'::regclass, umid, 'um', to_jsonb(m) - '{srvname,usename}'::text[] FROM pg_user_mappings m
), inherited (class, oid, root) AS (
    SELECT tableoid, oid, conparentid FROM pg_constraint WHERE contype IN ('f', 't') AND conparentid <> 0
    UNION ALL SELECT tableoid, oid, tgparentid FROM pg_trigger WHERE tgparentid <> 0 AND NOT tgisinternal
), within (class, oid, host_class, host, host_column) AS (
    SELECT DISTINCT ON (classid, objid) * FROM (
        SELECT class, oid, class, root, 0 FROM inherited
        UNION ALL
        SELECT classid, objid, refclassid, refobjid, refobjsubid FROM pg_depend
        WHERE objid >= 16384 AND objsubid = 0 AND (deptype = 'e' OR deptype = 'i' AND objid NOT IN (SELECT seqrelid FROM pg_sequence))
    ) found (classid, objid, refclassid, refobjid, refobjsubid)
    ORDER BY classid, objid, refclassid <> 'pg_extension'::regclass, refobjid
), climbed (class, oid, host_class, host, host_column, depth) AS (
    SELECT *, 1 FROM within
    UNION ALL
    SELECT c.class, c.oid, w.host_class, w.host, w.host_column, depth + 1
    FROM climbed c JOIN within w ON (w.class, w.oid) = (c.host_class, c.host) WHERE depth < 50
), folded AS (
    SELECT DISTINCT ON (class, oid) * FROM climbed ORDER BY class, oid, depth DESC
), members AS (
    -- What has been done to an extension's own objects since it was created.
    SELECT host AS oid,
        sum(hashtextextended(ROW(b.oid, acl, description,
            CASE prefix WHEN 'pro' THEN body - '{pronamespace,proowner,prosupport}'::text[] END)::text, 0)) AS version,
        string_agg(regranting, '; ' ORDER BY class, b.oid) AS regranting
    FROM folded JOIN bodies b USING (class, oid)
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (class, b.oid, 0)
    LEFT JOIN pg_init_privs i ON (i.classoid, i.objoid, i.objsubid) = (class, b.oid, 0),
    LATERAL (SELECT nullif(body -> (prefix || 'acl'), 'null') AS acl) own
    LEFT JOIN LATERAL (
        SELECT concat_ws('; ',
            format('REVOKE ALL ON %s FROM PUBLIC%s', target, (SELECT string_agg(DISTINCT ', ' || nullif(grantee, 0)::regrole, '') FROM aclexplode(initprivs))),
            (SELECT string_agg(format('GRANT %s ON %s TO %s %s', privilege, target, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '; ' ORDER BY item_place, place)
             FROM jsonb_array_elements_text(acl) WITH ORDINALITY items (item, item_place),
                aclexplode(ARRAY[item::aclitem]) WITH ORDINALITY grants (_, grantee, privilege, is_grantable, place))) AS regranting
        FROM concat(CASE prefix WHEN 'pro' THEN 'ROUTINE ' WHEN 'typ' THEN 'TYPE ' WHEN 'nsp' THEN 'SCHEMA ' WHEN 'lan' THEN 'LANGUAGE '
            WHEN 'fdw' THEN 'FOREIGN DATA WRAPPER ' WHEN 'srv' THEN 'FOREIGN SERVER ' END, (pg_identify_object(class, b.oid, 0)).identity) target
        WHERE acl IS NOT NULL AND acl IS DISTINCT FROM to_jsonb(initprivs)
    ) changed ON true
    WHERE host_class = 'pg_extension'::regclass GROUP BY host
), objects AS MATERIALIZED (
    SELECT class, oid, body, kind, identity, body ->> (prefix || 'name') AS name, (body ->> (prefix || 'namespace'))::oid AS namespace,
        body ->> 'relkind' IN ('r', 'p') IS TRUE AS is_table,
        body - ARRAY[prefix || 'name', prefix || 'namespace', prefix || 'owner', prefix || 'acl', 'oprcode'] AS definition,
        CASE WHEN kind <> 'index' THEN (body ->> (prefix || 'owner'))::oid END AS owner,
        CASE WHEN jsonb_typeof(body -> (prefix || 'acl')) = 'array'
            THEN ARRAY(SELECT jsonb_array_elements_text(body -> (prefix || 'acl'))::aclitem) END AS acl,
        CASE kind WHEN 'sequence' THEN 's' WHEN 'schema' THEN 'n' WHEN 'server' THEN 'S' WHEN 'foreign-data wrapper' THEN 'F'
            WHEN 'index' THEN NULL ELSE CASE prefix WHEN 'rel' THEN 'r' WHEN 'pro' THEN 'f' WHEN 'typ' THEN 'T' WHEN 'lan' THEN 'l' END
        END::"char" AS acl_kind
    FROM bodies b, pg_identify_object(class, oid, 0) i (kind, schema, _, identity)
    WHERE NOT EXISTS (SELECT FROM within w WHERE (w.class, w.oid) = (b.class, b.oid))
        AND identity !~ '(^| on | for )(pg_(toast|temp|toast_temp)(_\d+)?|recant)(\.|$)| in publication recant$'
        AND identity !~ '^(recant_stamp|_recant_(row|insert|update|delete)) on |^recant_(start|rewrite|drop|ddl)$'
        -- A check that a table only inherits comes and goes with its parent's.
        AND NOT body @> '{"conislocal": false, "conparentid": "0"}'
), parts (class, oid, version) AS (
    SELECT 'pg_class'::regclass::oid, oid, concat_ws(' ', relkind, relpersistence, relam, reltablespace, reloftype, relpartbound,
        CASE WHEN relkind NOT IN ('r', 'p') THEN reloptions END) FROM pg_class WHERE oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace
    UNION ALL SELECT 'pg_class'::regclass, attrelid, concat_ws(' ', attnum, CASE WHEN relkind NOT IN ('i', 'I') THEN attname END,
        atttypid, atttypmod, attcollation, attnotnull, attstattarget, attstorage, attcompression, attoptions, attfdwoptions)
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attrelid >= 16384 AND attnum > 0 AND relkind NOT IN ('r', 'p', 't') AND relnamespace <> 'pg_toast'::regnamespace
    UNION ALL SELECT 'pg_class'::regclass, indexrelid, (to_jsonb(i) - '{indcheckxmin,indisvalid,indisready,indislive}'::text[])::text
        FROM pg_index i JOIN pg_class c ON c.oid = indrelid WHERE indrelid >= 16384 AND relkind <> 't'
    UNION ALL SELECT 'pg_class'::regclass, inhrelid, i::text FROM pg_inherits i JOIN pg_class c ON c.oid = inhrelid WHERE relkind IN ('r', 'p', 'f')
    UNION ALL SELECT 'pg_class'::regclass, partrelid, concat_ws(' ', partstrat, partattrs, partclass, partcollation, partexprs) FROM pg_partitioned_table
    UNION ALL SELECT 'pg_class'::regclass, ftrelid, f::text FROM pg_foreign_table f
    UNION ALL SELECT 'pg_class'::regclass, seqrelid, concat_ws(' ', s, refobjid, refobjsubid,
        (SELECT attidentity FROM pg_attribute WHERE (attrelid, attnum) = (refobjid, refobjsubid))) FROM pg_sequence s
        LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid AND refobjsubid > 0
    UNION ALL SELECT 'pg_class'::regclass, ev_class, md5(ev_action) FROM pg_rewrite WHERE rulename = '_RETURN' AND oid >= 16384
    UNION ALL SELECT 'pg_constraint'::regclass, tgconstraint, concat_ws(' ', oid, tgenabled) FROM pg_trigger WHERE tgisinternal AND tgenabled <> 'O'
    UNION ALL SELECT 'pg_constraint'::regclass, tgconstraint, (to_jsonb(t) - 'tgname')::text FROM pg_trigger t WHERE NOT tgisinternal AND tgconstraint <> 0
    UNION ALL SELECT 'pg_trigger'::regclass, t.oid, concat_ws(' ', t.oid, t.tgenabled) FROM pg_trigger t JOIN pg_trigger parent ON parent.oid = t.tgparentid
        WHERE NOT t.tgisinternal AND t.tgenabled <> parent.tgenabled
    UNION ALL SELECT 'pg_extension'::regclass, oid, version::text FROM members
    UNION ALL SELECT refclassid, refobjid, d::text FROM pg_depend d WHERE deptype = 'x'
    UNION ALL SELECT 'pg_opfamily'::regclass, amopfamily, oid::text FROM pg_amop WHERE oid >= 16384
    UNION ALL SELECT 'pg_opfamily'::regclass, amprocfamily, oid::text FROM pg_amproc WHERE oid >= 16384
    UNION ALL SELECT 'pg_type'::regclass, rngtypid, typname::text FROM pg_range JOIN pg_type t ON t.oid = rngmultitypid
    UNION ALL SELECT 'pg_type'::regclass, enumtypid, concat_ws(' ', oid, enumlabel) FROM pg_enum
    UNION ALL SELECT 'pg_proc'::regclass, aggfnoid::oid, (to_jsonb(a) - 'aggfnoid')::text FROM pg_aggregate a WHERE aggfnoid::oid >= 16384
    UNION ALL SELECT 'pg_ts_config'::regclass, mapcfg, m::text FROM pg_ts_config_map m WHERE mapcfg >= 16384
    UNION ALL SELECT classoid, objoid, l::text FROM pg_seclabel l
    UNION ALL SELECT class, oid, definition::text FROM objects WHERE class <> 'pg_class'::regclass
), versions AS (
    SELECT coalesce(host_class, p.class) AS class, coalesce(host, p.oid) AS oid, sum(hashtextextended(version, 0)) AS version
    FROM parts p LEFT JOIN folded f USING (class, oid)
    WHERE host_class IS DISTINCT FROM 'pg_extension'::regclass
    GROUP BY 1, 2
), links AS (
    SELECT class, oid, json_agg(json_build_object(
        'to', json_build_object('class', to_class::bigint, 'oid', to_oid::bigint),
        'from_column', from_column, 'to_column', to_column, 'is_part', is_part) ORDER BY to_class, to_oid, from_column, to_column) AS links
    FROM (
        SELECT DISTINCT coalesce(a.host_class, classid) AS class, coalesce(a.host, objid) AS oid,
            coalesce(b.host_class, refclassid) AS to_class, coalesce(b.host, refobjid) AS to_oid,
            coalesce(a.host_column, objsubid) AS from_column, CASE WHEN b.host IS NULL THEN refobjsubid ELSE 0 END AS to_column,
            deptype <> 'n' OR (objid, refobjid) IN (SELECT inhrelid, inhparent FROM pg_inherits) AS is_part
        FROM pg_depend
        LEFT JOIN folded a ON (a.class, a.oid) = (classid, objid)
        LEFT JOIN folded b ON (b.class, b.oid) = (refclassid, refobjid)
        WHERE objid >= 16384 AND (refobjid >= 16384 OR refclassid = 'pg_namespace'::regclass) AND (a.host IS NULL OR deptype = 'n' OR a.depth = 1
            AND (classid, objid) NOT IN (SELECT class, oid FROM inherited))
    ) found WHERE (class, oid) <> (to_class, to_oid) GROUP BY class, oid
), aliases AS (
    SELECT host_class AS class, host AS oid, json_agg(json_build_object('class', class::bigint, 'oid', oid::bigint) ORDER BY class, oid) AS aliases
    FROM folded WHERE host_class <> 'pg_extension'::regclass OR class = 'pg_class'::regclass GROUP BY 1, 2
), worded AS (
    SELECT o.*, CASE kind
            WHEN 'table constraint' THEN 'CONSTRAINT' WHEN 'domain constraint' THEN 'CONSTRAINT' WHEN 'statistics object' THEN 'STATISTICS'
            WHEN 'foreign-data wrapper' THEN 'FOREIGN DATA WRAPPER'
            ELSE CASE WHEN body ->> 'typtype' = 'd' THEN 'DOMAIN' ELSE upper(kind) END END AS keyword,
        CASE WHEN body ? 'conrelid' THEN CASE WHEN kind = 'domain constraint' THEN 'DOMAIN ' || (body ->> 'contypid')::oid::regtype
            ELSE 'TABLE ' || (body ->> 'conrelid')::oid::regclass END END AS host,
        (SELECT format('TABLE %s %s ALTER COLUMN %I', CASE WHEN kind <> 'sequence' THEN 'ONLY' END, refobjid::regclass,
            (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (refobjid, refobjsubid)))
         FROM pg_depend
         WHERE (classid, objid) = (o.class, o.oid) AND deptype = CASE kind WHEN 'sequence' THEN 'i' ELSE 'a' END
            AND kind IN ('sequence', 'default value') LIMIT 1) AS host_column
    FROM objects o
), trimmings (class, oid, part, target, grant_target, acl, is_stock, comment) AS (
    SELECT class, oid, 0, CASE WHEN host IS NULL THEN keyword || ' ' || identity
            ELSE format('CONSTRAINT %I ON %s', name, regexp_replace(host, '^TABLE ', '')) END,
        'ON ' || CASE WHEN acl_kind = 'r' THEN 'TABLE ' || identity WHEN acl_kind = 'f' THEN 'ROUTINE ' || oid::regprocedure
            WHEN acl_kind = 'S' THEN 'FOREIGN SERVER ' || identity WHEN acl_kind IS NOT NULL THEN keyword || ' ' || identity END,
        coalesce(acl, acldefault(acl_kind, owner)), acl IS NULL, description
    FROM worded LEFT JOIN pg_description ON (classoid, objoid, objsubid) = (class, oid, 0)
    UNION ALL
    SELECT coalesce(host_class, 'pg_class'::regclass), coalesce(host, attrelid), attnum, format('COLUMN %s.%I', attrelid::regclass, attname),
        format('(%I) ON TABLE %s', attname, attrelid::regclass), attacl, attacl IS NULL, description
    FROM pg_attribute
    LEFT JOIN folded f ON (f.class, f.oid) = ('pg_class'::regclass, attrelid)
    LEFT JOIN pg_description ON (classoid, objoid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
    WHERE attrelid >= 16384 AND attnum > 0 AND NOT attisdropped AND (attacl IS NOT NULL OR description IS NOT NULL)
        AND host_class IS DISTINCT FROM 'pg_extension'::regclass
    UNION ALL
    SELECT host_class, host, -1, 'INDEX ' || objoid::regclass, NULL, NULL, true, description
    FROM pg_description JOIN folded f ON (f.class, f.oid) = (classoid, objoid)
    WHERE classoid = 'pg_class'::regclass AND host_class = 'pg_constraint'::regclass
), trimmed AS (
    SELECT class, oid, sum(hashtextextended(ROW(part, acl, comment)::text, 0)) AS version,
        json_agg(json_build_object('part', part, 'target', target, 'grant_target', grant_target, 'comment', comment, 'is_stock', is_stock, 'grants', ARRAY(
            SELECT json_build_object('grantor', grantor::regrole, 'privilege', privilege_type, 'is_grantable', is_grantable,
                'grantee', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM aclexplode(nullif(acl, '{}')))) ORDER BY part) AS trimmings
    FROM trimmings GROUP BY class, oid
), columns AS (
    SELECT attrelid AS oid, sum(hashtextextended(ROW(attnum, attname, atttypid, atttypmod, not_null, version, clauses)::text, 0)) AS version,
        json_agg(json_build_object(
            'column', json_build_object('attnum', attnum, 'name', attname, 'type_oid', atttypid::bigint, 'type_modifier', atttypmod),
            'type_name', format_type(atttypid, atttypmod), 'bare_type', format_type(atttypid, -1),
            'version', version, 'clauses', clauses,
            'not_null', not_null, 'is_required', attnotnull OR typnotnull, 'is_inherited', attinhcount > 0, 'is_generated', attgenerated <> '',
            'default', CASE WHEN attidentity <> '' THEN format('nextval(%L)', pg_get_serial_sequence(attrelid::regclass::text, attname))
                ELSE coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) END,
            'default_varies', attidentity <> '' OR coalesce(adbin, typdefaultbin) ~ 'funcformat [03]|SQLVALUEFUNCTION' IS TRUE
        ) ORDER BY attnum) AS columns
    FROM pg_attribute JOIN objects o ON o.oid = attrelid AND is_table JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
    LATERAL (SELECT
        -- From 18, NOT NULL is a constraint like any other.
        attnotnull AND current_setting('server_version_num')::int < 180000 AS not_null,
        hashtextextended(ROW(attcollation, attgenerated, CASE WHEN attgenerated <> '' THEN adbin::text END, attinhcount, attislocal, attoptions)::text, 0) AS version,
        ARRAY['SET STATISTICS ' || coalesce(attstattarget, -1),
            'SET STORAGE ' || CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN' WHEN 'e' THEN 'EXTERNAL' ELSE 'EXTENDED' END,
            'SET COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' ELSE 'DEFAULT' END] AS clauses) facts
    WHERE attnum > 0 AND NOT attisdropped GROUP BY attrelid
), tables AS (
    SELECT c.oid, ARRAY[
            CASE WHEN relrowsecurity THEN 'ENABLE' ELSE 'DISABLE' END || ' ROW LEVEL SECURITY',
            CASE WHEN relforcerowsecurity THEN '' ELSE 'NO ' END || 'FORCE ROW LEVEL SECURITY'
        ] || ARRAY(SELECT format('SET (%s = %L)', option_name, option_value) FROM pg_options_to_table(settings)) AS clauses,
        ARRAY(SELECT option_name FROM pg_options_to_table(settings)) AS options,
        -- As the user had it, before Recant made it FULL.
        CASE WHEN relreplident = 'd' OR relreplident = 'f' AND tgnargs > 0 THEN 'DEFAULT'
            WHEN relreplident = 'f' THEN 'FULL' WHEN relreplident = 'n' THEN 'NOTHING' END AS replica_identity,
        relkind = 'p' AS is_partitioned, relispartition OR relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)) AS has_family
    FROM pg_class c LEFT JOIN pg_trigger ON tgrelid = c.oid AND tgname = 'recant_stamp',
    array_cat(c.reloptions, ARRAY(SELECT 'toast.' || unnest(toast.reloptions) FROM pg_class toast WHERE toast.oid = c.reltoastrelid)) settings
    WHERE relkind IN ('r', 'p') AND c.oid >= 16384
), default_grants AS (
    SELECT d.oid, string_agg(DISTINCT format('%s REVOKE ALL ON %s FROM %s', prefix, what, grantee), '; ') FILTER (WHERE NOT is_stock) AS revoke_own,
        string_agg(DISTINCT format('%s REVOKE ALL ON %s FROM %s', prefix, what, grantee), '; ') FILTER (WHERE is_stock) AS revoke_stock,
        string_agg(granting, '; ' ORDER BY place) FILTER (WHERE NOT is_stock) AS grant_own,
        string_agg(granting, '; ' ORDER BY place) FILTER (WHERE is_stock) AS grant_stock
    FROM pg_default_acl d, LATERAL (
        SELECT false, * FROM aclexplode(nullif(defaclacl, '{}')) WITH ORDINALITY
        UNION ALL SELECT true, * FROM aclexplode(acldefault(translate(defaclobjtype::text, 'S', 's')::"char", defaclrole)) WITH ORDINALITY WHERE defaclnamespace = 0
    ) item (is_stock, _, role, privilege, is_grantable, place), LATERAL (SELECT
        format('ALTER DEFAULT PRIVILEGES FOR ROLE %s %s', defaclrole::regrole, 'IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace) AS prefix,
        CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS'
            ELSE 'LARGE OBJECTS' END AS what,
        CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END AS grantee) words,
    format('%s GRANT %s ON %s TO %s %s', prefix, privilege, what, grantee, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END) granting
    GROUP BY d.oid
)
SELECT json_build_object('class', o.class::bigint, 'oid', o.oid::bigint) AS id, kind, keyword, identity, name, namespace::bigint, host,
    owner::regrole::text AS owner, hashtextextended(concat_ws(' ', v.version, o.acl::text || g.oid), 0) AS version,
    hashtextextended(ROW(o.class, o.oid, name, namespace, owner, v.version, o.acl::text || g.oid, r.version, c.version, t.clauses, t.replica_identity)::text, 0) AS fingerprint,
    coalesce(links, '[]') AS links, coalesce(aliases, '[]') AS aliases, trimmings,
    CASE
        WHEN kind = 'schema' THEN 'CREATE SCHEMA ' || identity
        WHEN kind = 'extension' THEN concat_ws('; ', format('CREATE EXTENSION %s SCHEMA %s VERSION %L', identity, namespace::regnamespace, body ->> 'extversion'),
            (SELECT regranting FROM members m WHERE m.oid = o.oid))
        WHEN kind = 'default value' THEN format('ALTER %s SET DEFAULT %s', host_column, (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef d WHERE d.oid = o.oid))
        WHEN body ->> 'contype' IN ('c', 'n') THEN format('ALTER %s ADD CONSTRAINT %I %s', host, name, pg_get_constraintdef(o.oid))
        WHEN kind = 'default acl' THEN concat_ws('; ', revoke_stock, grant_own)
    END AS "create",
    CASE
        WHEN host IS NOT NULL THEN format('ALTER %s DROP CONSTRAINT %I', host, name)
        WHEN host_column IS NOT NULL THEN format('ALTER %s DROP %s', host_column, CASE kind WHEN 'sequence' THEN 'IDENTITY' ELSE 'DEFAULT' END)
        WHEN kind = 'default acl' THEN concat_ws('; ', revoke_own, grant_stock)
        WHEN kind = 'user mapping' THEN 'DROP USER MAPPING FOR ' || regexp_replace(identity, ' on server ', ' SERVER ')
        WHEN kind = 'publication relation' THEN format('ALTER PUBLICATION %I DROP TABLE ONLY %s',
            (SELECT pubname FROM pg_publication p WHERE p.oid = (body ->> 'prpubid')::oid), (body ->> 'prrelid')::oid::regclass)
        WHEN kind = 'publication namespace' THEN format('ALTER PUBLICATION %I DROP TABLES IN SCHEMA %s',
            (SELECT pubname FROM pg_publication p WHERE p.oid = (body ->> 'pnpubid')::oid), (body ->> 'pnnspid')::oid::regnamespace)
        ELSE format('DROP %s %s', keyword, identity)
    END AS "drop",
    CASE
        WHEN is_table THEN json_build_object('table', to_jsonb(t) - 'oid' || jsonb_build_object('columns', coalesce(columns, '[]')))
        WHEN kind = 'sequence' THEN json_build_object('sequence', (
            SELECT json_build_object('ascends', seqincrement > 0, 'is_identity', host_column IS NOT NULL,
                'starts_over', seqcycle OR body ->> 'relpersistence' = 'u') FROM pg_sequence WHERE seqrelid = o.oid))
        WHEN kind = 'index' THEN json_build_object('index', (
            SELECT json_build_object('is_valid', indisvalid OR body ->> 'relkind' = 'I') FROM pg_index WHERE indexrelid = o.oid))
        WHEN kind IN ('function', 'procedure') THEN json_build_object('routine', json_build_object('arguments', pg_get_function_arguments(o.oid)))
        WHEN kind = 'materialized view' THEN json_build_object('materialized_view', json_build_object('is_populated', body -> 'relispopulated'))
        WHEN body ->> 'typtype' = 'e' THEN json_build_object('enum', json_build_object(
            'labels', ARRAY(SELECT concat_ws(' ', e.oid, enumlabel) FROM pg_enum e WHERE enumtypid = o.oid ORDER BY e.oid)))
        WHEN body ->> 'typtype' = 'c' THEN '"composite"'
        WHEN body ->> 'contype' = 'n' THEN '"not_null"'
        WHEN kind = 'default acl' THEN '"default_privileges"'
        WHEN kind IN ('schema', 'extension') THEN to_json(kind)
        ELSE '"other"'
    END AS detail
FROM worded o
LEFT JOIN versions v USING (class, oid)
LEFT JOIN links USING (class, oid)
LEFT JOIN aliases USING (class, oid)
LEFT JOIN trimmed r USING (class, oid)
LEFT JOIN columns c ON is_table AND c.oid = o.oid
LEFT JOIN tables t ON is_table AND t.oid = o.oid
LEFT JOIN default_grants g ON kind = 'default acl' AND g.oid = o.oid
