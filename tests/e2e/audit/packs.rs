use std::fs;
use std::process::Command;

use age::secrecy::ExposeSecret;
use recant_tests::{Recant, Running, Terminal, World, run, skip};

use super::{json, say};
use crate::shop::{FAN_OUT, SHOP, set_email};

fn status(recant: &Recant, id: &str) -> String {
    json(recant, &format!("pack readiness {id}"))["status"].as_str().unwrap().to_owned()
}

#[test]
fn an_auditor_checks_a_pack_with_no_network_and_with_stock_tools() {
    let world = World::start();
    let (shop, owner, auditor) = (world.add("shop", SHOP), &world.recant, Recant::fresh());
    let session = owner.open_with(&shop, &["--agent", "helper-bot"]);
    session.run(FAN_OUT);
    shop.run(&set_email(2, "private@example.com"));
    session.stop();
    say(owner, "pack readiness side-doors").succeeds().says("NOT declared");
    say(owner, "pack readiness viewers").succeeds().says("owner was given row values");
    let at = |name: &str| auditor.folder().join(name).display().to_string();
    let (first, again, later, keys) = (at("first"), at("again"), at("later"), at("keys"));
    for out in [&first, &again] {
        say(owner, &format!("pack build --out {out}")).succeeds();
    }
    run(Command::new("diff").args(["-r", &first, &again])).succeeds();
    run(Command::new("grep").args(["-rE", "private@|gold|UPDATE customer", &first])).exits(1);
    say(owner, &format!("pack build --out {first}")).exits(1).says("exists already");
    fs::write(&keys, say(owner, "pack keys").succeeds().stdout).unwrap();

    say(&auditor, "pack verify first").exits(7).says("NOT TRUSTED").says("SHA256:");
    say(owner, &format!("pack verify {first}")).succeeds().says("this machine has pinned");
    let verified = json(&auditor, "pack verify first --keys keys");
    assert!(verified["answers_recomputed"].as_u64() >= Some(24) && !auditor.home().exists());
    let isolated = ["unshare", "--user", "--map-root-user", "--net"];
    if Command::new(isolated[0])
        .args(&isolated[1..])
        .arg("true")
        .status()
        .is_ok_and(|status| status.success())
    {
        run(&mut auditor.command_under(&isolated, &["pack", "verify", "first", "--keys", "keys"]))
            .succeeds()
            .says("Trusted");
    } else {
        skip("this user cannot make a network namespace");
    }
    let mut stock = Command::new("ssh-keygen");
    stock.args([
        "-Y",
        "verify",
        "-f",
        &keys,
        "-I",
        verified["org"].as_str().unwrap(),
        "-n",
        "recant-pack",
        "-s",
        "SHA256SUMS.sig",
    ]);
    let list = fs::read_to_string(at("first/SHA256SUMS")).unwrap();
    Running::start(stock.current_dir(&first), &list)
        .finish()
        .succeeds()
        .says(verified["key"].as_str().unwrap());
    assert_ne!(Running::start(&mut stock, &list.replace("index", "other")).finish().code, Some(0));
    run(Command::new("sha256sum").args(["-c", "SHA256SUMS"]).current_dir(&first)).succeeds();

    let mut terminal = Terminal::start(&auditor.command(&["pack", "verify", "first", "--browse"]));
    terminal.wait_to_show("NOT TRUSTED");
    for (keys, shown) in
        [("/mismatch\r", "1 of 1"), ("\r", "session sealed"), ("\r", "\"kind\": \"session_sealed\"")]
    {
        terminal.press(keys);
        terminal.wait_to_show(shown);
    }
    terminal.press("q");
    assert_eq!(terminal.finish(), 7);

    // The same pack can be made again after the log has grown, and the old keys follow a rotation.
    owner.undo("last").applied();
    fs::remove_dir_all(&again).unwrap();
    say(owner, &format!("pack build --out {again} --records {}", verified["records"])).succeeds();
    run(Command::new("diff").args(["-r", &first, &again])).succeeds();
    say(owner, "signing-key rotate --yes").succeeds();
    let identity = age::pq::Identity::generate();
    fs::write(at("identity"), identity.to_string().expose_secret()).unwrap();
    say(owner, &format!("pack build --out {later} --aliases --recipient {}", identity.to_public()))
        .succeeds();
    say(&auditor, "pack verify later --keys keys").exits(2).says("--identity");
    let line = "pack verify later --keys keys --identity identity --since first --unpack opened";
    say(&auditor, line).succeeds().says("extends the older pack").says("handed over");
    run(Command::new("grep").args(["-rE", "helper-bot|shop|customer", &at("opened")])).exits(1);
    say(&auditor, "pack verify first --keys keys --since opened")
        .exits(3)
        .says("does NOT extend")
        .says("which is trusted");
}

