//! Back up, destroy, restore.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use recant_tests::{
    Connection, Outcome, Postgres, Recant, Running, TeamServer, World, binary, run, wait_for,
};
use serde_json::{Value, json};

use crate::shop::{FAN_OUT, SHOP, email, set_email};

/// Runs `recant-server backup` in `folder`, which gets a root for backups and a key for them.
pub struct Operator<'a> {
    folder: &'a Path,
    recipient: String,
}

impl<'a> Operator<'a> {
    pub fn new(folder: &'a Path) -> Self {
        fs::create_dir(folder.join("backups")).unwrap();
        let mut operator = Self { folder, recipient: "none yet".to_owned() };
        operator.recipient = operator.say(None, "keygen identity").succeeds().stdout.trim().to_owned();
        operator
    }

    pub fn say(&self, server: Option<&TeamServer>, line: &str) -> Outcome {
        let mut command =
            server.map_or_else(|| Command::new(binary("recant-server")), |server| server.command(&[]));
        command
            .current_dir(self.folder)
            .env("RECANT_BACKUP_ROOT", "backups")
            .env("RECANT_BACKUP_RECIPIENT", &self.recipient);
        run(command.arg("backup").args(line.split(' ')))
    }
}

#[test]
fn after_a_restore_on_a_new_machine_old_sessions_are_undone_and_old_packs_verify() {
    let (owner, postgres) = (Recant::fresh(), Postgres::start(&[]));
    let (mut server, operator) = (TeamServer::start(&owner, &[]), Operator::new(owner.folder()));
    let shop = postgres.create("shop", SHOP);
    owner.add(&shop);
    let before = shop.rows();
    let (kept, behind) = (owner.watch(&shop, FAN_OUT).id, owner.invite("behind"));
    behind.ok(&["sync"]);
    owner.ok(&["pack", "build", "--out", "earlier"]);
    operator.say(Some(&server), "create monday").succeeds();
    for file in fs::read_dir(owner.folder().join("backups/monday")).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        assert!(
            !["AGE-SECRET", "PGDMP", "shop"]
                .iter()
                .any(|plain| bytes.windows(plain.len()).any(|part| part == plain.as_bytes()))
        );
    }

    // The backup has none of this. The session is still open, and its slot holds WAL, when the machine is lost.
    let lost = owner.open(&shop);
    lost.run(&set_email(2, "later"));
    owner.ok(&["session", "note", &kept, "seen only here"]);
    owner.ok(&["pack", "build", "--out", "later"]);
    server.kill();
    fs::remove_file(&server.key_file).unwrap();
    server.postgres = Postgres::start(&[]);
    server.store = server.postgres.create("another", "");
    operator.say(Some(&server), "restore monday --identity identity").succeeds().says("verified 1 log");
    server.start_again();
    wait_for("the lost session's slot to go", || shop.slots() == 0);

    behind.ok(&["sync"]);
    owner.run(&["sync"]).exits(3).says("RESTORED").says("--accept-restore");
    owner.run(&["undo", &kept, "--yes"]).exits(3);
    owner.run(&["sync", "--accept-restore"]).exits(2).says("lacks the last");
    let accepted = owner.ok(&["sync", "--accept-restore", "--yes"]).never_says("VERIFICATION FAILED");
    let copy = accepted.stderr.lines().find_map(|line| line.split_once("is kept in ")).unwrap().1;
    assert!(String::from_utf8_lossy(&fs::read(copy).unwrap()).contains("seen only here"));
    assert_eq!(owner.list(), [kept.as_str()]);
    behind
        .ok(&["pack", "readiness", "integrity"])
        .says("partly")
        .says("restored from a backup")
        .says("A reviewer had verified");

    assert_eq!(owner.undo(&kept).applied().rows, 301);
    assert_eq!(
        (&shop.rows()["public.orders"], email(&shop, 2)),
        (&before["public.orders"], "later".to_owned())
    );
    assert!(owner.watch(&shop, &set_email(3, "new")).complete);
    owner.ok(&["pack", "verify", "earlier"]).says("agrees with the log");
    owner.ok(&["pack", "verify", "later"]).says("DIFFERS");
    owner.ok(&["pack", "build", "--out", "now"]);
    owner.ok(&["pack", "verify", "now", "--since", "earlier"]);
    owner.run(&["pack", "verify", "now", "--since", "later"]).exits(3);
}

