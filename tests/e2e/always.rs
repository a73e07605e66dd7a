//! A database added with `--always` is watched between sessions too.

use recant_tests::{Database, Recant, Terminal, World, wait_for};
use serde::Deserialize;

use crate::shop::{FAN_OUT, SHOP, email, set_email};

#[derive(Deserialize)]
struct Bypass {
    role: String,
    application: String,
    transactions: u64,
    rows: u64,
    last_session: String,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    state: String,
    standing: bool,
    complete: bool,
    needs_attention: bool,
}

fn add(world: &World) -> Database {
    let database = world.postgres.create("shop", SHOP);
    world.recant.ok(&["db", "add", "shop", &database.url, "--always", "--yes"]).says("--always");
    database
}

/// Newest first.
fn standing(recant: &Recant) -> Vec<Listed> {
    let all: Vec<Listed> = recant.ok(&["session", "list", "--json"]).json();
    all.into_iter().filter(|session| session.standing).collect()
}

#[track_caller]
fn wait_for_bypasses(recant: &Recant, transactions: u64) -> Vec<Bypass> {
    let list = || recant.ok(&["db", "bypasses", "--json"]).json::<Vec<Bypass>>();
    wait_for("the writes to be listed", || {
        list().iter().map(|bypass| bypass.transactions).sum::<u64>() >= transactions
    });
    list()
}

#[test]
fn writes_that_bypass_the_gateway_are_listed_by_writer_and_can_be_undone() {
    let world = World::start();
    let (recant, database) = (&world.recant, add(&world));
    let rogue = database.create_role("rogue");
    database.run("GRANT pg_read_all_data, pg_write_all_data TO rogue");
    database.run(FAN_OUT);
    let session = recant.open(&database);
    session.run(&set_email(2, "through the gateway"));
    database.run(&set_email(3, "seen by two sessions"));
    recant.ok(&["session", "stop"]);
    rogue.start_script(&set_email(4, "rogue")).finish().succeeds();

    let bypasses = wait_for_bypasses(recant, 3);
    let sums: Vec<_> =
        bypasses.iter().map(|by| (&*by.role, &*by.application, by.transactions, by.rows)).collect();
    assert_eq!(sums, [("rogue", "psql", 1, 1), ("postgres", "web", 2, 302)]);
    recant.ok(&["db", "bypasses", "shop"]).says("rogue");
    recant.run(&["db", "bypasses", "misspelt"]).exits(1);

    let mut screen = Terminal::start(&recant.command(&[]));
    screen.wait_to_show("always on shop");
    screen.press("b");
    screen.wait_to_show("rogue");
    drop(screen);

    let holder = &bypasses[0].last_session;
    recant.ok(&["session", "cut", holder]);
    assert_eq!(recant.show("last").id, session.id);
    recant.ok(&["session", "put-back", holder, &recant.show(holder).transactions.last().unwrap().id]);
    recant.undo(holder).applied();
    assert_eq!([3, 4].map(|customer| email(&database, customer)), ["seen by two sessions", "c4@example.com"]);
}

#[test]
fn nothing_is_missed_in_a_crash_or_between_standing_sessions() {
    let world = World::start();
    let (recant, database) = (&world.recant, add(&world));
    recant.kill_server();
    database.run(&set_email(1, "while it was down"));
    recant.ok(&["up"]);
    recant.ok(&["settings", "--session-limit", "1s"]);
    let (application, mut writes) = (database.connect(), 1);
    wait_for("the third standing session", || {
        application.run(&set_email(1, &writes.to_string()));
        writes += 1;
        standing(recant).len() >= 3
    });
    assert_eq!(wait_for_bypasses(recant, writes)[0].transactions, writes);
    let oldest = standing(recant).pop().unwrap();
    assert!(oldest.complete && !oldest.needs_attention);
}

#[test]
fn stopping_it_or_the_server_or_removing_the_database_leaves_no_slot() {
    let world = World::start();
    let (recant, database) = (&world.recant, add(&world));
    let wait_until_standing = || wait_for("a standing session", || standing(recant)[0].state == "open");
    recant.ok(&["db", "list"]).says("always watched");

    recant.ok(&["session", "stop", &standing(recant)[0].id]);
    assert_eq!(database.slots(), 0);
    recant.ok(&["doctor"]).says("not being watched now");
    recant.watch(&database, "");
    wait_until_standing();

    recant.ok(&["down"]);
    assert_eq!(database.slots(), 0);
    recant.ok(&["up"]);
    wait_until_standing();

    recant.remove(&database);
    assert_eq!((database.slots(), database.schema()), (0, world.postgres.create("twin", SHOP).schema()));
}
