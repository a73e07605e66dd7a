//! `recant-server` on its own, as a team runs it.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::process::Command;

use recant_tests::{Postgres, Recant, Running, binary, run, wait_for};
use serde::Deserialize;
use serde::de::IgnoredAny;
use ureq::http::Request;

use crate::shop::{FAN_OUT, SHOP};

struct Server {
    url: String,
    secret: String,
    _process: Running,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    code: String,
    message: String,
    correlation_id: String,
}

impl Server {
    fn start(postgres: &Postgres, operator: &Recant) -> Self {
        let store = postgres.create("store", "");
        let command = |name| {
            let mut command = Command::new(binary("recant-server"));
            command.args([name, "--store", &store.url, "--key-file"]).arg(operator.folder().join("root.key"));
            command
        };
        let secret = run(&mut command("init")).succeeds().stdout.trim().to_owned();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [api, gateway] = listeners.map(|listener| listener.local_addr().unwrap().to_string());
        let mut process =
            Running::start(command("serve").args(["--listen", &api, "--gateway-listen", &gateway]), "");
        let url = format!("http://{api}");
        wait_for("the server", || {
            assert!(!process.has_ended(), "{}", process.so_far());
            agent().get(format!("{url}/v1/health")).call().is_ok()
        });
        Self { url, secret, _process: process }
    }

    fn send(&self, method: &str, path: &str, secret: Option<&str>, body: &str) -> (u16, String) {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(secret) = secret {
            request = request.header("authorization", format!("Bearer {secret}"));
        }
        let request = request.header("content-type", "application/json").body(body).unwrap();
        let mut response = agent().run(request).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

#[track_caller]
fn assert_error((status, body): (u16, String), expected: (u16, &str)) {
    let envelope: Envelope = serde_json::from_str(&body).unwrap_or_else(|_| panic!("{status}: {body}"));
    assert_eq!((status, envelope.code.as_str()), expected, "{body}");
    assert!(!envelope.message.is_empty() && !envelope.correlation_id.is_empty(), "{body}");
}

#[test]
fn every_route_is_described_needs_a_key_and_fails_in_one_envelope() {
    #[derive(Deserialize)]
    struct Description {
        paths: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
    }
    let (postgres, operator) = (Postgres::start(&[]), Recant::fresh());
    let server = Server::start(&postgres, &operator);
    let Description { mut paths } =
        serde_json::from_str(&server.send("GET", "/openapi.json", None, "").1).unwrap();
    paths.retain(|path, _| {
        !["/v1/health", "/v1/challenge", "/v1/sign-ins", "/openapi.json"].contains(&path.as_str())
    });
    assert!(paths.contains_key("/v1/sessions/{id}/undos"), "{:?}", paths.keys());

    for (path, methods) in &paths {
        let segments = path
            .split('/')
            .map(|segment| if segment.starts_with('{') { "0123456789abcdef" } else { segment });
        let path = segments.collect::<Vec<_>>().join("/");
        for (method, secret) in methods.keys().flat_map(|method| [(method, None), (method, Some("wrong"))]) {
            println!("case: {method} {path}");
            assert_error(server.send(&method.to_uppercase(), &path, secret, ""), (401, "unauthenticated"));
        }
    }

    let send = |method, path, body| server.send(method, path, Some(&server.secret), body);
    assert_error(send("GET", "/v1/nothing", ""), (404, "not_found"));
    assert_error(send("GET", "/v1/sessions/0123456789abcdef", ""), (404, "not_found"));
    assert_error(send("GET", "/v1/sessions/not-an-id", ""), (400, "invalid_input"));
    assert_error(send("PUT", "/v1/sessions", ""), (405, "method_not_allowed"));
    assert_error(send("POST", "/v1/sessions", "{"), (400, "invalid_input"));
    assert_error(
        send("POST", "/v1/keys", r#"{"name": "a\u0000b", "scope": "admin@1"}"#),
        (400, "invalid_input"),
    );
}

#[test]
fn a_team_server_does_the_whole_job() {
    let (postgres, user) = (Postgres::start(&[]), Recant::fresh());
    let server = Server::start(&postgres, &user);
    run(user.command(&["login", &server.url]).env("RECANT_KEY", "wrong")).exits(1);
    run(user.command(&["login", &server.url]).env("RECANT_KEY", &server.secret)).succeeds();

    let database = postgres.create("shop", SHOP);
    let before = database.rows();
    user.add(&database);
    assert_eq!(user.watch(&database, FAN_OUT).told_and_changed(), [(Some(1), 301)]);
    user.undo("last").applied();
    assert_eq!(database.rows(), before);

    // As text, and as `bytea` is printed.
    let store = format!("{:?}", postgres.database("store").rows());
    for secret in [postgres.cluster.password(), &server.secret, "c1@example.com", FAN_OUT] {
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        assert!(!store.contains(secret) && !store.contains(&hex), "the store holds {secret} in the clear");
    }
}
