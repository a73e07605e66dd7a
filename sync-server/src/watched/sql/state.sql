-- What the triggers know of the open sessions. With no table to keep it in, it lives in functions,
-- which commit and roll back like rows do.
--   round    the transaction of the newest opening fence
--   slot     tells this database from a restored copy of it
--   blind    there are no event triggers
--   writers  the terms on which rows are saved, by hashed tag, and for everyone else as 'other'
CREATE FUNCTION recant.state() RETURNS jsonb LANGUAGE sql AS $$ SELECT '{}'::jsonb $$;

CREATE FUNCTION recant.writer(tag text) RETURNS text LANGUAGE sql AS $$
    SELECT left(encode(sha256(convert_to(tag, 'UTF8')), 'hex'), 12)
$$;

-- Each saving leaves an empty function behind, whose name is the receipt.
CREATE FUNCTION recant.receipts()
RETURNS TABLE (name name, round bigint, relation oid, writer text, bytes bigint) LANGUAGE sql STABLE AS $$
    SELECT proname, parts[2]::bigint, parts[3]::oid, parts[4], parts[5]::bigint
    FROM pg_proc, string_to_array(proname, '_') parts
    WHERE proname LIKE 'saved\_%' AND pronamespace = 'recant'::regnamespace
$$;

CREATE FUNCTION recant.has_slot() RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM pg_replication_slots
        WHERE slot_name = recant.state() ->> 'slot' AND database = current_database() AND wal_status <> 'lost')
$$;

-- The terms for this connection. No row between sessions.
CREATE FUNCTION recant.terms(
    OUT round bigint, OUT writer text, OUT since bigint, OUT budget bigint, OUT is_bound boolean, OUT refusal text
) RETURNS SETOF record LANGUAGE sql AS $$
    SELECT (state -> 'round')::bigint, writer, (own -> 'since')::bigint, (own -> 'budget')::bigint,
        NOT (own -> 'unprotected')::boolean, own ->> 'refusal'
    FROM recant.state() state, recant.writer(recant.tag()) hashed,
        coalesce(CASE WHEN state -> 'writers' ? hashed THEN hashed END, 'other') writer,
        jsonb_extract_path(state, 'writers', writer) own
    WHERE own IS NOT NULL AND (writer <> 'other' OR recant.has_slot())
$$;

-- Whether this is an agent that may destroy only what has been saved.
CREATE FUNCTION recant.is_bound() RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM recant.terms() WHERE is_bound)
$$;

-- Runs DDL of Recant's own, unseen by its event triggers.
CREATE FUNCTION recant.quietly(statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was text := coalesce(current_setting('recant.busy', true), '');
BEGIN
    PERFORM set_config('recant.busy', 'on', true);
    EXECUTE statement;
    PERFORM set_config('recant.busy', was, true);
END $$;

-- A table that was emptied has no saved copy to show for it, so its receipt names no table.
CREATE FUNCTION recant.give_receipt(relation oid, bytes bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    receipt text := (
        SELECT format('recant.%I()', concat_ws('_', 'saved', round, relation, writer, bytes, left(gen_random_uuid()::text, 8)))
        FROM recant.terms());
BEGIN
    PERFORM recant.quietly(format('CREATE FUNCTION %s RETURNS void LANGUAGE sql AS %L', receipt, ''));
    -- Made during an extension's script, it would belong to the extension and could not be dropped.
    PERFORM recant.quietly(format('ALTER EXTENSION %I DROP FUNCTION %s', extname, receipt))
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_proc'::regclass AND objid = receipt::regprocedure AND deptype = 'e';
END $$;

CREATE FUNCTION recant.is_saved(wanted oid) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM recant.receipts() WHERE relation = wanted AND round = (recant.state() -> 'round')::bigint)
$$;

CREATE FUNCTION recant.set_state(state jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    oldest bigint := (SELECT min((value -> 'since')::bigint) FROM jsonb_each(state -> 'writers'));
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION recant.state() RETURNS jsonb LANGUAGE sql AS %L', format('SELECT %L::jsonb', state));
    PERFORM recant.quietly(format('DROP FUNCTION recant.%I', name)) FROM recant.receipts() WHERE (round < oldest) IS NOT FALSE;
    PERFORM recant.quietly(format('DROP FUNCTION recant.%I', name)) FROM recant.measured() WHERE (state -> 'writers' ? writer) IS NOT TRUE;
END $$;

-- Starts a round, in the transaction of an opening fence: what was saved before belongs to older sessions.
CREATE FUNCTION recant.start_round(slot text, tag text, terms jsonb, live_tags text[]) RETURNS void LANGUAGE sql AS $$
    SELECT recant.set_state(jsonb_build_object(
        'round', round, 'slot', slot,
        'blind', NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'recant_ddl'),
        'writers', (
            SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(recant.state() -> 'writers')
            WHERE key IN (SELECT recant.writer(unnest(live_tags)))
        ) || jsonb_build_object(
            recant.writer(tag), terms || jsonb_build_object('since', round),
            'other', jsonb_build_object('since', round, 'budget', terms -> 'budget', 'unprotected', true))))
    FROM CAST(pg_current_xact_id()::text AS bigint) round
$$;

-- Whether this transaction wrote the catalog row with this xmin.
CREATE FUNCTION recant.is_own(writer xid) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF age(writer) > 0 THEN
        RETURN false;
    END IF;
    BEGIN
        RETURN pg_xact_status((
            pg_current_xact_id()::text::bigint + age(xid(pg_current_xact_id())) - age(writer))::text::xid8) = 'in progress';
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN false; -- So old that its id has come round again.
    END;
END $$;