#[test]
fn only_a_real_restore_makes_a_backup_restorable_and_nothing_leaves_the_root() {
    let owner = Recant::fresh();
    let (server, operator, root) =
        (TeamServer::start(&owner, &[]), Operator::new(owner.folder()), owner.folder().join("backups"));
    let say = |line: &str| operator.say(Some(&server), line);
    let restorable = || {
        Vec::from_iter(
            say("list --json")
                .succeeds()
                .json::<Vec<Value>>()
                .into_iter()
                .map(|one| one["restorable"] == true),
        )
    };
    for name in ["one", "two"] {
        say(&format!("create {name}")).succeeds();
    }
    say("create one").exits(1).says("already");
    say("list").succeeds().says("NOT VERIFIED");
    say("verify one --identity root.key").exits(1).says("another key");
    say("verify one --identity identity").succeeds().says("restorable");
    assert_eq!(restorable(), [true, false]);
    fs::copy(root.join("one/verified.json"), root.join("two/verified.json")).unwrap();
    assert_eq!(restorable(), [true, false]);
    fs::write(
        root.join("two/verified.json"),
        json!({"at": "2026-01-01T00:00:00Z", "tag": "0".repeat(64), "restorable": true}).to_string(),
    )
    .unwrap();
    fs::copy(root.join("two/store.age"), root.join("one/store.age")).unwrap();
    assert_eq!(restorable(), [false, false]);
    say("verify one --identity identity").exits(1).says("store.age is damaged");

    for name in ["../out", "a/b", "..", ".hidden", "/tmp/x", "%2e%2e", "a\\b", "", &"n".repeat(65)] {
        say(&format!("create {name}")).exits(2);
    }
    fs::rename(root.join("two"), owner.folder().join("outside")).unwrap();
    symlink(owner.folder().join("outside"), root.join("two")).unwrap();
    say("verify two --identity identity").exits(1).says("is not a file inside");
    say("create two").exits(1).says("already");
    fs::remove_file(root.join("two")).unwrap();
    fs::rename(owner.folder().join("outside"), root.join("two")).unwrap();

    say("restore two --identity identity").exits(1).says("not empty");
    let empty = server.postgres.create("empty", "");
    say(&format!("restore two --identity identity --store {};DROP", empty.url)).exits(1).says("only letters");
    say(&format!("restore two --identity identity --store {} --key-file identity", empty.url))
        .exits(1)
        .says("another root key");
    assert_eq!(empty.text("SELECT count(*) FROM pg_class WHERE oid >= 16384"), "0");

    // A store that was damaged before it was backed up restores, and still is not restorable.
    server.store.run("UPDATE entry SET body = replace(body, 'owner', 'viewer')");
    say("create three").succeeds();
    say("verify three --identity identity").exits(1).says("does not verify");
}

#[test]
fn a_local_server_moves_to_a_new_home() {
    let (world, new) = (World::start(), Recant::fresh());
    let (shop, operator) = (world.add("shop", SHOP), Operator::new(world.recant.folder()));
    let session = world.recant.watch(&shop, FAN_OUT).id;
    operator.say(None, "create move --folder home/server").succeeds();
    assert!(world.recant.status().online);
    world.recant.ok(&["down"]);
    operator.say(None, "restore move --identity identity --folder home/server").exits(1).says("not empty");
    operator
        .say(None, &format!("restore move --identity identity --folder {}/server", new.home().display()))
        .succeeds();
    new.ok(&["up"]);
    assert_eq!(new.undo(&session).applied().rows, 301);
}

