//! Invitations, roles, SSH sign-in and organisations.

use recant_tests::{Recant, World, wait_for};
use serde_json::{Value, json};

use super::{Api, field, holder, member, say, sign, ssh_key, text, url};
use crate::shop::{FAN_OUT, SHOP};

#[test]
fn each_role_reaches_so_far_and_an_owner_always_remains() {
    let world = World::start();
    let (owner, database) = (&world.recant, world.add("shop", SHOP));
    let session = owner.watch(&database, FAN_OUT).id;
    let [viewer, reviewer, admin] = ["viewer", "reviewer", "admin"].map(|role| member(owner, role, role));

    assert_eq!(viewer.list(), [session.as_str()]);
    let changes: Vec<_> =
        Api::of(&viewer).open_routes().into_iter().filter(|route| !route.starts_with("GET")).collect();
    let harmless = [
        "/v1/rules/check",
        "/v1/rules/replay",
        "/v1/rules/examination",
        "/v1/packs",
        "/v1/reports",
        "/v1/clients",
        "/v1/log/losses",
        "/v1/ssh-keys",
        "/v1/sign-ins",
        "/v1/people/{id}/codes",
    ];
    assert!(changes.iter().all(|route| harmless.iter().any(|path| route.contains(path))), "{changes:?}");
    say(&viewer, "session note last hello");
    say(&viewer, "sync").succeeds().says("rejected 1 decision");
    say(&viewer, "undo last --yes").exits(1).says("needs the role reviewer");
    for line in ["settings --retention 99d", "people invite x", "key list", "rules enforce --yes"] {
        say(&reviewer, line).exits(1).says("needs the role admin");
    }
    reviewer.undo("last").applied();
    for line in [
        "people invite x --role owner",
        "people role admin owner",
        "people role owner viewer",
        "people remove owner --yes",
    ] {
        say(&admin, line).exits(1).says("cannot give or take the role owner");
    }
    for line in ["people code reviewer", "org create mine", "safeguards --undo-second-person on"] {
        say(&admin, line).exits(1).says("needs the role owner");
    }
    for line in ["people role owner admin", "people remove owner --yes"] {
        say(owner, line).exits(4).says("only owner");
    }

    // An admin key votes as its maker, and can make neither a person nor its own successor.
    let script = holder(&url(owner), &admin.create_key("script"));
    assert_eq!(field(&script, "whoami", "person"), field(&admin, "whoami", "person"));
    for line in
        ["people invite puppet", "people code", "key create heir --scope admin@1", "key rotate script"]
    {
        say(&script, line).exits(1).says("only a person");
    }
    say(owner, "key create reviewer --scope admin@1").exits(1).says("named reviewer already");

    // What a person opened, made or was promised goes with their role.
    let code = field(&admin, "people invite friend --role admin", "code");
    let [admins, reviewers] = [&admin, &reviewer].map(|user| user.open(&database).connect());
    say(owner, "people role admin viewer --yes").succeeds().says("will be revoked: script");
    assert!(admins.try_query("SELECT 1").is_err() && reviewers.try_query("SELECT 1").is_ok());
    say(owner, "people role admin admin").succeeds();
    say(&script, "whoami").exits(1).says("valid key");
    say(&Recant::fresh(), &format!("login {} --code {code}", url(owner))).exits(1);
    say(owner, "people remove reviewer --yes").succeeds();
    assert!(reviewers.try_query("SELECT 1").is_err());
    say(&reviewer, "whoami").exits(1).says("valid key");

    let log = Api::of(owner).team_log();
    for line in [
        "owner: invited",
        "viewer: joined",
        "admin: key_created",
        "owner: role_changed",
        "owner: key_revoked",
        "owner: removed",
    ] {
        assert!(log.iter().any(|logged| logged == line), "{line}: {log:?}");
    }

    // Two owners who remove each other at once leave one.
    say(owner, "people role admin owner").succeeds();
    let [first, second] = [owner, &admin].map(|user| (Api::of(user), field(user, "whoami", "person")));
    let remove = |api: &Api, id: &str| api.send("DELETE", &format!("/v1/people/{id}"), "").0;
    let statuses = std::thread::scope(|scope| {
        let other = scope.spawn(|| remove(&first.0, &second.1));
        [remove(&second.0, &first.1), other.join().unwrap()]
    });
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1, "{statuses:?}");
}

