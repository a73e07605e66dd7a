//! What holds for every route that the server describes.

mod matrix;
mod schema;
mod spoiling;
mod table;
mod tenant;

use std::collections::BTreeSet;

use recant_cluster::Cluster;
use recant_tests::{Postgres, Recant, World};
use serde_json::Value;

use self::table::{FOR_A_SESSION, OPEN_TO_A_VIEWER, OPEN_TO_AN_AGENT, PUBLIC, RELAYED, ROUTES, UNPROVABLE};
use self::tenant::{MARK, Tenant};
use crate::teams::{Api, text};

const INTERNALS: [&str; 8] =
    ["postgres://", "tokio", "deadpool", "panicked", ".rs:", "SELECT ", "/tmp/", "recant_"];

struct Request {
    route: &'static str,
    method: &'static str,
    path: String,
    body: String,
    for_an_outsider: u16,
}

impl Request {
    /// One for each route, with `id` giving what each name stands for.
    fn all(tenant: &Tenant, id: impl Fn(&str) -> String) -> Vec<Self> {
        let request = |&(route, body, for_an_outsider): &(&'static str, &str, u16)| {
            let (method, template) = route.split_once(' ').unwrap();
            let (mut path, mut before) = (String::new(), "");
            for segment in template.split('/').skip(1) {
                let kind =
                    if route.ends_with("}/cut") || route.ends_with("}/stop") { "open" } else { before };
                path += &format!("/{}", if segment.starts_with('{') { id(kind) } else { segment.to_owned() });
                before = segment;
            }
            let values = tenant.ids.keys().map(|&name| (name, id(name))).chain(tenant.addresses.clone());
            let body = values
                .fold(body.to_owned(), |body, (name, value)| body.replace(&format!("<{name}>"), &value));
            Self { route, method, path, body, for_an_outsider }
        };
        ROUTES.iter().map(request).collect()
    }

    fn send(&self, api: &Api) -> (u16, Value) {
        checked(api, self.method, &self.path, &self.body)
    }
}

fn checked(api: &Api, method: &str, path: &str, body: &str) -> (u16, Value) {
    let (status, answer) = api.send(method, path, body);
    if status >= 400 {
        in_the_envelope(&format!("{method} {path:.200} {body:.200}: {status}"), &answer);
    }
    (status, answer)
}

/// Any error has to be in the envelope, short, harmless to a terminal, and free of internals.
fn in_the_envelope(case: &str, answer: &Value) {
    let case = format!("{case} {answer}");
    let fields: BTreeSet<_> = answer.as_object().expect(&case).keys().map(String::as_str).collect();
    assert_eq!(fields, ["code", "correlation_id", "message"].into(), "{case}");
    let message = text(&answer["message"]);
    assert!(message.len() < 700 && !message.contains(['\u{1b}', '\u{202e}', '\r', '\0']), "{case}");
    assert!(!INTERNALS.iter().any(|internal| message.contains(internal)), "{case}");
}

#[test]
fn every_route_keeps_to_its_organisation_its_callers_and_its_description() {
    let world = World { recant: Recant::fresh(), postgres: Postgres::start(&[]) };
    let tenant = Tenant::found(&world);
    let (requests, state) = (Request::all(&tenant, |name| tenant.ids[name].clone()), tenant.state());
    the_description_is_whole_and_strict(&tenant.owner.get("/openapi.json"));
    an_outsider_reaches_nothing(&tenant, &requests);
    assert_eq!(tenant.state(), state);
    lesser_callers_are_refused(&tenant, &requests);
    malformed_input_is_refused(&tenant, &requests);
    assert_eq!(tenant.state(), state);
    tenant.connection.run("SELECT 1");

    Cluster::stop_in(&world.recant.store_folder()).unwrap();
    for request in requests.iter().filter(|request| request.route != "GET /v1/challenge") {
        assert_eq!(request.send(&tenant.owner).0, 503, "{}", request.route);
    }
    let _store = world.recant.store_cluster();
    the_owner_reaches_everything_and_breaks_nothing(&tenant, &requests);
}

fn the_description_is_whole_and_strict(description: &Value) {
    let mut described = BTreeSet::new();
    for (path, item) in description["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            let responses = &operation["responses"];
            assert!(responses["200"].is_object() && responses["default"].is_object(), "{route}");
            assert_eq!(operation["security"].is_array(), PUBLIC.contains(&&*route), "{route}");
            assert_closed(description, &operation["requestBody"], &route);
            described.insert(route);
        }
    }
    let exercised = ROUTES.iter().map(|route| route.0.to_owned()).collect();
    let differing: Vec<_> = described.symmetric_difference(&exercised).collect();
    assert!(differing.is_empty(), "table.rs and the description differ on {differing:?}");
    for reference in description.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(description.pointer(pointer).is_some(), "{pointer} is not described");
    }
}

/// No object with fields, at any depth, takes others.
fn assert_closed(description: &Value, schema: &Value, route: &str) {
    if let Some(reference) = schema["$ref"].as_str() {
        assert_closed(description, description.pointer(&reference[1..]).unwrap(), route);
    }
    assert!(schema["properties"].is_null() || schema["additionalProperties"] == false, "{route}: {schema}");
    let within = schema.as_object().into_iter().flat_map(|fields| fields.values());
    within
        .chain(schema.as_array().into_iter().flatten())
        .for_each(|part| assert_closed(description, part, route));
}

