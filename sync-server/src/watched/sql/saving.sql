-- Saving rows that decoding would not show. They are sent down the change stream, inside the very
-- transaction that destroys them, so they are saved if and only if it commits.

-- Whether this transaction reads from a snapshot that other commits have overtaken.
CREATE FUNCTION recant.is_behind() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    later bigint := pg_snapshot_xmax(pg_current_snapshot())::text;
BEGIN
    IF EXISTS (SELECT FROM pg_snapshot_xip(pg_current_snapshot()) id WHERE pg_xact_status(id) = 'committed') THEN
        RETURN true;
    END IF;
    WHILE pg_xact_status(later::text::xid8) <> 'committed' LOOP
        later := later + 1;
    END LOOP;
    RETURN true;
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN false; -- It has reached the ids that are yet to be given out.
END $$;

-- Gives nothing, or else why it could not. Rows about to be `emptied` out are recorded as deleted.
CREATE FUNCTION recant.save(target regclass, emptied boolean) RETURNS text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off {printing} AS $$
DECLARE
    terms record;
    room bigint;
    size bigint;
    sent bigint := 0;
    pending bigint := 0;
    batch text[] := '{}';
    line text;
    snapshot text;
BEGIN
    SELECT * INTO terms FROM recant.terms();
    IF NOT FOUND OR NOT emptied AND recant.is_saved(target) THEN
        RETURN NULL;
    END IF;
    IF NOT recant.has_slot() THEN
        RETURN 'capture is broken, so try again in a moment';
    END IF;
    size := pg_relation_size(target);
    room := terms.budget - (
        SELECT coalesce(sum(bytes), 0) FROM recant.receipts() WHERE writer = terms.writer AND round >= terms.since);
    IF size > room THEN
        RETURN format('it takes %s, and the session may save only %s more', pg_size_pretty(size), pg_size_pretty(greatest(room, 0)));
    END IF;
    -- Another writer's statement must not time out because of Recant. This reckons on 10 MB a second.
    IF terms.writer = 'other' AND size > 10000 * nullif(extract(epoch FROM current_setting('statement_timeout')::interval) * 1000, 0) THEN
        RETURN 'the statement''s timeout left no time for it';
    END IF;
    IF current_setting('transaction_isolation') NOT LIKE 'read %' AND (
        emptied AND recant.is_behind() OR NOT pg_visible_in_snapshot(terms.round::text::xid8, pg_current_snapshot())
    ) THEN
        RETURN 'the transaction''s snapshot is out of date, so run it at READ COMMITTED';
    END IF;
    IF size > 16 << 20 THEN
        RAISE NOTICE 'Recant is saving % (%) first.', target, pg_size_pretty(size);
    END IF;

    -- A rewrite that commits during the wait would leave the table empty to an earlier snapshot.
    EXECUTE format('LOCK TABLE ONLY %s IN ACCESS SHARE MODE', target);
    FOR line IN EXECUTE format('SELECT pg_current_snapshot()::text UNION ALL SELECT concat(ROW(t.*)) FROM ONLY %s t', target) LOOP
        IF snapshot IS NULL THEN
            snapshot := line;
            PERFORM recant.emit(json_build_object(
                'kind', 'saving', 'table', recant.describe(ARRAY[target]) -> 0, 'emptied', emptied,
                'horizon', recant.horizon(snapshot::pg_snapshot)));
            CONTINUE;
        END IF;
        batch := batch || line;
        pending := pending + octet_length(line);
        CONTINUE WHEN pending < 256 << 10;
        PERFORM recant.emit(json_build_object('kind', 'saved', 'rows', batch));
        IF (sent + pending) >> 28 > sent >> 28 THEN
            RAISE NOTICE 'Recant has saved % of %.', pg_size_pretty(sent + pending), target;
        END IF;
        SELECT sent + pending, 0, '{}' INTO sent, pending, batch;
        IF sent > room THEN
            RAISE 'its rows take more than the % that the session may still save', pg_size_pretty(room);
        END IF;
    END LOOP;
    PERFORM recant.emit(json_build_object('kind', 'saved', 'rows', batch));
    IF NOT emptied OR sent + pending > 0 THEN
        PERFORM recant.give_receipt(CASE WHEN emptied THEN 0 ELSE target::oid END, sent + pending);
    END IF;
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM; -- Rolling back takes the messages with it.
END $$;

-- A snapshot in the 32-bit ids of the change stream.
CREATE FUNCTION recant.horizon(snapshot pg_snapshot) RETURNS json LANGUAGE sql AS $$
    SELECT json_build_object(
        'next', xid(pg_snapshot_xmax(snapshot))::text::bigint,
        'running', ARRAY(SELECT xid(pg_snapshot_xip(snapshot))::text::bigint))
$$;

-- Where that fails, an undo goes by the values in the sequence's columns instead.
CREATE FUNCTION recant.save_positions(relations oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    sequences oid[] := ARRAY(SELECT seqrelid FROM pg_sequence WHERE seqrelid = ANY (relations));
BEGIN
    PERFORM recant.emit(json_build_object('kind', 'positions', 'positions', json_agg(
        json_build_object('sequence', sequence::bigint, 'value', value))))
    FROM unnest(sequences) sequence, pg_sequence_last_value(sequence) value WHERE value IS NOT NULL
    HAVING count(*) > 0;
EXCEPTION WHEN insufficient_privilege OR lock_not_available THEN
    NULL;
END $$;

-- Rows are about to be lost unsaved. That stops an agent, unless the person chose otherwise, and no one else.
CREATE FUNCTION recant.forfeit(relation oid, label text, reason text, emptied boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF recant.is_bound() THEN
        RAISE 'Recant refused this, as it could not first save %: %', label, reason USING
            ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'Nothing was changed. Ask the person to raise --save-budget, or to go on with --unprotected.';
    END IF;
    PERFORM recant.emit(json_build_object(
        'kind', 'unsaved', 'relation', relation::bigint, 'table', label, 'reason', reason, 'emptied', emptied));
END $$;

CREATE FUNCTION recant.before_truncate(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    reason text := recant.save(target, true);
BEGIN
    IF reason IS NOT NULL THEN
        PERFORM recant.forfeit(target, target::text, reason, true);
    END IF;
    -- For RESTART IDENTITY.
    PERFORM recant.save_positions(ARRAY(
        SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = target AND classid = refclassid));
END $$;

-- Gives, by relation, the reason for each table that could not be saved.
CREATE FUNCTION recant.save_all(relations oid[]) RETURNS jsonb LANGUAGE sql AS $$
    SELECT recant.save_positions(relations);
    SELECT jsonb_strip_nulls(coalesce(jsonb_object_agg(oid, recant.save(oid, false)), '{}'))
    FROM (SELECT oid FROM pg_class WHERE oid = ANY (relations) AND relkind IN ('r', 'p') ORDER BY relpages, oid) smallest_first
$$;
