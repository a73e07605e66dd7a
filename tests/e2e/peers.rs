//! Several instances on one store, and stopping one.

use std::sync::Barrier;
use std::thread;

use recant_tests::{Connection, Database, Instance, Postgres, Recant, Running, TeamServer, run, wait_for};
use rustix::process::Signal;

use crate::gate::fails_with;
use crate::shop::{FAN_OUT, SHOP, email, set_email};
use crate::teams::holder;

const SHUT_DOWN: &str = "57P01";

struct Pair {
    /// Signed in at the leader.
    owner: Recant,
    /// Signed in at the standby.
    kim: Recant,
    leader: TeamServer,
    standby: Instance,
    shop: Database,
    _postgres: Postgres,
}

impl Pair {
    fn start() -> Self {
        let (owner, postgres) = (Recant::fresh(), Postgres::start(&[("max_connections", "250")]));
        let leader = TeamServer::start(&owner, &["--peer-listen", "127.0.0.1:0"]);
        let (standby, shop) = (leader.another_instance(), postgres.create("shop", SHOP));
        owner.add(&shop);
        let kim = holder(&format!("http://{}", standby.api), &owner.create_key("kim"));
        Self { owner, kim, leader, standby, shop, _postgres: postgres }
    }

    fn by_standby(&self, url: &str) -> String {
        assert!(url.contains(&self.leader.gateway), "{url}");
        url.replace(&self.leader.gateway, &self.standby.gateway)
    }
}

fn process(server: &mut TeamServer) -> &mut Running {
    server.process.as_mut().unwrap()
}

