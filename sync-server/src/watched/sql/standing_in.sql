-- Without event triggers, the gateway calls these from a connection of its own, before and after it
-- lets an agent's DDL through. It cannot see the command run, so it errs on the side of saving.

CREATE FUNCTION recant.before_unseen(statements text, is_opaque boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    owned oid[] := ARRAY(SELECT relation FROM recant.tables() WHERE coverage IN ('stream', 'trigger'));
    at_risk oid[] := ARRAY(SELECT recant.at_risk(statements, (SELECT string_agg(nspname, ' ') FROM pg_namespace)));
    retyped text := (SELECT string_agg(piece[1], ' ')
        FROM regexp_matches(statements, '\malter\s+(?!table\M)([^;,]+?)\s+(?:set\s+data\s+)?type\M', 'gi') piece);
    target oid;
BEGIN
    PERFORM recant.guard_own_schema(statements);
    IF NOT is_opaque OR statements ~* '\m(create|alter|drop)\M' THEN
        PERFORM recant.require_schema_saved();
    END IF;
    IF is_opaque AND statements ~* '\m(drop|alter)\M' THEN
        at_risk := at_risk || owned;
    END IF;
    PERFORM recant.sign(recant.tag(), 0, 'DDL');
    PERFORM set_config('recant.unsaved', recant.save_all(at_risk)::text, true);
    PERFORM recant.require_saved(oid, oid::regclass::text) FROM pg_class WHERE oid = ANY (at_risk) AND relkind = 'r';

    -- A table cannot be read once the agent has locked it, so the small ones are all saved at once.
    PERFORM recant.save_all(ARRAY(
        SELECT oid FROM (
            SELECT oid, sum(relpages) OVER (ORDER BY relpages, oid) * current_setting('block_size')::bigint AS bytes
            FROM pg_class WHERE oid = ANY (owned)) running, recant.terms()
        WHERE bytes <= least(256 << 20, budget / 4) AND statements ~* '\m(alter|drop|lock|call|do)\M'));

    FOR target IN SELECT oid FROM pg_class WHERE oid = ANY (at_risk) AND relkind = 'r' AND retyped IS NOT NULL LOOP
        CONTINUE WHEN NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND recant.words(attname) <@ recant.words(retyped));
        PERFORM recant.note_retyping(target, 'using', ARRAY(
            SELECT attnum FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND recant.words(attname) <@ recant.words(retyped)));
        PERFORM recant.report(json_build_array(json_build_object(
            'verb', 'changed', 'class', 'pg_class'::regclass::bigint, 'oid', target::bigint, 'kind', 'table', 'name', target::regclass, 'is_listed', false
        )), '{}', true, false);
    END LOOP;
END $$;

CREATE FUNCTION recant.after_unseen(before json, after json) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM recant.report_differences(before, after, '{}', false);
    PERFORM recant.give_receipt(oid::oid, 0) FROM (
        SELECT oid FROM json_to_recordset(after) a (oid bigint, kind text) WHERE kind = 'table'
        EXCEPT SELECT oid FROM json_to_recordset(before) b (oid bigint, kind text) WHERE kind = 'table') created;
END $$;
