use recant_connect::wire;
use recant_shared::problem::Code;
use tokio::sync::mpsc::error::TryRecvError;

use crate::raw::{self, query, send, tags};
use crate::rig::{Rig, told, value};

const SLOW_INSERT: &str = "INSERT INTO item SELECT 1 FROM pg_sleep(600)";

#[tokio::test]
async fn revoking_ends_the_password_the_connections_and_the_backends() {
    let mut rig = Rig::start().await;
    // A role that becomes another at login can no longer see its own backends.
    let other_role =
        "CREATE ROLE owner ROLE app; GRANT ALL ON item TO owner; ALTER ROLE app SET role = owner";
    rig.admin.batch_execute(other_role).await.unwrap();
    let mut idle = wire(&rig.agent, &[]).await.unwrap().stream;
    send(&mut idle, &[query("BEGIN; INSERT INTO item VALUES (2)")]).await;
    tags(&mut idle, 1).await;
    let mut busy = wire(&rig.agent, &[]).await.unwrap().stream;
    send(&mut busy, &[query(SLOW_INSERT)]).await;
    rig.until_waiting_on("PgSleep").await;
    let mut deaf = wire(&rig.agent, &[]).await.unwrap().stream;
    send(&mut deaf, &[query("SELECT repeat('x', 100000) FROM generate_series(1, 1000000)")]).await;
    rig.until_waiting_on("ClientWrite").await;
    let bystander = crate::rig::connect(&rig.upstream).await;

    rig.gateway.revoke(rig.pass).await.unwrap();
    let running = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND state = 'active'";
    assert_eq!(value(&rig.admin, running).await, "0");
    assert_eq!(value(&bystander, "SELECT count(*) FROM item").await, "0");
    let calls = rig.told();
    assert!(calls.len() == 3 && calls.contains(&"57P01 #1".into()), "{calls:?}");
    assert_eq!(rig.calls.try_recv(), Err(TryRecvError::Disconnected));
    assert_eq!([raw::sqlstate(&mut idle).await, raw::sqlstate(&mut busy).await], ["57P01"; 2]);
    assert_eq!(wire(&rig.agent, &[]).await.err().unwrap().code, Code::DatabaseLogin);
    rig.gateway.revoke(rig.pass).await.unwrap();
}

#[tokio::test]
async fn a_call_that_commits_after_its_client_has_gone_is_recorded() {
    let mut rig = Rig::start().await;
    rig.admin.batch_execute("SELECT pg_advisory_lock(1)").await.unwrap();
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    send(&mut agent, &[query("INSERT INTO item SELECT 1 FROM pg_advisory_lock(1)")]).await;
    rig.until_waiting_on("advisory").await;
    drop(agent);
    rig.admin.batch_execute("SELECT pg_advisory_unlock(1)").await.unwrap();
    assert_eq!(told(&rig.calls.recv().await.unwrap()), "INSERT 1 #1");
}

#[tokio::test]
async fn revoking_fails_until_the_database_can_confirm_it() {
    let mut rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    send(&mut agent, &[query(SLOW_INSERT)]).await;
    rig.until_waiting_on("PgSleep").await;
    rig.postgres.crash().unwrap();
    assert_eq!(told(&rig.calls.recv().await.unwrap()), "#1");
    let problem = wire(&rig.agent, &[]).await.err().unwrap();
    assert!(
        problem.code == Code::DatabaseUnreachable && problem.message.contains("Recant could not connect")
    );

    assert_eq!(rig.gateway.revoke(rig.pass).await.unwrap_err().code, Code::DatabaseUnreachable);
    assert_eq!(wire(&rig.agent, &[]).await.err().unwrap().code, Code::DatabaseLogin);
    rig.postgres.start_again().unwrap();
    rig.gateway.revoke(rig.pass).await.unwrap();
}
