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
    EXECUTE (SELECT string_agg(format('DROP TRIGGER IF EXISTS %I ON %s', name, target), ';')
        FROM unnest('{recant_stamp, _recant_row, _recant_insert, _recant_update, _recant_delete}'::name[]) name);
END $$;

-- Whether the publication is there, and holds nothing back.
CREATE FUNCTION recant.is_publishing() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM pg_publication p
        WHERE pubname = 'recant' AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT (pubviaroot OR puballtables)
            AND NOT EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid)
            AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)))
$$;

CREATE FUNCTION recant.publish() RETURNS void LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    IF NOT recant.is_publishing() THEN
        DROP PUBLICATION IF EXISTS recant;
        CREATE PUBLICATION recant;
    END IF;
END $$;

-- A catalog row's xmin changes with any edit, even one that is reverted. Relation 0 stands for the
-- parts of the watch that belong to no table.
CREATE FUNCTION recant.watch_version(relation oid) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT hashtextextended(coalesce(string_agg(version, ',' ORDER BY version COLLATE "C"), ''), 0) FROM (
        SELECT concat_ws(' ', oid, xmin) FROM pg_trigger WHERE tgrelid = relation AND tgname IN ('recant_stamp', '_recant_row')
        UNION ALL SELECT concat_ws(' ', r.oid, r.xmin) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
            WHERE prrelid = relation AND pubname = 'recant'
        UNION ALL SELECT relreplident::text FROM pg_class WHERE oid = relation
        UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_publication WHERE relation = 0 AND pubname = 'recant'
    ) parts (version)
$$;

CREATE FUNCTION recant.describe(relations oid[]) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT coalesce(json_agg(t), '[]') FROM ({table_details} WHERE relation = ANY (relations)) t
$$;

-- These tables, with their partitions and children at any depth.
CREATE FUNCTION recant.family(relations oid[]) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    WITH RECURSIVE family (oid) AS (
        SELECT unnest(relations) UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
    ) SELECT oid FROM family
$$;