fn sleepers(shop: &Database) -> String {
    shop.text("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
}

#[test]
fn a_budget_is_exact_and_a_stop_holds_across_instances() {
    let pair = Pair::start();
    let Pair { owner, kim, shop, .. } = &pair;
    shop.run("CREATE TABLE ran (n int)");
    let session = owner.open(shop);
    let urls = [session.url.clone(), pair.by_standby(&session.url)];
    let connections: Vec<_> = (0..200).map(|number| Connection::open(&urls[number % 2])).collect();
    let budget: serde_json::Value =
        kim.ok(&["budget", "set", "60", "calls", "--per", "hour", "--json"]).json();
    let start = Barrier::new(connections.len());
    thread::scope(|threads| {
        for connection in &connections {
            threads.spawn(|| {
                start.wait();
                connection.try_query("INSERT INTO ran VALUES (1)").is_ok()
            });
        }
    });
    drop(connections);
    assert_eq!(shop.text("SELECT count(*) FROM ran"), "60");
    owner.ok(&["budget", "remove", budget["id"].as_str().unwrap(), "--yes"]);

    for stopper in [owner, kim] {
        thread::scope(|threads| {
            for url in &urls {
                threads.spawn(|| Connection::open(url).try_query("SELECT pg_sleep(170)").unwrap_err());
            }
            wait_for("a statement through each", || sleepers(shop) == "2");
            stopper.ok(&["stop", "--yes"]);
            wait_for("both to end", || sleepers(shop) == "0");
        });
        for url in &urls {
            assert!(Connection::try_open(url).and_then(|agent| agent.try_query("SELECT 1")).is_err());
        }
        stopper.ok(&["resume", "--yes"]);
    }
    assert_eq!(shop.text("SELECT count(*) FROM pg_stat_replication"), "1");
    let alone = ["serve", "--listen", "127.0.0.1:0", "--gateway-listen", "127.0.0.1:0"];
    run(&mut pair.leader.command(&alone)).exits(1).says("--peer-listen");
    run(pair.leader.command(&alone).args(["--peer-listen", "127.0.0.1:0", "--self-signed"]))
        .exits(1)
        .says("same flags");
    run(pair.leader.command(&alone).args(["--peer-listen", "0.0.0.0:0"])).exits(1).says("--peer-host");
}

#[test]
fn when_the_leader_is_killed_another_takes_over_and_no_change_is_lost_or_doubled() {
    let mut pair = Pair::start();
    let before = pair.shop.rows();
    let session = pair.owner.open(&pair.shop);
    let (id, url) = (session.id.clone(), pair.by_standby(&session.url));
    session.run(FAN_OUT);
    pair.owner.ok(&["stop", "--agent", "another", "--yes"]);
    pair.leader.kill();
    pair.shop.run(&set_email(2, "between"));
    // The standby keeps this waiting until it leads.
    Connection::open(&url).run(&set_email(3, "after"));
    pair.kim.ok(&["status"]).says("stopped another");

    pair.leader.start_again();
    process(&mut pair.leader).wait_to_say("standing by");
    pair.owner.ok(&["session", "stop", &id]);
    let sealed = pair.owner.show(&id);
    assert!(sealed.complete && sealed.transactions.len() == 3, "{sealed:?}");
    assert_eq!(pair.kim.undo(&id).applied().rows, 302);
    assert_eq!(
        (&pair.shop.rows()["public.orders"], email(&pair.shop, 2)),
        (&before["public.orders"], "between".into())
    );
}

#[test]
fn a_frozen_leader_is_shut_out_and_stops_when_it_wakes() {
    let mut pair = Pair::start();
    // Otherwise Postgres would free the slot by itself in a minute.
    pair.shop.run("ALTER DATABASE shop SET wal_sender_timeout = 0");
    let session = pair.owner.open(&pair.shop);
    let (id, url, stranded) = (session.id.clone(), pair.by_standby(&session.url), session.connect());
    stranded.run(&format!("BEGIN; {}", set_email(1, "stranded")));
    let of_term = |term: u32| {
        format!("SELECT count(*) FROM pg_locks WHERE classid = x'6c656164'::int::oid AND objid = {term}")
    };
    assert_ne!(pair.leader.store.text(&of_term(1)), "0");
    process(&mut pair.leader).signal(Signal::STOP);

    pair.standby.process.wait_to_say("serving");
    assert_eq!(pair.leader.store.text(&of_term(1)), "0");
    Connection::open(&url).run(&set_email(1, "after"));
    pair.kim.ok(&["session", "stop", &id]);
    process(&mut pair.leader).signal(Signal::CONT);
    pair.leader.process.take().unwrap().finish().exits(1).says("stops");
    stranded.try_query("COMMIT").unwrap_err();
    assert!(pair.kim.show(&id).complete);
    assert_eq!((pair.kim.undo(&id).applied().rows, email(&pair.shop, 1)), (1, "c1@example.com".into()));
}

#[test]
fn a_leader_that_loses_its_store_stops_serving() {
    let mut pair = Pair::start();
    pair.leader.postgres.cluster.stop().unwrap();
    pair.leader.process.take().unwrap().finish().exits(1).says("could not be renewed");
    assert!(!pair.standby.process.has_ended());
}

#[test]
fn a_server_that_is_asked_to_stop_lets_a_transaction_end_loses_no_call_and_hands_over() {
    let mut pair = Pair::start();
    let session = pair.owner.open(&pair.shop);
    let (id, url) = (session.id.clone(), pair.by_standby(&session.url));
    let (idle, busy) = (session.connect(), session.connect());
    busy.run(&format!("BEGIN; {}", set_email(1, "begun")));
    process(&mut pair.leader).signal(Signal::TERM);
    process(&mut pair.leader).wait_to_say("stopping");
    assert!(idle.try_query("SELECT 1").is_err());
    pair.kim.ok(&["status"]);
    busy.run(&set_email(2, "went on"));
    busy.run("COMMIT");
    pair.leader.process.take().unwrap().finish().succeeds();
    assert_eq!(
        pair.leader.store.text("SELECT count(*) FROM lease WHERE term = 1 AND address IS NOT NULL"),
        "0"
    );

    // A second signal cuts a statement short, and that too is recorded.
    let agent = Connection::open(&url);
    thread::scope(|threads| {
        let sleeper =
            threads.spawn(|| agent.try_query(&format!("{} SELECT pg_sleep(170)", set_email(3, "cut"))));
        wait_for("the statement", || sleepers(&pair.shop) == "1");
        pair.standby.process.signal(Signal::TERM);
        pair.standby.process.wait_to_say("stopping");
        pair.standby.process.signal(Signal::INT);
        fails_with(sleeper.join().unwrap(), SHUT_DOWN);
    });
    wait_for("it to end", || pair.standby.process.has_ended());
    pair.leader.start_again();
    pair.owner.ok(&["session", "stop", &id]);
    let shown: serde_json::Value = pair.owner.ok(&["session", "show", &id, "--json"]).json();
    assert_eq!(
        (&shown["calls_lost"], &shown["rows"], &shown["complete"]),
        (&false.into(), &2.into(), &true.into())
    );
}
