//! The definitions that come with Recant, each against an imitation of its API.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::*;
use crate::service::{Service, json};

fn aim(recant: &Recant, name: &str, real: &str, service: &Service) {
    let file = recant.ok(&["connector", "show", name, "--file"]).stdout;
    let (old, new) =
        (format!("base_url = \"{real}"), format!("private = true\nbase_url = \"{}", service.origin()));
    assert!(file.contains(&old));
    add(recant, &file.replace(&old, &new)).succeeds().says(&format!("recant vault set {name} --for"));
    set_secret(recant, name, TOKEN, &["--for", &service.origin()]).succeeds();
}

#[track_caller]
fn is_read_back(recant: &Recant, words: &str) {
    let called: Called = call(recant, words).succeeds().json();
    assert_eq!((&*called.outcome, &*called.evidence), ("done", "read_back"), "{called:?}");
}

#[test]
fn github_slack_and_stripe_are_called_as_their_apis_expect() {
    let recant = Recant::up();
    github(&recant);
    slack(&recant);
    stripe(&recant);
    recant.ok(&["connector", "show", "Stripe"]).says("create_refund (writes, moves money, is read back)");
    recant.ok(&["connector", "remove", "slack", "--yes"]);
    assert_eq!(recant.ok(&["connector", "list", "--json"]).json::<Vec<Value>>().len(), 2);
}

fn github(recant: &Recant) {
    let service = Service::start(|seen, stream| match seen.line.replace("/repos/ada/app/", "").as_str() {
        "POST issues/7/comments" | "GET issues/comments/90" => {
            json(stream, 200, json!({"id": 90, "body": "Hi"}))
        }
        "PUT pulls/8/merge" | "GET pulls/8" => json(stream, 200, json!({"merged": true})),
        "POST issues" | "GET issues/7" => {
            json(stream, 200, json!({"id": 1, "number": 7, "title": "Bug", "state": "open"}))
        }
        "PATCH issues/7" => json(stream, 200, json!({"number": 7, "state": "closed"})),
        "GET issues?per_page=5&state=all" | "GET issues/7/comments" => json(stream, 200, json!([])),
        _ => json(stream, 404, json!({"message": "Not Found"})),
    });
    aim(recant, "github", "https://api.github.com", &service);
    let words = |operation: &str, more: &str| format!("github {operation} owner=ada repo=app {more}");
    is_read_back(recant, &words("create_issue", "title=Bug labels=a labels=b"));
    let seen = service.take();
    assert_eq!(seen[0].body.parse::<Value>().unwrap(), json!({"title": "Bug", "labels": ["a", "b"]}));
    for seen in seen {
        assert_eq!(seen.headers["accept"], "application/vnd.github+json");
        assert!(
            seen.headers["user-agent"].starts_with("recant/")
                && seen.headers["authorization"].ends_with(TOKEN)
        );
    }
    is_read_back(recant, &words("comment", "number=7 body=Hi"));
    is_read_back(recant, &words("merge_pull_request", &format!("number=8 sha={}", "a".repeat(40))));
    for (read, more) in [
        ("list_issues", "state=all per_page=5"),
        ("list_comments", "number=7"),
        ("get_pull_request", "number=8"),
    ] {
        assert_eq!(call(recant, &words(read, more)).succeeds().json::<Called>().evidence, "claimed");
    }
    call(recant, &words("get_issue", "number=9")).exits(1).says("Not Found");
    let lie: Called = call(recant, &words("set_issue_state", "number=7 state=closed")).exits(3).json();
    assert!(lie.outcome == "mismatch" && lie.message.contains("state is `open`, not `closed`"), "{lie:?}");
}

fn slack(recant: &Recant) {
    let service = Service::start(|seen, stream| {
        let channel = seen.body.parse::<Value>().unwrap_or_default()["channel"].clone();
        let answer = match (seen.line.as_str(), channel.as_str()) {
            ("POST /api/chat.postMessage" | "POST /api/chat.update", Some("C1")) => {
                json!({"ok": true, "channel": "C1", "ts": "17.001", "text": "a &amp; b"})
            }
            ("GET /api/conversations.replies?channel=C1&ts=17.001", _) => {
                json!({"ok": true, "messages": [{"ts": "17.001", "text": "a &amp; b"}]})
            }
            (
                "GET /api/conversations.list?exclude_archived=true"
                | "GET /api/conversations.history?channel=C1",
                _,
            ) => {
                json!({"ok": true})
            }
            (_, Some("C3")) => json!({"ok": false, "error": "fatal_error"}),
            _ => json!({"ok": false, "error": "channel_not_found"}),
        };
        json(stream, 200, answer)
    });
    aim(recant, "slack", "https://slack.com", &service);
    is_read_back(recant, "slack post_message channel=C1 text=a&b");
    assert_eq!(service.take()[0].headers["content-type"], "application/json; charset=utf-8");
    is_read_back(recant, "slack update_message channel=C1 ts=17.001 text=a&b");
    for read in
        ["slack list_channels", "slack read_channel channel=C1", "slack read_thread channel=C1 ts=17.001"]
    {
        call(recant, read).succeeds();
    }
    call(recant, "slack post_message channel=C2 text=x").exits(1).says("channel_not_found");
    call(recant, "slack post_message channel=C3 text=x").exits(6);
}

fn stripe(recant: &Recant) {
    static HANGS_UP: AtomicBool = AtomicBool::new(true);
    let service = Service::start(|seen, stream| match seen.line.as_str() {
        "POST /v1/refunds" if HANGS_UP.swap(false, Ordering::SeqCst) => Ok(()),
        "POST /v1/refunds" | "GET /v1/refunds/re_1" => {
            json(stream, 200, json!({"id": "re_1", "amount": 1250, "currency": "usd", "status": "succeeded"}))
        }
        "GET /v1/payment_intents/pi_1" => json(stream, 200, json!({"id": "pi_1", "currency": "usd"})),
        "POST /v1/customers" | "GET /v1/customers/cus_1" => {
            json(stream, 200, json!({"id": "cus_1", "email": "a+b@x.test"}))
        }
        _ => json(stream, 404, json!({"error": {"type": "invalid_request_error"}})),
    });
    aim(recant, "stripe", "https://api.stripe.com", &service);
    is_read_back(recant, "stripe create_customer email=a+b@x.test");
    assert_eq!(service.take()[0].body, "email=a%2Bb%40x.test");

    // Naming another currency gets round no rule.
    let refund = "stripe create_refund payment_intent=pi_1 amount=1250 currency=usd";
    call(recant, &refund.replace("usd", "jpy")).exits(1).says("currency is `usd`, not `jpy`");
    assert_eq!(service.take_lines(), ["GET /v1/payment_intents/pi_1"]);

    recant.ok(&["budget", "set", "40", "USD", "--per", "day"]);
    call(recant, refund).exits(6).says("idempotency_key=");
    is_read_back(recant, refund);
    is_read_back(recant, refund);
    call(recant, refund).exits(4).says("budget");
    let posts: Vec<_> = service.take().into_iter().filter(|seen| seen.line.starts_with("POST")).collect();
    let keys: Vec<_> = posts.iter().map(|seen| &seen.headers["idempotency-key"]).collect();
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
    assert_eq!(posts[0].body, "amount=1250&payment_intent=pi_1");
    assert_eq!(posts[0].headers["content-type"], "application/x-www-form-urlencoded");
}