#[test]
fn a_restore_trusts_nothing_that_may_have_changed_since_its_backup() {
    let (owner, postgres) = (Recant::fresh(), Postgres::start(&[]));
    let (mut server, operator) = (TeamServer::start(&owner, &[]), Operator::new(owner.folder()));
    let shop = postgres
        .create("shop", &format!("{SHOP} CREATE TABLE tag (name text); INSERT INTO tag VALUES ('a')"));
    owner.add(&shop);
    let (keyless, open) = (owner.watch(&shop, "DELETE FROM tag").id, owner.open(&shop));
    open.run(&set_email(1, "open"));
    operator.say(Some(&server), "create monday").succeeds();
    owner.undo(&keyless).applied();

    server.kill();
    server.store = server.postgres.create("another", "");
    operator.say(Some(&server), "restore monday --identity identity --restart-retention").succeeds();
    server.store.run("CREATE SCHEMA recant_restoring");
    let serve = ["serve", "--listen", "127.0.0.1:0", "--gateway-listen", "127.0.0.1:0"];
    run(&mut server.command(&serve)).exits(1).says("did not finish");
    server.store.run("DROP SCHEMA recant_restoring");
    server.start_again();
    assert!(Connection::try_open(&open.url).is_err());
    owner.ok(&["sync", "--accept-restore", "--yes"]);
    wait_for("the open session to be sealed", || owner.show(&open.id).state == "sealed");
    assert!(!owner.show(&open.id).complete);
    owner.run(&["undo", &keyless, "--yes"]).exits(4).says("public.tag has no key").says("--accept-restore");
    owner.run(&["undo", &keyless, "--yes", "--accept-gaps"]).exits(4).says("--accept-restore");
    owner.run(&["undo", "--status", "0000000000000001"]).exits(6).says("restored from a backup");
    assert_eq!(shop.text("SELECT count(*) FROM tag"), "1");
    shop.run("DELETE FROM tag");
    assert_eq!(owner.undo_with(&keyless, &["--yes", "--accept-restore"]).applied().rows, 1);
}

#[test]
fn a_store_that_could_not_undo_is_not_restorable_and_holds_no_plain_value() {
    let (owner, postgres) = (Recant::fresh(), Postgres::start(&[]));
    let (server, operator) = (TeamServer::start(&owner, &[]), Operator::new(owner.folder()));
    let shop = postgres.create("shop", "CREATE TABLE member (email text PRIMARY KEY, seats int)");
    owner.add(&shop);
    let session = owner.watch(&shop, "INSERT INTO member VALUES ('kim@example.com', 1)").id;
    shop.run("UPDATE member SET seats = 2");
    let api = crate::teams::Api::of(&owner);
    let undo = json!({"id": "0000000000000001", "options": {}, "plan": null, "seen": 99});
    let report = api.send("POST", &format!("/v1/sessions/{session}/undos"), &undo.to_string()).1;
    assert!(report["conflicts"].to_string().contains("kim@example.com"), "{report}");
    assert_eq!(api.get("/v1/undos/0000000000000001"), report);
    assert_eq!(
        server.store.text("SELECT count(*) FILTER (WHERE undo::text LIKE '%kim@%'), count(*) FROM undo"),
        "0|1"
    );
    Running::start(&mut owner.command(&["vault", "set", "token"]), "0123456789abcdef").finish().succeeds();

    for (name, damage, says) in [
        ("rows", "DELETE FROM chunk", "it lacks 2 chunks"),
        ("vault", "UPDATE secret SET encrypted = ''", "does not open"),
        ("index", "DELETE FROM session_entry WHERE topic = 'transactions'", "would be partial"),
    ] {
        server.store.run(damage);
        operator.say(Some(&server), &format!("create {name}")).succeeds();
        operator.say(Some(&server), &format!("verify {name} --identity identity")).exits(1).says(says);
    }
    server.store.run("UPDATE session SET kept_since = '2001-01-01'");
    wait_for("the report to expire", || api.get("/v1/undos/0000000000000001")["conflicts"] == json!([]));
}
