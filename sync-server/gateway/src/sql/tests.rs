use super::keywords::may_matter;
use super::*;
use crate::effect::Effect;
use crate::hooks::SchemaStatement;

fn read(sql: &str) -> Reading {
    Reading::of(Default::default(), sql.to_owned())
}

fn effects(sql: &str) -> Vec<Effect> {
    read(sql).effects.into_iter().map(|(_, effect)| effect).collect()
}

#[test]
fn ordinary_traffic_is_not_parsed() {
    for sql in ["SELECT created_at FROM t FOR UPDATE SKIP LOCKED", "INSERT INTO todo VALUES ($1)", "COMMIT"] {
        assert!(!may_matter(sql.as_bytes()), "{sql}");
    }
}

#[test]
fn rows_and_temporary_objects_are_of_no_note() {
    let deep = format!("INSERT INTO t SELECT {}1 ON CONFLICT DO NOTHING", "1 + ".repeat(100_000));
    for sql in [
        "INSERT /* drop */ INTO t (comment) VALUES ('DROP DATABASE a; pg_notify(') ON CONFLICT DO NOTHING",
        "TRUNCATE comment",
        "CREATE TEMP TABLE t (a int); CREATE TABLE pg_temp.u AS SELECT 1; SELECT 1 INTO TEMP v",
        "COPY t FROM STDIN; COPY t TO STDOUT; COPY t FROM '/data'",
        "VACUUM ANALYZE t; EXPLAIN CREATE TABLE t AS SELECT 1; SET lock_timeout = 1 -- lock",
        &deep,
    ] {
        assert!(!read(sql).is_of_note(), "{sql:.80}");
    }
}

#[test]
fn whatever_changes_or_locks_the_schema_is_found() {
    for sql in [
        "aLtEr TABLE t DROP a",
        "CLUSTER t USING i",
        "COMMENT ON TABLE t IS 'é'",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT pg_notify('a', 'b'); END",
        "DROP SCHEMA public CASCADE",
        "EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1",
        "GRANT SELECT ON t TO a",
        "IMPORT FOREIGN SCHEMA s FROM SERVER x INTO public",
        "LOCK t",
        "REINDEX TABLE t",
        "REVOKE ALL ON SCHEMA s FROM a",
        "SECURITY LABEL ON TABLE t IS 'x'",
        "SELECT 1 INTO t UNION SELECT 2",
        "VACUUM FULL t",
    ] {
        let schema = vec![SchemaStatement { sql: sql.into(), opaque: false }];
        let reading = read(&format!("SELECT 'ü';{sql}; COMMIT"));
        assert_eq!((reading.schema, reading.effects), (schema, vec![]));
    }
}

#[test]
fn code_and_what_cannot_be_read_are_opaque() {
    let deep = format!("CREATE VIEW v AS SELECT {}1", "1 + ".repeat(100_000));
    // Postgres 15 accepts the first, whose column has a name that was reserved later.
    for sql in ["CREATE TABLE t (system_user text)", "DROP 'open", "DO $$ BEGIN END $$", "CALL p()", &deep] {
        assert!(read(sql).schema == [SchemaStatement { sql: sql.into(), opaque: true }], "{sql:.80}");
    }
}

#[test]
fn databases_are_named_as_postgres_reads_them() {
    let reading =
        read(r#"SELECT 1;; /**/ DROP DATABASE IF EXISTS Shop; ALTER DATABASE U&"\0041" RENAME TO b"#);
    assert_eq!(reading.databases_removed().collect::<Vec<_>>(), ["shop", "A"]);
    assert_eq!(reading.effects.iter().map(|(place, _)| *place).collect::<Vec<_>>(), [1, 2]);
    assert!(reading.schema.is_empty());
}

#[test]
fn server_commands_are_named_without_their_secrets() {
    for (sql, command, object) in [
        ("CREATE USER ann PASSWORD 'secret'", "CREATE ROLE", "ann"),
        ("ALTER ROLE ann RENAME TO bo", "ALTER ROLE", "ann"),
        ("DROP ROLE ann, bo", "DROP ROLE", "ann, bo"),
        ("GRANT admin TO ann", "GRANT ROLE", "admin"),
        ("ALTER SYSTEM SET fsync = off", "ALTER SYSTEM", "fsync"),
        ("GRANT SET ON PARAMETER work_mem TO ann", "GRANT ON PARAMETER", "work_mem"),
        ("DROP TABLESPACE fast", "DROP TABLESPACE", "fast"),
        ("COPY t FROM PROGRAM 'fetch secret'", "COPY PROGRAM", ""),
        ("DO $$ BEGIN EXECUTE format('create role %I', 'a'); END $$", "code that holds CREATE ROLE", ""),
    ] {
        assert_eq!(effects(sql), [Effect::ServerCommand { command: command.into(), object: object.into() }]);
    }
}

#[test]
fn notifications_are_found() {
    for sql in [
        "NOTIFY news",
        "UPDATE t SET a = 1 RETURNING pg_catalog.\"pg_notify\" /**/ ('a', 'b')",
        "DO $$ BEGIN PERFORM pg_notify('a', 'b'); END $$",
    ] {
        assert_eq!(effects(sql), [Effect::Notified], "{sql}");
    }
}
