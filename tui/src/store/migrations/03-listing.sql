-- What a session's summary says, so that the list need not work out every one. A change to anything that
-- the summary reads makes it NULL, and it is worked out again before that change commits.
ALTER TABLE sessions ADD needs_attention INTEGER;
CREATE INDEX sessions_by_attention ON sessions (needs_attention);
CREATE INDEX outbox_by_session ON outbox (session);

CREATE TRIGGER sessions_update AFTER UPDATE OF sealed_at, calls ON sessions BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE position = new.position;
END;
-- An undo of an undo bears on the sessions before it.
CREATE TRIGGER undos_insert AFTER INSERT ON undos BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id IN (
        WITH RECURSIVE undone (id) AS (
            SELECT new.session
            UNION SELECT unhex(opened ->> 'undoes') FROM sessions JOIN undone USING (id)
        ) SELECT id FROM undone);
END;
CREATE TRIGGER gaps_insert AFTER INSERT ON gaps BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER members_insert AFTER INSERT ON members BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER members_delete AFTER DELETE ON members BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = old.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER findings_insert AFTER INSERT ON findings BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER findings_delete AFTER DELETE ON findings BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = old.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER lost_calls_insert AFTER INSERT ON lost_calls BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER tool_calls_insert AFTER INSERT ON tool_calls BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER tool_calls_update AFTER UPDATE ON tool_calls BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER decisions_insert AFTER INSERT ON decisions BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER outbox_insert AFTER INSERT ON outbox BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER outbox_update AFTER UPDATE ON outbox BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = new.session AND needs_attention IS NOT NULL;
END;
CREATE TRIGGER outbox_delete AFTER DELETE ON outbox BEGIN
    UPDATE sessions SET needs_attention = NULL WHERE id = old.session AND needs_attention IS NOT NULL;
END;