#[test]
fn a_code_works_once_and_an_ssh_key_until_it_is_removed() {
    let owner = &Recant::up();
    let (url, laptop, desktop) = (url(owner), Recant::fresh(), Recant::fresh());
    let login = |user: &Recant, how: &str| say(user, &format!("login {url} {how}"));
    let [code, brief, cancelled] =
        ["kim", "lee --expires 1s", "max"].map(|who| field(owner, &format!("people invite {who}"), "code"));
    say(owner, "people uninvite max").succeeds();
    wait_for("a code to expire", || !say(owner, "people invitations").said("lee"));

    let usual = ssh_key(&laptop, ".ssh/id_ed25519", &["ed25519"], "");
    login(&laptop, "--ssh-key").exits(1).says("does not know this SSH key");
    let weak = ssh_key(&laptop, "weak", &["rsa", "-b", "1024"], "");
    login(&laptop, &format!("--code {code} --ssh-key {weak}")).exits(1).says("2048");
    login(&laptop, &format!("--code {code} --ssh-key")).succeeds().says("kim (reviewer)").says("Log key");
    for code in [code, brief, cancelled] {
        login(&desktop, &format!("--code {code}")).exits(1).says("wrong, used or expired");
    }
    for kind in ["rsa", "ecdsa"] {
        let key = ssh_key(&laptop, kind, &[kind], "");
        say(&laptop, &format!("ssh-key add {key}")).succeeds();
        login(&desktop, &format!("--ssh-key {key}")).succeeds().says("kim");
    }
    say(owner, &format!("ssh-key add {usual}")).exits(1).says("another person's");

    // A signature is good once, for one purpose and one server.
    let api = Api::of(owner);
    let proof = |namespace, host: &str| {
        let challenge = text(&api.get("/v1/challenge")["challenge"]);
        let signature = sign(&usual, namespace, &format!("{challenge}\n{}\n{host}\n", "0".repeat(64)));
        json!({"ssh": {"challenge": challenge, "host": host, "signature": signature}}).to_string()
    };
    let (sound, relayed) =
        (proof("recant-sign-in/1", "localhost"), proof("recant-sign-in/1", "other.invalid"));
    let renamed = relayed.replace("other.invalid", "localhost");
    let attempts = [&sound, &sound, &proof("recant-add-key/1", "localhost"), &relayed, &renamed];
    assert_eq!(attempts.map(|body| api.send("POST", "/v1/sign-ins", body).0), [200, 401, 401, 400, 401]);

    let keys: Vec<Value> = say(&laptop, "ssh-key list --json").json();
    say(&laptop, &format!("ssh-key remove {} --yes", text(&keys[2]["fingerprint"]))).succeeds();
    say(&desktop, "whoami").exits(1);
    login(&desktop, &format!("--code {}", field(&laptop, "people code", "code"))).succeeds().says("kim");
    let stolen = Api::of(&laptop);
    say(&laptop, "logout --everywhere").succeeds();
    say(&desktop, "whoami").exits(1);
    assert_eq!(stolen.send("GET", "/v1/me", "").0, 401);
    login(&laptop, "--ssh-key").succeeds();
}

#[test]
fn each_organisation_has_its_own_log_and_down_seals_them_all() {
    let world = World::start();
    let (owner, shop) = (&world.recant, world.add("shop", SHOP));
    let first = owner.watch(&shop, FAN_OUT).id;
    let key = ssh_key(owner, "key", &["ed25519"], "");
    say(owner, &format!("ssh-key add {key}")).succeeds();
    let first_key = field(owner, "whoami", "log_key");
    say(owner, "org create client").succeeds();
    say(owner, "org create client").exits(1).says("already");
    say(owner, "org use client").succeeds();
    assert_ne!(field(owner, "whoami", "log_key"), first_key);
    assert!(owner.list().is_empty());
    let second = owner.open(&world.add("theirs", SHOP)).id;

    say(owner, "org use local").succeeds();
    say(owner, "down").succeeds().says("Sealing 1 session");
    assert_eq!(owner.list(), [first]);
    say(owner, "org use client").succeeds();
    say(owner, "up").succeeds();
    assert_eq!(owner.show(&second).state, "sealed");

    let elsewhere = Recant::fresh();
    say(&elsewhere, &format!("login {} --ssh-key {key}", url(owner))).succeeds().says("2 organisations");
    say(&elsewhere, "org use client").succeeds();
    assert_eq!(elsewhere.list(), [second]);
}