/// The owner of another organisation cannot even tell the first one's ids from made-up ones.
fn an_outsider_reaches_nothing(tenant: &Tenant, requests: &[Request]) {
    let founded = tenant.owner.send("POST", "/v1/orgs", r#"{"name": "beta"}"#).1;
    let outsider = tenant.owner.with(&text(&founded["secret"]));
    let made_up = Request::all(tenant, |name| match &tenant.ids[name] {
        chosen if chosen.contains(MARK) => chosen.replace(MARK, "omega"),
        id => "9".repeat(id.len()),
    });
    for (request, guess) in requests.iter().zip(made_up) {
        let ((status, answer), route) = (request.send(&outsider), request.route);
        assert_eq!(status, request.for_an_outsider, "{route}: {answer}");
        let mut theirs = tenant
            .ids
            .values()
            .map(String::as_str)
            .filter(|id| !request.path.contains(id) && id.len() > 1)
            .chain([MARK]);
        assert_eq!(theirs.find(|mark| answer.to_string().contains(mark)), None, "{route}: {answer}");
        if (&guess.path, &guess.body) != (&request.path, &request.body) {
            let outcome = |(status, answer): (u16, Value)| {
                (status, answer["code"].clone(), answer[0]["rejected"].clone())
            };
            assert_eq!(outcome((status, answer)), outcome(guess.send(&outsider)), "{route}");
        }
    }
}

fn lesser_callers_are_refused(tenant: &Tenant, requests: &[Request]) {
    let secret = &tenant.owner.secret;
    let one_off = format!("{}{}", &secret[..secret.len() - 1], if secret.ends_with('0') { 1 } else { 0 });
    for request in requests.iter().filter(|request| !PUBLIC.contains(&request.route)) {
        let route = request.route;
        for secret in ["", "unknown", &one_off] {
            let (status, answer) =
                checked(&tenant.owner.with(secret), request.method, &format!("{}?x", request.path), "{");
            assert_eq!((status, text(&answer["code"])), (401, "unauthenticated".to_owned()), "{route}");
        }
        if !OPEN_TO_AN_AGENT.contains(&route) {
            assert_eq!(request.send(&tenant.agent_key).0, 403, "{route}");
        }
        if !OPEN_TO_AN_AGENT.contains(&route) && !FOR_A_SESSION.contains(&route) {
            assert!(matches!(request.send(&tenant.session_key).0, 401 | 403), "{route}");
        }
        if request.method != "GET" && !OPEN_TO_A_VIEWER.contains(&route) {
            assert_eq!(request.send(&tenant.viewer).0, 403, "{route}");
        }
    }
}

fn malformed_input_is_refused(tenant: &Tenant, requests: &[Request]) {
    let (owner, oversized) = (&tenant.owner, " ".repeat(3 << 20));
    for Request { route, method, path, body, .. } in requests {
        let owner = tenant.caller_of(route);
        let body = if *route == RELAYED { "" } else { body };
        assert_eq!(checked(owner, method, &format!("{path}?state=sealed"), body).0, 400, "{route}");
        assert_eq!(checked(owner, method, &format!("{path}?{}", "a".repeat(20_000)), body).0, 413, "{route}");
        if *method != "GET" {
            assert_eq!(checked(owner, method, path, &oversized).0, 413, "{route}");
            for body in [&owner.secret, &tenant.database.url]
                .iter()
                .flat_map(|secret| spoiling::malformed(body, secret))
            {
                assert_eq!(checked(owner, method, path, &body).0, 400, "{route} {body:.200}");
            }
        }
    }
    for id in ["-1", "%00", "%ff", "%E2%80%AE", "..%2F..", &"f".repeat(999)] {
        for request in
            Request::all(tenant, |_| id.to_owned()).iter().filter(|request| request.route.contains('{'))
        {
            let (status, takes_any_text) = (request.send(owner).0, request.route.contains("{name}"));
            assert!(status == 400 || (status == 404 && takes_any_text), "{} {id}: {status}", request.route);
        }
    }
}

/// This also shows that the ids which the outsider could not find were real.
fn the_owner_reaches_everything_and_breaks_nothing(tenant: &Tenant, requests: &[Request]) {
    for request @ Request { route, method, path, body, .. } in requests {
        let owner = tenant.caller_of(route);
        for body in spoiling::extreme(body) {
            let (status, answer) = checked(owner, method, path, &body);
            assert!(status < 500, "{route} {body:.200}: {answer}");
        }
        let (status, answer) = request.send(owner);
        assert!(
            matches!(status, 200 | 202 | 409) || UNPROVABLE.contains(route),
            "{route}: {status} {answer}"
        );
    }
}

#[test]
fn guessing_is_slowed_down_and_locks_nobody_out() {
    let owner = Recant::up();
    let (known, newcomer) = (Api::of(&owner), owner.create_key("newcomer"));
    let guess = |number: usize| checked(&known.with(&format!("guess{number}")), "GET", "/v1/identity", "");
    let (_, refusal) = (0..20_000).map(guess).find(|(status, _)| *status != 401).unwrap();
    assert_eq!(refusal["code"], "rate_limited");
    assert_eq!(known.send("GET", "/v1/identity", "").0, 200);
    crate::teams::holder(&known.url, &newcomer);
}
