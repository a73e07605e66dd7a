-- The functions whose text has NOTIFY or calls one that has, and the triggers and rules that use them.
WITH RECURSIVE routine AS (
    SELECT oid, proname, prorettype,
        lower(CASE WHEN prosqlbody IS NULL THEN prosrc ELSE pg_get_function_sqlbody(oid) END) AS body
    FROM pg_proc WHERE oid >= 16384 AND pronamespace <> 'recant'::regnamespace
), notifying AS (
    SELECT oid, proname, prorettype FROM routine
    WHERE body ~ '\mpg_notify\M|\mnotify\s+["%\w'']|^triggered_change_notification$'
    UNION SELECT caller.oid, caller.proname, caller.prorettype FROM routine caller JOIN notifying called
        ON strpos(translate(caller.body, '" ', ''), lower(called.proname) || '(') > 0
), hook (kind, name, host, on_insert, on_update, on_delete) AS (
    -- Truncated rows are recorded as deleted.
    SELECT 'trigger', tgname, tgrelid, tgtype & 4 > 0, tgtype & 16 > 0, tgtype & (8 | 32) > 0
    FROM pg_trigger WHERE tgfoid IN (SELECT oid FROM notifying) AND tgenabled <> 'D' AND tgparentid = 0
    UNION ALL SELECT 'rule', rulename, ev_class, ev_type = '3', ev_type = '2', ev_type = '4'
    FROM pg_rewrite WHERE CASE WHEN oid >= 16384 AND ev_type <> '1' AND ev_enabled <> 'D'
        THEN pg_get_ruledef(oid) ~ '\m(NOTIFY|pg_notify)\M' END
)
SELECT format('%s %s on %s.%s', kind, name, relnamespace::regnamespace, relname) AS name,
    member::bigint AS relation, on_insert, on_update, on_delete
FROM hook JOIN pg_class ON pg_class.oid = host, recant.family(ARRAY[host]) member
UNION SELECT proname, NULL, false, false, false FROM notifying WHERE prorettype <> 'trigger'::regtype
