-- The server replaces this with the organisation's limit.
CREATE FUNCTION recant.max_wal() RETURNS bigint LANGUAGE sql RETURN NULL::bigint;

-- A server that has gone cannot drop its slot, so the application's writes do, once nothing reads it
-- and it holds too much. Each connection looks once for every 16 MiB of log.
CREATE FUNCTION recant.limit_wal() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stretch text := div(pg_current_wal_lsn() - '0/0'::pg_lsn, 16777216);
BEGIN
    IF stretch = current_setting('recant.wal_checked', true) THEN
        RETURN;
    END IF;
    PERFORM set_config('recant.wal_checked', stretch, false);
    BEGIN
        PERFORM pg_drop_replication_slot(slot_name) FROM pg_replication_slots
        WHERE slot_name ~ '^recant_[0-9a-f]{16}$' AND database = current_database() AND NOT active
            AND pg_current_wal_lsn() - restart_lsn > recant.max_wal();
    EXCEPTION WHEN OTHERS THEN
        NULL; -- Another connection was quicker. The write must go through in any case.
    END;
END $$;
