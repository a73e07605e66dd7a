//! What holds even against someone who has read the sign-in file: an SSH signature, and a second person.

use std::process::Command;

use recant_shared::id::Digest;
use recant_tests::{Recant, Running, Terminal, World, run, wait_for};

use super::{Api, field, holder, member, say, sign, ssh_key, text, url};
use crate::shop::{FAN_OUT, SHOP};

pub fn ask_for_the_undo(terminal: &mut Terminal) {
    terminal.wait_to_show("undo 301 rows");
    terminal.press("u");
    terminal.wait_to_show(">[ Cancel ]    [ Undo 301 rows in shop ]");
    terminal.press("\t");
    terminal.wait_to_show(">[ Undo 301 rows in shop ]");
    terminal.press_after_a_pause("\r");
}

/// The header's value for one POST.
fn confirmation(api: &Api, key: &str, path: &str, body: &str) -> String {
    let challenge = text(&api.get("/v1/challenge")["challenge"]);
    let (org, credential) = (text(&api.get("/v1/identity")["org"]), text(&api.get("/v1/me")["credential"]));
    let statement =
        format!("{challenge}\n{org}\n{credential}\nPOST {path}\n{}\n", Digest::of(body.as_bytes()));
    let signature = sign(key, "recant-confirmation/1", &statement);
    format!("{challenge} {}", signature.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}

#[test]
fn a_confirmation_is_one_persons_for_one_request() {
    let owner = &Recant::up();
    let (kim, script) = (member(owner, "kim", "admin"), holder(&url(owner), &owner.create_key("script")));
    say(owner, "safeguards --ssh-confirmation on").exits(1).says("you have none");
    let [key, kims, spare] = [(owner, "key"), (&kim, "key"), (owner, "spare")]
        .map(|(user, name)| ssh_key(user, name, &["ed25519"], ""));
    say(owner, &format!("ssh-key add {key}")).succeeds();
    say(owner, "safeguards --ssh-confirmation on").succeeds().says("can confirm nothing: kim");

    let api = Api::of(owner);
    let unsigned: Vec<_> = (api.routes("0123456789abcdef").into_iter())
        .filter(|(_, method, path)| {
            method != "GET" && api.send(method, path, "").1["code"] != "needs_confirmation"
        })
        .map(|(name, ..)| name)
        .collect();
    let widening_nothing = [
        "POST /v1/approvals/{id}/deny",
        "POST /v1/clients",
        "POST /v1/connector-calls",
        "POST /v1/connector-checks",
        "DELETE /v1/databases/{id}/keys",
        "POST /v1/decisions",
        "POST /v1/inspections",
        "DELETE /v1/invitations/{id}",
        "DELETE /v1/keys/{id}",
        "POST /v1/log/losses",
        "POST /v1/mail/test",
        "POST /v1/mcp/pipe",
        // It only finishes a login, which was signed.
        "POST /v1/mcp/remotes/{name}/grants",
        "POST /v1/mcp/remotes/{name}/mcp",
        "DELETE /v1/mcp/remotes/{name}/mcp",
        "POST /v1/packs",
        "POST /v1/reports",
        "POST /v1/rules/check",
        "POST /v1/rules/examination",
        "POST /v1/rules/replay",
        "POST /v1/session-queries",
        "POST /v1/sessions",
        "POST /v1/sessions/{id}/cut",
        "POST /v1/sessions/{id}/stop",
        "POST /v1/sessions/{id}/undo-preview",
        "POST /v1/sessions/{id}/undo-script",
        "DELETE /v1/sign-ins/{id}",
        "POST /v1/stop",
        "POST /v1/suggestions/decisions",
        "POST /v1/suggestions/refresh",
        "POST /v1/webhook/test",
        "DELETE /v1/wording",
    ];
    assert_eq!(unsigned, widening_nothing);
    say(&script, "settings --retention 99d").exits(1).says("no SSH key was found");
    say(&kim, &format!("ssh-key add {kims}")).exits(1).says("recant people code");
    let code = field(owner, "people code kim", "code");
    say(&kim, &format!("login {} --code {code} --ssh-key {kims}", url(owner))).succeeds();
    say(&kim, "settings --retention 99d").succeeds();

    let (path, body) = ("/v1/settings", r#"{"retention_seconds": 9999999}"#);
    let send = |path, body, confirmation: &str| api.send_with("POST", path, body, Some(confirmation)).0;
    let sound = confirmation(&api, &key, path, body);
    assert_eq!(send(path, r#"{"retention_seconds": 1}"#, &sound), 403);
    assert_eq!(send("/v1/keys", body, &sound), 403);
    assert_eq!(Api::of(&script).send_with("POST", path, body, Some(&sound)).0, 403);
    for others in [&kims, &spare] {
        assert_eq!(send(path, body, &confirmation(&api, others, path, body)), 403);
    }
    assert_eq!(
        [send(path, body, "x y"), send(path, body, &sound), send(path, body, &sound)],
        [403, 200, 403]
    );

    let id = field(owner, &format!("ssh-key add {key}"), "id");
    say(owner, &format!("ssh-key remove {id} --yes")).exits(4).says("add another first");

    // With the private key in ssh-agent alone.
    let socket = owner.folder().join("agent.socket");
    let _agent = Running::start(Command::new("ssh-agent").arg("-Da").arg(&socket), "");
    wait_for("ssh-agent", || {
        run(Command::new("ssh-add").arg(&key).env("SSH_AUTH_SOCK", &socket)).code == Some(0)
    });
    std::fs::remove_file(&key).unwrap();
    let mut turn_off = owner.command(&["safeguards", "--ssh-confirmation", "off"]);
    run(turn_off.env("RECANT_SSH_KEY", format!("{key}.pub"))).exits(1).says("did not sign");
    run(turn_off.env("SSH_AUTH_SOCK", &socket)).succeeds();
    say(&script, "settings --retention 200d").succeeds();
}

#[test]
fn an_undo_takes_two_people_and_the_ui_asks_for_a_passphrase() {
    let world = World::start();
    let (owner, database) = (&world.recant, world.add("shop", SHOP));
    let session = owner.watch(&database, FAN_OUT);
    let [kim, lee] = ["kim", "lee"].map(|name| member(owner, name, "reviewer"));
    let script = holder(&url(owner), &owner.create_key("script"));
    say(owner, "safeguards --undo-second-person on").succeeds();

    lee.undo("last").refused("needs_second_person");
    say(owner, "people remove lee --yes").succeeds();
    for same_person in [owner, owner, &script] {
        same_person.undo("last").refused("needs_second_person");
    }
    say(&kim, "session leave-out last --table public.customer").succeeds();
    say(&kim, "undo last --yes").exits(4).says("Have them run: recant undo");
    say(&kim, "session put-back last --table public.customer").succeeds();
    assert_eq!(database.text("SELECT sum(discount) FROM orders"), "4500");

    let kims = ssh_key(&kim, "key", &["ed25519"], "open sesame");
    let mut terminal = Terminal::start(&kim.command(&["ssh-key", "add", &kims]));
    terminal.wait_to_show("passphrase");
    terminal.press("open sesame\r");
    assert_eq!(terminal.finish(), 0);
    say(owner, &format!("ssh-key add {}", ssh_key(owner, "key", &["ed25519"], ""))).succeeds();
    say(owner, "safeguards --ssh-confirmation on").succeeds();
    owner.undo("last").refused("needs_second_person");

    let mut terminal = Terminal::start(&kim.command(&["open", &session.id]));
    ask_for_the_undo(&mut terminal);
    terminal.wait_to_show("passphrase");
    assert!(!terminal.screen().alternate_screen());
    terminal.press("\x03");
    terminal.wait_to_show("did not sign");
    terminal.press_after_a_pause("\r");
    ask_for_the_undo(&mut terminal);
    wait_for("the second prompt", || terminal.screen().contents().matches("passphrase").count() == 2);
    terminal.press("open sesame\r");
    terminal.wait_to_show("301 rows changed");
    assert_eq!(database.text("SELECT sum(discount) FROM orders"), "0");
    terminal.press("\x03");
    assert_eq!(terminal.finish(), 0);
}
