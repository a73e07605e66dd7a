use recant_tests::{Postgres, Recant, Running, World, run, wait_for};
use serde_json::Value;

use super::receiver::Receiver;
use super::{hold, logged};
use crate::shop::{FAN_OUT, SHOP};

#[test]
fn a_webhook_is_signed_retried_and_never_waited_for() {
    let (receiver, proxy) = (Receiver::start(), Receiver::start());
    let endpoint = format!("localhost:{}", receiver.port());
    let world = World { recant: Recant::fresh(), postgres: Postgres::start(&[]) };
    let recant = &world.recant;
    let up = || {
        let mut command = recant.command(&["up"]);
        command
            .env("RECANT_ALLOW_EGRESS", &endpoint)
            .env("HTTP_PROXY", format!("http://127.0.0.1:{}", proxy.port()));
        run(&mut command).succeeds()
    };
    up();
    recant.run(&["webhook", "test"]).exits(1).says("There is no webhook");
    recant.run(&["webhook", "set", "hooks"]).exits(1).says("not an http or https URL");
    let created: Value = recant.ok(&["webhook", "set", &format!("http://{endpoint}/t0ken"), "--json"]).json();
    let secret = created["secret"].as_str().unwrap();

    for (status, body, outcome) in [
        ("204 No Content", "", "was delivered"),
        ("307 Temporary Redirect\r\nlocation: /elsewhere", "", "it answered 307"),
        ("200 OK", &"x".repeat(2 << 20), "the answer was longer"),
    ] {
        let test = Running::start(&mut recant.command(&["webhook", "test"]), "");
        let delivery = receiver.next();
        assert_eq!(delivery.line, "POST /t0ken HTTP/1.1");
        assert_eq!(delivery.verified(secret)["type"], "webhook.test");
        delivery.answer(status, body);
        test.finish().says(outcome);
    }

    recant.ok(&["rules", "enforce", "--yes"]);
    recant.ok(&["settings", "--hold", "0s"]);
    let shop = world.add("shop", SHOP);
    let session = recant.open(&shop);
    let id = hold(recant, &session, FAN_OUT);
    let first = receiver.next();
    let (message, message_id) = (first.verified(secret), first.headers["webhook-id"].clone());
    assert_eq!((&message["type"], &message["data"]["rows"]), (&"approval.requested".into(), &301.into()));
    assert!(
        first.body.contains(&id)
            && !["gold", "UPDATE", "example.com"].iter().any(|text| first.body.contains(text))
    );
    first.answer("503 Service Unavailable", "");

    // Neither a receiver that hangs nor a crash holds up the gate or loses a message.
    let unanswered = receiver.next();
    recant.ok(&["approval", "approve", &id, "--yes"]);
    session.run(FAN_OUT);
    recant.kill_server();
    up();
    let again = receiver.next();
    assert_eq!([&unanswered.headers["webhook-id"], &again.headers["webhook-id"]], [&message_id; 2]);
    again.answer("200 OK", "");
    let decision = receiver.next();
    assert_eq!(decision.verified(secret)["type"], "approval.approved");
    decision.answer("200 OK", "");
    wait_for("an empty queue", || recant.ok(&["webhook", "show"]).said("0 messages"));

    recant.store().run("INSERT INTO webhook_message (org, id, body, attempts, due_at) SELECT org, 'last', '{}', 5, now() FROM webhook");
    receiver.next().answer("500 Internal Server Error", "");
    wait_for("it to be given up", || recant.ok(&["webhook", "show"]).said("0 messages"));
    recant.ok(&["webhook", "show"]).says("failed: it answered 500").never_says("t0ken");
    recant.ok(&["webhook", "remove", "--yes"]);
    recant.ok(&["webhook", "show"]).says("There is no webhook");
    assert_eq!(logged(recant, "webhook_changed"), 2);
}
