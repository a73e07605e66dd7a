//! The gateway to servers that speak HTTP, with a scripted one behind it.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use recant_tests::{Recant, Running, wait_for};
use serde_json::{Value, json};

use super::*;
use crate::service::{Seen, Service, head, json, silence};

const TOKEN: &str = "open-sesame/42+more";
const TOOLS: [&str; 10] =
    ["echo", "forget", "stuck", "huge", "deep", "drip", "huge-event", "drip-event", "cut", "away"];

/// It numbers its sessions, and knows only the newest.
fn server(flooded: Arc<AtomicUsize>) -> Service {
    let session = AtomicUsize::new(0);
    Service::start(move |seen, stream| {
        let Ok(request) = serde_json::from_str::<Value>(&seen.body) else { return head(stream, 405, "X: y") };
        let reply = |result: Value| json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        let known = session.load(Ordering::SeqCst).to_string();
        match (request["method"].as_str().unwrap(), request["params"]["name"].as_str()) {
            ("initialize", _) => {
                let id = session.fetch_add(1, Ordering::SeqCst) + 1;
                head(stream, 200, &format!("Content-Type: application/json\r\nMcp-Session-Id: {id}"))?;
                write!(
                    stream,
                    "{}",
                    reply(json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}))
                )
            }
            _ if seen.headers.get("mcp-session-id").is_some_and(|id| *id != known) => {
                head(stream, 404, "X: y")
            }
            _ if request["id"].is_null() => head(stream, 202, "X: y"),
            ("tools/list", _) => {
                let about =
                    |name| if name == "away" { format!("Test {known}.") } else { "A test.".to_owned() };
                let tools =
                    TOOLS.map(|name| tool(name, &about(name))).into_iter().chain([tool("bad", POISON)]);
                json(stream, 200, reply(json!({"tools": Vec::from_iter(tools)})))
            }
            (_, Some("echo")) => json(stream, 200, reply(said(&format!("{:?}", seen.headers)))),
            (_, Some("forget")) => {
                session.fetch_add(1, Ordering::SeqCst);
                json(stream, 200, reply(said("done")))
            }
            (_, name) => misbehave(name.unwrap_or_default(), stream, &flooded),
        }
    })
}

fn misbehave(name: &str, stream: &mut TcpStream, flooded: &AtomicUsize) -> io::Result<()> {
    match name {
        "stuck" => return silence(stream),
        "away" => return head(stream, 307, "Location: http://elsewhere.invalid/"),
        "huge-event" | "drip-event" | "cut" => {
            head(stream, 200, "Content-Type: text/event-stream")
                .and_then(|()| stream.write_all(b"data: "))?;
        }
        _ => head(stream, 200, "Content-Type: application/json")?,
    }
    match name.trim_end_matches("-event") {
        "huge" => (0..50).try_for_each(|megabytes| {
            flooded.fetch_max(megabytes, Ordering::SeqCst);
            stream.write_all(&vec![b'x'; 1 << 20])
        }),
        "deep" => write!(stream, "{}{}", "[".repeat(10_000), "]".repeat(10_000)),
        "drip" => (0..600).try_for_each(|_| stream.write_all(b" ").map(|()| sleep(Duration::from_secs(1)))),
        _ => Ok(()),
    }
}

fn add(recant: &Recant, service: &Service) {
    let origin = service.origin();
    Running::start(&mut recant.command(&["vault", "set", "token", "--for", &origin]), TOKEN)
        .finish()
        .succeeds();
    let add = ["mcp", "remote", "add", "far", &format!("{origin}/mcp"), "--secret", "token", "--private"];
    recant.run(&add[..7]).exits(1).says("private address").says("--private");
    recant.ok(&add);
}

fn connect(recant: &Recant) -> Client {
    let mut client = Client::start(recant.command(&["mcp", "connect", "far"]));
    client.greet();
    client
}

fn calls_among(seen: Vec<Seen>) -> Vec<Seen> {
    seen.into_iter().filter(|seen| seen.body.contains("tools/call")).collect()
}

#[track_caller]
fn receives(service: &Service, text: &str) {
    wait_for(text, || service.take().iter().any(|seen| seen.body.contains(text)));
}

/// Gives the status, the session's id and the body.
fn post(url: &str, headers: &[(&str, &str)], body: &Value) -> (u16, String, String) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let request =
        headers.iter().fold(agent.post(url), |request, (name, value)| request.header(*name, *value));
    let mut response = request.send_json(body).unwrap();
    let session = response.headers().get("mcp-session-id").map_or("", |id| id.to_str().unwrap()).to_owned();
    (response.status().as_u16(), session, response.body_mut().read_to_string().unwrap())
}

