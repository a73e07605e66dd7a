//! What an agent's key reaches, and how it ends.

use std::time::Duration;

use recant_tests::{Connection, Recant, Running, World, binary, run, wait_for};
use serde_json::{Value, json};

use super::{Api, field, holder, member, say, text, url};
use crate::shop::{FAN_OUT, SHOP, email, set_email};

fn agent(owner: &Recant, terms: &str) -> Recant {
    holder(&url(owner), &field(owner, &format!("key create {terms}"), "secret"))
}

fn is_open(connection: &Connection) -> bool {
    connection.try_query("SELECT 1").is_ok()
}

#[test]
fn an_agents_key_reaches_its_own_sessions_and_nothing_else() {
    let world = World::start();
    let (owner, shop, other) = (&world.recant, world.add("shop", SHOP), world.add("other", SHOP));
    let writer = agent(owner, "writer --scope sql.write@1 --db shop");
    let reader = agent(owner, "reader --scope sql.read@1");

    let watch = [&["watch", "--agent", "someone", "--"], &shop.psql()[..]].concat();
    Running::start(&mut writer.command(&watch), &set_email(1, "new")).finish().succeeds().says("sealed");
    assert_eq!(field(owner, "session show last", "agent"), "writer");
    reader.try_watch(&shop, "SELECT count(*) FROM orders").succeeds().says("312");
    reader.try_watch(&shop, &set_email(1, "newer")).says("read-only");
    assert_eq!(email(&shop, 1), "new");
    assert!(writer.status().online);

    let (api, databases) = (Api::of(&writer), Api::of(owner).get("/v1/databases"));
    let reachable = [
        "POST /v1/connector-calls",
        "GET /v1/databases",
        "GET /v1/identity",
        "POST /v1/mcp/pipe",
        "GET /v1/mcp/remotes/{name}/mcp",
        "POST /v1/mcp/remotes/{name}/mcp",
        "DELETE /v1/mcp/remotes/{name}/mcp",
        "GET /v1/me",
        // Only as far as the check of its body. The test of all routes sends it a sound one.
        "POST /v1/session-queries",
        "GET /v1/sessions",
        "POST /v1/sessions",
        "GET /v1/sessions/{id}",
        "POST /v1/sessions/{id}/cut",
        "POST /v1/sessions/{id}/stop",
    ];
    assert_eq!(api.open_routes(), reachable);
    assert_eq!(api.get("/v1/databases"), json!([databases[1]]));
    let elsewhere = json!({"database": databases[0]["id"], "agent": "writer"});
    assert_eq!(api.send("POST", "/v1/sessions", &elsewhere.to_string()).0, 403);

    // Made by the same person as the key, and still not the key's.
    let (owners, readers, own) = (owner.open(&shop), reader.open(&other), writer.open(&shop));
    for id in [&owners.id, &readers.id] {
        for (method, action) in [("GET", ""), ("POST", "/cut"), ("POST", "/stop")] {
            assert_eq!(api.send(method, &format!("/v1/sessions/{id}{action}"), "").0, 403, "{action}");
        }
    }
    assert_eq!(api.get("/v1/sessions").as_array().unwrap().len(), 1);
    say(&writer, &format!("session cut {}", own.id)).succeeds().says("carries on");
    say(&writer, "session stop").succeeds().says("sealed");
    assert!(is_open(&owners.connect()) && is_open(&readers.connect()));

    for scope in ["Admin@1", "admin@1 ", "sql.read@1 admin@1", "ad\u{200b}min@1", "sql.read@2"] {
        let body = json!({"name": "wide", "scope": scope}).to_string();
        assert_eq!(Api::of(owner).send("POST", "/v1/keys", &body).0, 400, "{scope}");
    }
}

