use recant_connect::wire;
use recant_gateway::Effect;
use recant_shared::conninfo::ConnInfo;

use crate::raw::{self, bind, execute, parse, query, run, send, sync, tags};
use crate::rig::{Rig, connect, value};

/// Postgres itself would carry this out, even in a transaction.
const REFUSED: &str = "ALTER DATABASE theirs RENAME TO gone";

async fn rig() -> Rig {
    let rig = Rig::start().await;
    rig.admin.batch_execute("CREATE DATABASE theirs OWNER app").await.unwrap();
    rig
}

#[tokio::test]
async fn a_refusal_is_an_ordinary_error_that_fails_the_transaction() {
    let mut rig = rig().await;
    let agent = connect(&rig.agent).await;
    for is_extended in [false, true] {
        agent.batch_execute("BEGIN; INSERT INTO item VALUES (1)").await.unwrap();
        let error = match is_extended {
            true => agent.execute(REFUSED, &[]).await.unwrap_err(),
            false => agent.batch_execute(REFUSED).await.unwrap_err(),
        };
        let error = error.as_db_error().unwrap();
        assert!(error.message().contains("did not create") && error.hint().unwrap().contains("another name"));
        agent.batch_execute("SELECT").await.unwrap_err();
        agent.batch_execute("COMMIT").await.unwrap();
        assert_eq!(rig.told(), ["BEGIN; INSERT 1 #1", "42501", "25P02", "ROLLBACK"]);
    }
    let savepoint = "BEGIN; INSERT INTO item VALUES (2); SAVEPOINT s";
    agent.batch_execute(savepoint).await.unwrap();
    agent.batch_execute(&format!("INSERT INTO item VALUES (3); {REFUSED}")).await.unwrap_err();
    agent.batch_execute("ROLLBACK TO s; COMMIT").await.unwrap();
    assert_eq!(value(&agent, "SELECT array_agg(id) FROM item").await, "{2}");
}

#[tokio::test]
async fn in_a_pipeline_a_refusal_rolls_back_and_skips_to_the_sync() {
    let mut rig = rig().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    let insert = |id: u32| execute(&format!("INSERT INTO item VALUES ({id})"));
    let refused = [insert(1), execute(REFUSED), insert(2), execute(REFUSED), query(REFUSED), sync()];
    send(&mut agent, &[refused.concat(), query(REFUSED), insert(3), sync()]).await;
    assert_eq!(tags(&mut agent, 3).await, "12C12EZEZ12CZ");
    assert_eq!(rig.told(), ["INSERT 1 #1", "42501", "42501", "INSERT 1 #1"]);
    assert_eq!(value(&rig.admin, "SELECT array_agg(id) FROM item").await, "{3}");

    // An earlier error is not mistaken for the refusal.
    send(&mut agent, &[execute("nonsense"), execute(REFUSED), sync(), query("SELECT 1 / 0")]).await;
    assert_eq!(tags(&mut agent, 2).await, "EZEZ");
    assert_eq!(rig.told(), ["42601", "22012"]);
}

#[tokio::test]
async fn a_prepared_statement_is_judged_by_what_postgres_holds() {
    let mut rig = rig().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    let again = [("a", REFUSED, "SELECT"), ("b", "SELECT", REFUSED)].map(|(name, first, second)| {
        [parse(name, first), parse(name, second), sync(), bind(name), run(), sync()].concat()
    });
    send(&mut agent, &again).await;
    tags(&mut agent, 4).await;
    assert_eq!(rig.told(), ["42P05", "42501", "42P05", "SELECT 1"]);

    send(&mut agent, &[query("DEALLOCATE b; SELECT 1 AS a"), bind("a"), run(), sync()]).await;
    tags(&mut agent, 2).await;
    assert_eq!(rig.told()[1], "42501");
}

#[tokio::test]
async fn a_database_is_the_sessions_from_its_creation_to_its_drop() {
    let mut rig = rig().await;
    let to = |database: &str| ConnInfo { database: database.into(), ..rig.agent.clone() };
    let agent = connect(&rig.agent).await;
    agent.batch_execute("CREATE DATABASE theirs").await.unwrap_err();
    assert!(wire(&to("theirs"), &[]).await.is_err());
    agent.batch_execute("DROP DATABASE theirs").await.unwrap_err();

    agent.batch_execute("DROP DATABASE IF EXISTS ours").await.unwrap();
    agent.batch_execute("CREATE DATABASE ours").await.unwrap();
    agent.batch_execute("ALTER DATABASE ours SET work_mem = '1MB'").await.unwrap();
    assert_eq!(value(&connect(&to("ours")).await, "current_database()").await, "ours");
    agent.batch_execute("DROP DATABASE ours (FORCE)").await.unwrap();
    rig.admin.batch_execute("CREATE DATABASE ours OWNER app").await.unwrap();
    agent.batch_execute("DROP DATABASE ours").await.unwrap_err();

    let recorded = rig.recorded();
    let ours = || "ours".to_owned();
    assert_eq!(
        recorded.iter().flat_map(|call| call.effects.clone()).collect::<Vec<_>>(),
        [Effect::DroppedDatabase(ours()), Effect::CreatedDatabase(ours()), Effect::DroppedDatabase(ours())]
    );
    assert_eq!(
        recorded.into_iter().filter_map(|call| call.statement.unwatched).collect::<Vec<_>>(),
        ["ours"]
    );
}

#[tokio::test]
async fn a_busy_backend_in_a_scratch_database_ends_with_the_pass() {
    let rig = Rig::start().await;
    connect(&rig.agent).await.batch_execute("CREATE DATABASE ours").await.unwrap();
    let mut agent = wire(&ConnInfo { database: "ours".into(), ..rig.agent.clone() }, &[]).await.unwrap();
    send(&mut agent.stream, &[query("SELECT pg_sleep(600)")]).await;
    rig.until_waiting_on("PgSleep").await;
    rig.gateway.revoke(rig.pass).await.unwrap();
    assert_eq!(raw::sqlstate(&mut agent.stream).await, "57P01");
    assert_eq!(value(&rig.admin, "SELECT count(*) FROM pg_stat_activity WHERE datname = 'ours'").await, "0");
}
