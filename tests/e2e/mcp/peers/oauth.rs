//! Signing in to a server that the official SDK guards.

use recant_tests::{Recant, Running};
use serde_json::json;

use super::Peers;
use crate::mcp::{Client, answer, error, has, request};

/// Begins a sign-in and consents to it. Gives the address that the browser is then sent to.
fn consent(recant: &Recant) -> (Running, String) {
    let mut login = Running::start(&mut recant.command(&["mcp", "remote", "login", "peer"]), "");
    login.wait_to_say("address here");
    let said = login.so_far().stderr;
    let page = browser().get(said.lines().find(|line| line.starts_with("http")).unwrap()).call().unwrap();
    (login, page.headers()["location"].to_str().unwrap().to_owned())
}

fn browser() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).max_redirects(0).build().into()
}

#[test]
fn a_person_signs_in_once_and_the_tokens_are_renewed_and_never_shown() {
    let recant = &Recant::up();
    let Some(peers) = Peers::of(recant) else { return };
    let _server = peers.add_remote("oauth");
    let mut client = Client::start(recant.command(&["mcp", "connect", "peer"]));
    has(error(&client.ask("initialize", crate::mcp::greeting())), "recant mcp remote login peer");

    let (login, back) = consent(recant);
    browser().get(back.replace("state=", "state=0")).call().unwrap();
    login.finish().exits(4).says("does not answer a sign-in");
    let (login, back) = consent(recant);
    browser().get(back).call().unwrap();
    login.finish().succeeds().says("Signed in");
    recant.ok(&["mcp", "remote", "list"]).says("signed in at http://127.0.0.1");

    client.greet();
    for _ in 0..2 {
        let leak = answer(&client.call("expire", json!({})));
        assert!(leak.contains("[hidden by recant]") && !leak.contains("issued-"), "{leak}");
        // All are refused together, and a refresh token serves only once.
        for id in 0..5 {
            let mut call = request("tools/call", json!({"name": "test_simple_text"}));
            call["id"] = id.into();
            client.end.say(call);
        }
        (0..5).for_each(|_| assert_eq!(answer(&client.end.hear()), "Plain."));
    }
    client.call("expire", json!({"for_good": true}));
    has(
        client.call("test_simple_text", json!({})).to_string(),
        "could not be renewed. The OAuth server answered invalid_grant",
    );

    let log = std::fs::read_to_string(recant.home().join("server/server.log")).unwrap();
    assert!(!log.contains("issued-"), "{log}");
    recant.ok(&["vault", "list"]).says("mcp.peer.refresh");
    recant.ok(&["mcp", "remote", "remove", "peer", "--yes"]);
    recant.ok(&["vault", "list"]).never_says("mcp.peer");
}
