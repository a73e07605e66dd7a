DO $$
DECLARE
    grantee text;
BEGIN
    -- Default privileges may have handed out the key.
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT acl.grantee::regrole::text
        FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE acl.grantee NOT IN (0, (SELECT nspowner FROM pg_namespace WHERE nspname = 'recant'))
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA recant FROM %1$s; REVOKE ALL ON recant.secret, recant.tally FROM %1$s; '
            'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA recant FROM %1$s', grantee);
    END LOOP;
    -- Or their pg_dump would fail.
    GRANT USAGE ON SCHEMA recant TO PUBLIC;
    GRANT SELECT ON recant.tally TO PUBLIC;

    BEGIN
        CREATE EVENT TRIGGER recant_start ON ddl_command_start EXECUTE FUNCTION recant.on_start();
        CREATE EVENT TRIGGER recant_rewrite ON table_rewrite EXECUTE FUNCTION recant.on_rewrite();
        CREATE EVENT TRIGGER recant_drop ON sql_drop EXECUTE FUNCTION recant.on_drop();
        CREATE EVENT TRIGGER recant_ddl ON ddl_command_end EXECUTE FUNCTION recant.on_end();
        ALTER EVENT TRIGGER recant_start ENABLE ALWAYS;
        ALTER EVENT TRIGGER recant_rewrite ENABLE ALWAYS;
        ALTER EVENT TRIGGER recant_drop ENABLE ALWAYS;
        ALTER EVENT TRIGGER recant_ddl ENABLE ALWAYS;
    EXCEPTION WHEN insufficient_privilege THEN
        NULL; -- The gateway then stands in for them, for the DDL that passes through it.
    END;
END $$;
