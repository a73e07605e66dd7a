//! A server, or whoever has its store and its key, rewrites history.

use recant_tests::{Outcome, Recant, TeamServer, run};

use super::Ending::{self, Caught};
use super::{Target, family, say};
use crate::backup::Operator;
use crate::shop::{SHOP, set_email};

fn is_caught(outcome: Outcome, because: &str) -> Ending {
    Caught.provided(outcome.code == Some(3) && outcome.said(because), outcome.to_string())
}

fn while_stopped(server: &mut TeamServer, statements: &[&str]) {
    server.kill();
    let admin = server.postgres.database("postgres");
    admin.run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'store'");
    statements.iter().for_each(|sql| admin.run(sql));
    server.start_again();
}

#[test]
fn a_server_that_forks_its_log() {
    family("log", |sheet| {
        let Target { world, mut server } = Target::start(&[]);
        let (owner, shop) = (&world.recant, world.add("shop", SHOP));
        let (kept, secret) = (owner.watch(&shop, &set_email(1, "kept")).id, owner.create_key("newcomer"));
        let url = server.url();
        let newcomer = || crate::teams::holder(&url, &secret);
        let go_back = ["DROP DATABASE store", "CREATE DATABASE store TEMPLATE earlier"];
        while_stopped(&mut server, &["CREATE DATABASE earlier TEMPLATE store"]);
        owner.watch(&shop, &set_email(2, "erased"));
        say(owner, "pack build --out before").succeeds();

        while_stopped(&mut server, &go_back);
        sheet.case(Caught, "drop the newest records", || is_caught(say(owner, "sync"), "SHORTENED"));
        let accomplice = newcomer();
        (0..12).for_each(|note| drop(say(&accomplice, &format!("session note {kept} {note}")).succeeds()));
        sheet.case(Caught, "write others in their place, with the real key", || {
            is_caught(say(owner, "sync"), "FORKED")
        });
        sheet.case(Caught, "have the reviewer accept the fork as a restore", || {
            is_caught(say(owner, "sync --accept-restore --yes"), "records no restore")
        });
        sheet.case(Caught, "have the reviewer undo on the forked log", || {
            is_caught(say(owner, &format!("undo {kept} --yes")), "FORKED")
        });
        sheet.case(Caught, "show an auditor a pack of the forked log", || {
            let forked = accomplice.folder().join("forked").display().to_string();
            say(&accomplice, &format!("pack build --out {forked}")).succeeds();
            is_caught(
                say(
                    &Recant::fresh(),
                    &format!("pack verify {forked} --since {}/before", owner.folder().display()),
                ),
                "does NOT extend",
            )
        });
        sheet.case(Caught, "really restore the forked log, so that it records a restore", || {
            let operator = Operator::new(owner.folder());
            operator.say(Some(&server), "create forked").succeeds();
            server.kill();
            server.store = server.postgres.create("restored", "");
            operator.say(Some(&server), "restore forked --identity identity").succeeds();
            server.start_again();
            is_caught(say(owner, "sync --accept-restore --yes"), "records no restore there")
        });
        sheet.case(Caught, "serve one transaction's rows for another's", || {
            server.store.run(
                "UPDATE chunk SET sealed_bytes = (SELECT sealed_bytes FROM chunk ORDER BY digest LIMIT 1)",
            );
            is_caught(say(&newcomer(), "sync --all"), "something else for chunk")
        });
        sheet.case(Caught, "edit a record in place, before a new reviewer has seen it", || {
            server.store.run(r#"UPDATE entry SET body = replace(body, '"updated":1', '"updated":0')"#);
            is_caught(say(&newcomer(), "sync"), "FORKED")
        });
        sheet.case(Caught, "start a new log under the same name and address", || {
            server.kill();
            server.store = server.postgres.create("afresh", "");
            let secret = run(&mut server.command(&["init"])).succeeds().stdout;
            server.start_again();
            is_caught(
                run(owner.command(&["login", &url]).env("RECANT_KEY", secret.trim())),
                "NOT the organisation",
            )
        });
    });
}