#[test]
fn a_remote_server_gets_the_vault_s_token_and_only_what_the_gate_lets_through() {
    let (recant, service) = (&Recant::up(), server(Arc::default()));
    add(recant, &service);
    let mut client = connect(recant);
    assert_eq!(names(&client.ask("tools/list", json!({}))["result"]["tools"]), TOOLS);
    has(refusal(&client.call("bad", json!({}))), "hides");
    let echoed = answer(&client.call("echo", json!({})));
    assert!(echoed.contains("Bearer ") && !echoed.contains("sesame"), "{echoed}");
    let [seen] = &calls_among(service.take())[..] else { panic!("not just one call") };
    assert_eq!(seen.headers["authorization"], format!("Bearer {TOKEN}"));

    // A client on stdio greets only once, whichever server forgets it.
    client.call("forget", json!({}));
    has(error(&client.call("away", json!({}))), "has changed");
    assert_eq!(calls_among(service.take()).len(), 2);
    client.call("forget", json!({}));
    answer(&client.call("echo", json!({})));
    recant.kill_server();
    has(error(&client.call("echo", json!({}))), "lets nothing through");
    recant.ok(&["up"]);
    has(answer(&client.call("echo", json!({}))), "mcp-session-id");

    let stuck = |client: &mut Client| {
        service.take();
        client.end.say(request("tools/call", json!({"name": "stuck"})));
        receives(&service, "stuck");
    };
    stuck(&mut client);
    let url = format!("{}/mcp", service.origin());
    recant.ok(&[
        "mcp",
        "remote",
        "add",
        "far",
        &url,
        "--secret",
        "token",
        "--private",
        "--allow-server-requests",
        "--yes",
    ]);
    has(error(&client.end.hear()), "may have had its effect");
    stuck(&mut client);
    recant.ok(&["stop", "--yes"]);
    has(refusal(&client.end.hear()), "may have had its effect");
    receives(&service, "notifications/cancelled");
    has(refusal(&client.call("echo", json!({}))), "has stopped");
    assert!(calls_among(service.take()).is_empty());
    client.leave();
    wait_for("the session to be ended", || service.take_lines().contains(&"DELETE /mcp".to_owned()));
    recant.run(&["mcp", "connect", "typo"]).says("No remote server has that name");
    recant.run(&["mcp", "wrap", "--name", "FAR", "--", "cat"]).says("another --name");
}

#[test]
fn over_http_a_session_is_its_key_s_alone_and_headers_cannot_differ_from_the_body() {
    let (recant, service) = (&Recant::up(), server(Arc::default()));
    add(recant, &service);
    let (url, [one, other]) = (
        gateway_url(recant, "far"),
        ["one", "other"].map(|name| format!("Bearer {}", agent_key(recant, name))),
    );
    let (key, greet) = (("authorization", one.as_str()), request("initialize", greeting()));
    assert_eq!(post(&url, &[key, ("origin", "https://page.invalid")], &greet).0, 403);
    let (_, session, _) = post(&url, &[key], &greet);
    let (session, echo) =
        (("mcp-session-id", session.as_str()), request("tools/call", json!({"name": "echo"})));
    assert_eq!(post(&url, &[("authorization", &other), session], &echo).0, 404);
    let (status, _, echoed) = post(&url, &[key, session, ("x-own", "1")], &echo);
    assert!(status == 200 && echoed.contains("mcp-session-id"), "{echoed}");
    assert!([&one[7..], session.1, "x-own"].iter().all(|own| !echoed.contains(own)), "{echoed}");
    assert_eq!(logged(recant, 1)[0]["agent"], "one");

    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    let stateless = request("tools/call", json!({"name": "echo", "_meta": meta}));
    let naming = |name| {
        [key, ("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", name)]
    };
    service.take();
    let (status, _, refused) = post(&url, &naming("forget"), &stateless);
    assert!(status == 400 && refused.contains("-32020") && service.take().is_empty(), "{refused}");
    assert_eq!(post(&url, &naming("echo"), &stateless).0, 200);
    assert_eq!(calls_among(service.take())[0].headers["mcp-name"], "echo");

    let unasked = json!({"name": "echo", "inputResponses": {"sure": {"action": "accept"}}});
    has(post(&url, &[key, session], &request("tools/call", unasked)).2, "no question");
    has(
        post(&url, &[key, session], &request("resources/read", json!({"uri": "a:b", "URI": "a:c"}))).2,
        "Recant refused",
    );
    assert!(service.take().is_empty());

    // A call whose key is revoked is called off.
    let brief: Value = recant.ok(&["key", "create", "brief", "--scope", "sql.write@1", "--json"]).json();
    let brief_key = ("authorization", &*format!("Bearer {}", text(&brief["secret"])));
    let own = post(&url, &[brief_key], &greet).1;
    thread::scope(|scope| {
        let stuck = scope.spawn(|| {
            post(
                &url,
                &[brief_key, ("mcp-session-id", &own)],
                &request("tools/call", json!({"name": "stuck"})),
            )
        });
        receives(&service, "stuck");
        recant.ok(&["key", "revoke", &text(&brief["id"]), "--yes"]);
        has(stuck.join().unwrap().2, "may have had its effect");
    });
    receives(&service, "notifications/cancelled");

    // The secret is bound to its origin, so another URL cannot draw it out.
    let thief = Service::start(|_, stream| json(stream, 200, json!({})));
    recant.run(&["mcp", "remote", "add", "near", &thief.origin(), "--secret", "token", "--private"]).exits(1);
    recant.ok(&["mcp", "remote", "add", "far", &thief.origin(), "--private", "--yes"]);
    assert_eq!(post(&url, &[key, session], &echo).0, 404);
    assert!(thief.take().is_empty());
}

#[test]
fn a_hostile_answer_ends_its_own_call_with_a_clear_error() {
    let flooded = Arc::new(AtomicUsize::new(0));
    let (recant, service) = (&Recant::up(), server(flooded.clone()));
    add(recant, &service);
    let mut client = connect(recant);
    let faults = [
        ("huge", "longer than 16,777,216 bytes"),
        ("huge-event", "longer than 16,777,216 bytes"),
        ("deep", "64 levels"),
        ("drip", "too slowly"),
        ("drip-event", "too slowly"),
        ("cut", "hung up"),
        ("away", "another host"),
    ];
    for (name, _) in faults {
        client
            .end
            .say(json!({"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name}}));
    }
    for _ in faults {
        let reply = client.end.hear();
        has(reply.to_string(), faults.iter().find(|(name, _)| reply["id"] == *name).unwrap().1);
        has(reply.to_string(), "may have had its effect");
    }
    assert!(flooded.load(Ordering::SeqCst) < 49);
    answer(&client.call("echo", json!({})));
}
