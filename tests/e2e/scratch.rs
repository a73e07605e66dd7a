//! What an agent does beyond the watched database: other databases, the server, notifications.

use recant_tests::{Connection, OpenSession, Session, Terminal, World};

use crate::shop::{SHOP, email, set_email};

fn connect_to(session: &OpenSession, database: &str) -> Result<Connection, tokio_postgres::Error> {
    Connection::try_open(&session.url.replacen("/shop", &format!("/{database}"), 1))
}

#[track_caller]
fn assert_refused(agent: &Connection, sql: &str, reason: &str) {
    let error = agent.try_query(sql).expect_err(sql);
    assert!(error.as_db_error().is_some_and(|error| error.message().contains(reason)), "{sql}: {error:?}");
    assert_eq!(agent.text("SELECT 1"), "1");
}

fn unwatched(session: &Session) -> Vec<&str> {
    let mut names: Vec<_> = session.caveats.iter().filter_map(|caveat| caveat.name.as_deref()).collect();
    names.sort_unstable();
    names
}

#[test]
fn a_scratch_database_works_and_is_shown_as_not_watched() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let script = format!(
        "\\c postgres
         DROP DATABASE IF EXISTS test_shop; CREATE DATABASE test_shop;
         ALTER DATABASE test_shop SET work_mem = '1MB';
         \\c test_shop
         CREATE TABLE customer AS SELECT 1 AS id; DELETE FROM customer;
         \\c shop
         {} DROP DATABASE test_shop;",
        set_email(1, "new")
    );
    let caveat = "Not watched: the agent also used database test_shop";
    world.recant.try_watch(&database, &script).succeeds().says(caveat);

    let session = world.recant.show("last");
    assert_eq!((session.complete, &*session.verdict), (true, "matches"));
    assert_eq!(unwatched(&session), ["postgres", "test_shop"]);
    assert_eq!(session.told_and_changed(), [(Some(1), 1)]);
    world.recant.ok(&["session", "show", "last"]).says(caveat);
    world.recant.ok(&["session", "calls", "last"]).says("in test_shop: DELETE 1");
    Terminal::start(&world.recant.command(&["open", "last"])).wait_to_show(caveat);

    world.recant.undo("last").applied();
    assert_eq!(email(&database, 1), "c1@example.com");
}

#[test]
fn no_connection_removes_the_watched_database_or_reaches_an_older_one() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    world.postgres.create("billing", "");
    let session = world.recant.open(&database);
    session.run("CREATE DATABASE shadow");
    for name in ["shop", "postgres", "shadow"] {
        let agent = connect_to(&session, name).unwrap();
        assert_eq!(agent.text("SELECT current_database()"), name);
        for sql in
            ["DROP DATABASE IF EXISTS Shop WITH (FORCE)", "SELECT; ALTER DATABASE \"shop\" RENAME TO old"]
        {
            assert_refused(&agent, sql, "the database it watches");
        }
        for sql in
            ["DROP DATABASE billing", "DROP DATABASE postgres", "ALTER DATABASE billing RENAME TO mine"]
        {
            assert_refused(&agent, sql, "which it did not create");
        }
    }
    for name in ["billing", "template1", "missing"] {
        let error = connect_to(&session, name).err().unwrap();
        assert_eq!(error.code().map(|code| code.code()), Some("3D000"), "{name}");
    }
    assert!(session.stop().complete);

    let next = world.recant.open(&database);
    assert!(connect_to(&next, "shadow").is_err());
    assert_refused(&next.connect(), "DROP DATABASE shadow", "which it did not create");
    let names = "SELECT datname FROM pg_database WHERE NOT datistemplate ORDER BY 1";
    assert_eq!(database.text(names), "billing, postgres, shadow, shop");
}

#[test]
fn a_scratch_database_is_still_the_sessions_after_a_restart() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let session = world.recant.open(&database);
    for sql in ["CREATE DATABASE shadow", "CREATE DATABASE dropped", "DROP DATABASE dropped"] {
        session.run(sql);
    }
    // A cut puts the calls so far in the log.
    world.recant.ok(&["session", "cut", &session.id]);
    world.recant.kill_server();
    world.postgres.create("dropped", "");
    world.recant.ok(&["up"]);

    connect_to(&session, "shadow").unwrap().run("CREATE TABLE t ()");
    session.run("DROP DATABASE shadow");
    assert_refused(&session.connect(), "DROP DATABASE dropped", "which it did not create");
}

#[test]
fn a_command_to_the_server_is_a_gap_that_a_person_may_accept() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let script = format!(
        "\\set ON_ERROR_STOP off
         {} DROP ROLE never_existed; CREATE ROLE intern; ALTER DATABASE shop SET work_mem = '1MB';
         COPY (SELECT 1) TO PROGRAM 'cat';
         \\c postgres
         ALTER SYSTEM SET work_mem = '2MB';",
        set_email(1, "new")
    );
    let told = world.recant.try_watch(&database, &script).succeeds();
    let named = ["CREATE ROLE intern", "ALTER DATABASE shop", "COPY PROGRAM", "ALTER SYSTEM work_mem"];
    named.iter().fold(told, |told, command| told.says(&format!("the agent ran {command}, which")));
    assert_eq!(world.recant.show("last").gaps.len(), named.len());

    world.recant.undo("last").refused("incomplete");
    world.recant.undo_with("last", &["--yes", "--accept-gaps"]).applied();
    assert_eq!(email(&database, 1), "c1@example.com");
}

#[test]
fn notifications_are_noted_once_as_not_undoable() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    for script in ["NOTIFY news; NOTIFY sport;", "SELECT pg_notify('news', email) FROM customer;"] {
        world.recant.try_watch(&database, script).succeeds().says("may have sent notifications");
        let session = world.recant.show("last");
        assert_eq!(session.caveats.iter().map(|caveat| &*caveat.kind).collect::<Vec<_>>(), ["notifications"]);
        assert!(session.complete);
    }
}