#[test]
fn a_key_that_ends_takes_its_connections_along_and_looks_like_any_wrong_key() {
    let world = World::start();
    let (owner, shop) = (&world.recant, world.add("shop", SHOP));
    let [revoked, bound, rotated, expiring] = ["revoked", "bound --db shop", "rotated", "expiring"]
        .map(|key| agent(owner, &format!("{key} --scope sql.write@1")));
    let sessions = [&revoked, &bound, &rotated, &expiring].map(|agent| agent.open(&shop));
    let connections = sessions.each_ref().map(|session| session.connect());
    let still_open = || connections.each_ref().map(is_open);

    connections[0].run(&format!("BEGIN; {}", set_email(1, "never")));
    say(owner, "key revoke revoked").succeeds();
    assert_eq!(still_open(), [false, true, true, true]);
    assert_eq!(email(&shop, 1), "c1@example.com");
    say(owner, "key revoke --db shop").succeeds().says("1 key");
    assert_eq!(still_open(), [false, false, true, true]);

    let successor = holder(&url(owner), &field(owner, "key rotate rotated --overlap 1h", "secret"));
    assert_eq!(field(&successor, "whoami", "credential"), field(&rotated, "whoami", "credential"));
    assert_eq!(still_open(), [false, false, true, true]);
    say(owner, "key rotate rotated").succeeds();
    assert_eq!(still_open(), [false, false, false, true]);

    // Nothing is asked of the server at the moment when this one lapses.
    let brief = field(owner, "key rotate expiring --overlap 1s --expires 1s", "secret");
    wait_for("the secret to lapse", || !is_open(&connections[3]));
    wait_for("the key to expire", || say(owner, "key list").said("expired"));
    for session in &sessions {
        wait_for("the seal", || owner.show(&session.id).state == "sealed");
    }

    let one_off = |secret: &str| {
        format!("{}{}", &secret[..secret.len() - 1], if secret.ends_with('a') { 'b' } else { 'a' })
    };
    let ended = [&revoked, &bound, &rotated, &successor, &expiring].map(|agent| Api::of(agent).secret);
    for secret in
        ended.into_iter().chain([brief, one_off(&Api::of(owner).secret), "unknown".into(), String::new()])
    {
        let (status, body) = Api { url: url(owner), secret }.send("GET", "/v1/me", "");
        assert_eq!(
            (status, text(&body["code"]), text(&body["message"])),
            (401, "unauthenticated".into(), "This request needs a valid key.".into())
        );
    }
    let live = owner.open(&shop);
    let config: tokio_postgres::Config = live.url.parse().unwrap();
    let (user, password) =
        (config.get_user().unwrap(), str::from_utf8(config.get_password().unwrap()).unwrap());
    let stranger = live.url.replace(user, "recant_0123456789abcdef");
    for url in [
        &sessions[0].url,
        &stranger,
        &live.url.replace(password, &one_off(password)),
        &live.url.replace(password, ""),
    ] {
        let error = Connection::try_open(url).err().unwrap();
        assert_eq!(error.code().map(|code| code.code()), Some("28P01"), "{error:?}");
    }
    live.stop();

    // A secret that lapses while the server is down is not let back in, nor one whose database is gone.
    let sleeper = agent(owner, "sleeper --scope sql.write@1 --db shop");
    let session = sleeper.open(&shop);
    let successor = holder(&url(owner), &field(owner, "key rotate sleeper --overlap 1s", "secret"));
    owner.kill_server();
    std::thread::sleep(Duration::from_secs(1));
    say(owner, "up").succeeds();
    assert!(Connection::try_open(&session.url).is_err());
    owner.remove(&shop);
    say(&successor, "whoami").exits(1);
    let keys: Vec<Value> = say(owner, "key list --all --json").json();
    assert_eq!(
        keys.iter().map(|key| text(&key["state"])).collect::<Vec<_>>(),
        ["revoked", "expired", "revoked", "active", "unbound"]
    );
}

#[test]
fn a_key_counts_as_whoever_was_given_its_secret() {
    let world = World::start();
    let (owner, shop) = (&world.recant, world.add("shop", SHOP));
    let (kim, script) = (member(owner, "kim", "admin"), agent(owner, "script --scope admin@1"));
    say(owner, "rules enforce --yes").succeeds();
    say(owner, "settings --hold 0s --second-person on").succeeds();
    // Kim takes the key over, so its sessions are hers.
    agent(owner, "bot --scope sql.write@1");
    let bot = holder(&url(owner), &field(&kim, "key rotate bot", "secret"));
    bot.try_watch(&shop, FAN_OUT).says("approval");
    let id = text(&say(owner, "approval list --json").json::<Value>()[0]["id"]);
    let approve = format!("approval approve {id} --yes");

    say(&bot, &approve).exits(1).says("only its own sessions");
    let inside = format!("RECANT_HOME={} {} {approve}", owner.home().display(), binary("recant").display());
    run(&mut owner.watch_command(&shop, &["sh", "-c", &inside])).exits(1).says("from inside");
    say(&kim, &approve).exits(1).says("You opened this session");
    assert_eq!(shop.text("SELECT sum(discount) FROM orders"), "0");
    say(&script, &approve).succeeds();
    bot.try_watch(&shop, FAN_OUT).succeeds();
    assert_eq!(shop.text("SELECT sum(discount) FROM orders"), "4500");
}
