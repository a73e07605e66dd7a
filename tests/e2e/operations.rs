//! What an operator's tools read.

use std::net::TcpListener;

use recant_tests::{Postgres, Recant, TeamServer};
use serde_json::Value;

use crate::shop::SHOP;

#[test]
fn metrics_follow_the_server_and_outlast_its_store_and_the_log_is_json() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let (owner, postgres) = (Recant::fresh(), Postgres::start(&[]));
    let mut server = TeamServer::start(&owner, &["--metrics-listen", &address, "--log-format", "json"]);
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let shows = |lines: &[&str]| {
        let text = agent
            .get(format!("http://{address}/metrics"))
            .call()
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap();
        assert!(
            lines.iter().all(|line| text.contains(&format!("\nrecant_{line}"))) && !text.contains("shop"),
            "{text}"
        );
    };
    shows(&["leading 1", "store_up 1", "databases 0", "sessions_open 0", "stops 0"]);

    let shop = postgres.create("shop", SHOP);
    owner.add(&shop);
    let _session = owner.open(&shop);
    owner.ok(&["stop", "--yes"]);
    shows(&["databases 1", "sessions_open 1", "stops 1", "wal_retained_bytes{org=", "wal_limit_bytes{org="]);

    let first: Value = server.log().lines().next().unwrap().parse().unwrap();
    assert!(first["level"].is_string() && first["message"].is_string(), "{first}");
    server.postgres.cluster.stop().unwrap();
    shows(&["store_up 0"]);
}
