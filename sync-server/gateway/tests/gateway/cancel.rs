use recant_connect::wire;
use recant_gateway::user_name;
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::PassId;
use tokio::io::{AsyncReadExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::raw::{self, query, send, tags};
use crate::rig::{Rig, pass_to, told};

#[tokio::test]
async fn a_cancel_stops_the_running_call_and_no_other() {
    let mut rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap();
    send(&mut agent.stream, &[query("SELECT pg_sleep(600)")]).await;
    rig.until_waiting_on("PgSleep").await;
    assert!(agent.canceller.cancel().await);
    assert_eq!(tags(&mut agent.stream, 1).await, "TEZ");

    // One comes too late, and one has the right process id with another key.
    assert!(agent.canceller.cancel().await);
    rig.admin.batch_execute("SELECT pg_advisory_lock(1)").await.unwrap();
    send(&mut agent.stream, &[query("SELECT pg_advisory_lock(1)")]).await;
    rig.until_waiting_on("advisory").await;
    let mut stranger = TcpStream::connect(("127.0.0.1", rig.agent.port)).await.unwrap();
    send(&mut stranger, &[[16, 80_877_102, agent.pid, 0].map(i32::to_be_bytes).concat()]).await;
    assert!(stranger.read_u8().await.is_err());
    rig.admin.batch_execute("SELECT pg_advisory_unlock(1)").await.unwrap();
    assert_eq!(tags(&mut agent.stream, 1).await, "TDCZ");
    assert_eq!(rig.told(), ["57014", "SELECT 1"]);
}

#[tokio::test]
async fn a_cancel_held_up_on_its_way_to_postgres_does_not_hit_the_next_call() {
    let rig = Rig::start().await;
    let network = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let let_through = async |mut socket: TcpStream| {
        let mut postgres = TcpStream::connect(("127.0.0.1", rig.upstream.port)).await.unwrap();
        tokio::spawn(async move { copy_bidirectional(&mut socket, &mut postgres).await });
    };
    let (id, (sender, _calls)) = (PassId::random(), mpsc::channel(9));
    let upstream = ConnInfo { port: network.local_addr().unwrap().port(), ..rig.upstream.clone() };
    rig.gateway.admit(pass_to(id, upstream), sender);
    let login = ConnInfo { user: user_name(id), ..rig.agent.clone() };
    let (agent, ()) =
        tokio::join!(wire(&login, &[]), async { let_through(network.accept().await.unwrap().0).await });
    let mut agent = agent.unwrap();

    rig.admin.batch_execute("SELECT pg_advisory_lock(1), pg_advisory_lock(2)").await.unwrap();
    send(&mut agent.stream, &[query("SELECT pg_advisory_lock(1)")]).await;
    rig.until_waiting_on("advisory").await;
    tokio::join!(agent.canceller.cancel(), async {
        let held = network.accept().await.unwrap().0;
        rig.admin.batch_execute("SELECT pg_advisory_unlock(1)").await.unwrap();
        assert_eq!(tags(&mut agent.stream, 1).await, "TDCZ");
        send(&mut agent.stream, &[query("SELECT pg_advisory_lock(2)")]).await;
        let_through(held).await;
    });
    rig.admin.batch_execute("SELECT pg_advisory_unlock(2)").await.unwrap();
    assert_eq!(tags(&mut agent.stream, 1).await, "TDCZ");
}

#[tokio::test]
async fn a_reply_waits_for_the_recorder_and_a_cancel_ends_the_wait() {
    let mut rig = Rig::with_room_for(1).await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap();
    send(&mut agent.stream, &[query("SELECT")]).await;
    tags(&mut agent.stream, 1).await;
    send(&mut agent.stream, &[query("INSERT INTO item VALUES (1)")]).await;
    rig.until("EXISTS (SELECT FROM item)").await;

    // The gateway may not have begun to wait yet, so keep asking, as a person would.
    let keep_cancelling = async { while agent.canceller.cancel().await {} };
    tokio::select! {
        sqlstate = raw::sqlstate(&mut agent.stream) => assert_eq!(sqlstate, "57014"),
        () = keep_cancelling => panic!("the gateway stopped taking cancel requests"),
    }
    rig.calls.recv().await.unwrap();
    assert_eq!(told(&rig.calls.recv().await.unwrap()), "INSERT 1 #1");
}

#[tokio::test]
async fn a_call_that_cannot_be_recorded_is_not_answered() {
    let mut rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    rig.calls.close();
    send(&mut agent, &[query("SELECT")]).await;
    assert_eq!(raw::sqlstate(&mut agent).await, "58000");
}
