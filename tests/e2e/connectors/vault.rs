//! Secrets go in, reach only their origins, and come out nowhere.

use std::thread;

use recant_tests::{Terminal, World};
use serde_json::{Value, json};

use super::*;
use crate::service::{Service, json};

const PASSWORD: &str = "db-pa55word";

#[test]
fn a_secret_is_used_and_never_seen() {
    let world = World::start();
    let recant = &world.recant;
    let service = Service::start(|seen, stream| {
        let sent = &seen.headers["authorization"];
        let hex: String = sent.bytes().map(|byte| format!("{byte:02X}")).collect();
        json(stream, 401, json!({"sent": sent, "hex": hex, "database": PASSWORD, "typed": "typed-unseen"}))
    });
    let file = shop(recant, &service) + &operation("echo", "parameters.note = {}");
    add(recant, &file).succeeds();
    assert_eq!(call(recant, "shop echo").exits(1).json::<Called>().answer["database"], PASSWORD);
    assert_eq!(service.take()[0].headers["authorization"], format!("Bearer {TOKEN}"));

    // What is added later is hidden from then on.
    let database = world.postgres.create("shop", "");
    let (start, rest) = database.url.split_once('@').unwrap();
    database.run(&format!("CREATE ROLE keeper SUPERUSER LOGIN PASSWORD '{PASSWORD}'"));
    recant.add(&database.at(&format!("{}://keeper:{PASSWORD}@{rest}", start.split(':').next().unwrap())));
    let mut terminal = Terminal::start(&recant.command(&["vault", "set", "Typed"]));
    terminal.wait_to_show("It is not shown.");
    terminal.press("typed-unseen\r");
    assert_eq!(terminal.finish(), 0);
    assert!(!terminal.screen().contents().contains("unseen"));
    let hidden = "[hidden by recant]";
    assert_eq!(
        call(recant, "shop echo").json::<Called>().answer,
        json!({"sent": format!("Bearer {hidden}"), "hex": format!("42656172657220{hidden}"), "database": hidden, "typed": hidden})
    );
    add(recant, &file.replace("private = true", "private = true\ncredential.user = \"me\"")).succeeds();
    let basic = call(recant, "shop echo").says(hidden);
    basic.never_says(&service.take().pop().unwrap().headers["authorization"][10..30]);

    call(recant, &format!("shop echo note={TOKEN}")).exits(1).says("holds a secret");
    recant.run(&["vault", "set", "shop", "sesame-argument"]).exits(2).never_says("sesame");
    let pasted = format!("ghp_{}", "a1B2".repeat(9));
    add(recant, &file.replace("A test.", &pasted))
        .exits(1)
        .says("GitHub token, on line 7")
        .never_says("a1B2");
    add(recant, &format!("{file}# {TOKEN}")).exits(1).says("a secret that Recant keeps").never_says("sesame");
    std::fs::write(recant.folder().join("rules.cedar"), format!("// {TOKEN}")).unwrap();
    recant.run(&["rules", "apply", "rules.cedar", "--yes"]).exits(1).says("a secret that Recant keeps");

    // Editing the connector does not take the secret along.
    let elsewhere = Service::start(|_, stream| json(stream, 200, json!({})));
    add(recant, &file.replace(&service.origin(), &elsewhere.origin())).succeeds().says("may not be sent");
    call(recant, "shop echo").exits(1).says("may not be sent");
    assert!(elsewhere.take().is_empty() && service.take().is_empty());

    add(recant, &file).succeeds();
    let encrypted = || recant.store().text("SELECT encrypted FROM secret WHERE name = 'shop'");
    let before = encrypted();
    thread::scope(|scope| {
        let rotating = scope.spawn(|| (0..4).for_each(|_| drop(recant.ok(&["vault", "rotate"]))));
        while !rotating.is_finished() {
            call(recant, "shop echo").says("answered 401");
        }
    });
    recant.kill_server();
    recant.ok(&["up"]);
    call(recant, "shop echo").says("answered 401").never_says("sesame");
    assert!(service.take().iter().all(|seen| seen.headers["authorization"].ends_with(TOKEN)));
    assert_ne!(encrypted(), before);
    let listing: Value = recant.ok(&["vault", "list", "--json"]).never_says("sesame").json();
    assert_eq!(json!([listing["key"]["version"], listing["secrets"][1]["name"]]), json!([5, "typed"]));

    recant.ok(&["vault", "remove", "SHOP", "--yes"]);
    call(recant, "shop echo").exits(1).says("recant vault set shop --for");
    recant.ok(&["mcp", "calls", "--json"]).says(hidden).never_says("sesame");
    let log = recant.store().text("SELECT string_agg(body || names, '') FROM entry");
    assert_eq!(log.matches("vault_changed").count(), 7);
    let server_log = std::fs::read_to_string(recant.home().join("server/server.log")).unwrap();
    assert!(!log.contains("sesame") && !server_log.contains("sesame"));
}