#[test]
fn default_deny_is_proved_refuted_or_only_probed() {
    // Without cvc5, which is found on PATH.
    let owner = Recant::fresh();
    let postgres = recant_cluster::Programs::find().unwrap().path("postgres");
    let tools = owner.folder().join("tools");
    fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink("/usr/bin/id", tools.join("id")).unwrap();
    run(owner.command(&["up"]).env("PATH", &tools).env("RECANT_PG_BIN", postgres.parent().unwrap()))
        .succeeds();
    assert_eq!(status(&owner, "default-deny"), "not_set_up");
    say(&owner, "rules enforce --yes").succeeds();
    say(&owner, "pack readiness default-deny").succeeds().says("partly").says("Only probed");
    let starter = say(&owner, "rules show").succeeds().stdout;
    let apply = |text: String| {
        fs::write(owner.folder().join("rules"), text).unwrap();
        say(&owner, "rules apply rules --yes").succeeds();
    };
    apply(starter.replace("when { resource.writes }", "when { resource.writes && context.amount == 0 }"));
    say(&owner, "pack readiness default-deny")
        .succeeds()
        .says("not set up")
        .says("a refund of 10,000.01 USD");

    if recant_tests::installed("/usr/bin/cvc5".into(), "install cvc5").is_none() {
        return;
    }
    apply(starter.clone());
    say(&owner, "down").succeeds();
    say(&owner, "up").succeeds();
    assert_eq!([status(&owner, "default-deny"), status(&owner, "row-limit")], ["in_place"; 2]);
    // No probe would find this.
    let held = "action in [Action::\"truncate\", Action::\"destructive_ddl\"],\n  resource\n)";
    apply(starter.replace(held, &format!("{held} unless {{ principal == Agent::\"favourite\" }}")));
    say(&owner, "pack readiness default-deny").succeeds().says("not set up").says("Agent::\"favourite\"");
    // A tool may be let through by its name, and not by a pattern.
    for (exception, expected) in [("== \"post\"", "in_place"), ("like \"*_*\"", "not_set_up")] {
        let hold = format!(
            "when {{ resource.writes }} unless {{ resource.name {exception} && context.amount == 0 }}"
        );
        apply(starter.replace("when { resource.writes }", &hold));
        assert_eq!(status(&owner, "default-deny"), expected);
    }
}

#[test]
fn a_declared_writer_is_no_side_door() {
    let World { recant, postgres } = &World::start();
    let shop = postgres.create("shop", SHOP);
    say(recant, &format!("db add shop {} --always --yes", shop.url)).succeeds();
    recant_tests::wait_for("the standing session", || !recant.list().is_empty());
    shop.run(&format!("SET application_name = web; {}", set_email(2, "b@example.com")));
    let writers = || json(recant, "report weekly --week this")["side_doors"][0].clone();
    recant_tests::wait_for("the write", || writers()["undeclared_writers"] == 1);
    let role = writers()["writers"][0]["role"].as_str().unwrap().to_owned();
    say(recant, &format!("db declare {role} --application cron")).succeeds().says("No such writer");
    assert_eq!(status(recant, "side-doors"), "not_set_up");
    say(recant, &format!("db declare {role} --application web")).succeeds();
    assert_eq!(writers()["undeclared_writers"], 0);
    assert!(writers()["watched_per_mille"].as_u64() > Some(0));
}
