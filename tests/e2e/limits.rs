//! Nothing is kept for ever: not an open session, not the WAL behind it, and not its rows.

use recant_tests::{Connection, Database, Recant, World, wait_for};
use serde::Deserialize;

use crate::shop::{SHOP, email, set_email};

/// Moves the log on by one file of 16 MiB, without a write to any table.
fn waste_wal(connection: &Connection) {
    connection.run("SELECT pg_logical_emit_message(true, 'test', '')");
    connection.run("SELECT pg_switch_wal()");
}

fn slot_position(database: &Database) -> String {
    database.text("SELECT restart_lsn FROM pg_replication_slots")
}

#[test]
fn settings_are_checked_and_outlive_the_server() {
    let recant = Recant::up();
    recant.ok(&["settings"]).says("12 hours").says("30 days").says("10.0 GiB");
    for wrong in
        [["--retention", "soon"], ["--retention", "1mo"], ["--session-limit", "-1h"], ["--max-wal", "lots"]]
    {
        recant.run(&["settings", wrong[0], wrong[1], "--yes"]).exits(2);
    }
    recant.run(&["settings", "--retention", "0s", "--yes"]).exits(1).says("1 second");
    recant.run(&["settings", "--max-wal", "1MB"]).exits(1).says("16 MiB");
    recant.run(&["settings", "--retention", "7d"]).exits(2).says("--yes");
    recant.ok(&["settings", "--retention", "90d", "--session-limit", "90m"]);
    recant.ok(&["down"]);
    recant.ok(&["up"]);
    recant.ok(&["settings"]).says("90 minutes").says("90 days").says("10.0 GiB");
}

#[test]
fn an_abandoned_session_closes_itself_and_can_be_undone() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let session = world.recant.open(&database);
    session.run(&set_email(1, "agent"));
    world.recant.ok(&["settings", "--session-limit", "1s"]);
    wait_for("the slot to go", || database.slots() == 0);
    assert!(Connection::try_open(&session.url).is_err());
    world.recant.undo(&session.id).applied();
    assert_eq!(email(&database, 1), "c1@example.com");
}

#[test]
fn retained_wal_is_shown_then_warned_of_then_given_up() {
    #[derive(Deserialize)]
    struct Listed {
        wal: Option<Wal>,
    }
    #[derive(Deserialize)]
    struct Wal {
        bytes: u64,
        limit: u64,
    }
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let wal = || recant.ok(&["db", "list", "--json"]).json::<Vec<Listed>>().remove(0).wal;
    assert!(wal().is_none());
    recant.ok(&["settings", "--max-wal", "128MiB"]);
    let session = recant.open(&database);
    recant.ok(&["status"]).says("of WAL; the limit is 128.0 MiB").never_says("incomplete");

    // The slot cannot move past a transaction that is still open.
    let (forgotten, admin) = (database.connect(), database.connect());
    forgotten.run(&format!("BEGIN; {}", set_email(5, "never committed")));
    (0..5).for_each(|_| waste_wal(&admin));
    assert!(
        wal().is_some_and(|Wal { bytes, limit }| limit == 128 << 20 && (limit / 2..limit).contains(&bytes))
    );
    for command in ["status", "doctor"] {
        recant.ok(&[command]).says("become incomplete").says("--max-wal");
    }

    let held = slot_position(&database);
    (0..5).for_each(|_| waste_wal(&admin));
    wait_for("the WAL to be let go", || slot_position(&database) != held);
    drop(forgotten);
    wait_for("the seal", || recant.run(&["session", "stop", &session.id]).code == Some(0));
    assert!(recant.show(&session.id).has_gap("more WAL than its limit"));
    assert!(recant.watch(&database, &set_email(1, "next")).complete);
}

#[test]
fn the_slot_of_a_server_that_has_gone_is_dropped_at_the_limit_and_no_write_fails() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let application = database.create_role("shopfront");
    database.run("GRANT ALL ON customer TO shopfront");
    recant.ok(&["settings", "--max-wal", "64MiB"]);
    let session = recant.open(&database);
    recant.kill_server();
    wait_for("the decoder to go", || database.text("SELECT active FROM pg_replication_slots") == "f");

    recant.ok(&["status"]).says("holding WAL");
    recant.run(&["doctor"]).exits(1).says("holding WAL");

    let (admin, application) = (database.connect(), application.connect());
    let slots = (0..6).map(|round| {
        waste_wal(&admin);
        application.run(&set_email(1, &round.to_string()));
        database.slots()
    });
    let slots: Vec<_> = slots.collect();
    assert_eq!((&slots[..3], slots[5]), (&[1, 1, 1][..], 0));
    recant.ok(&["up"]);
    assert!(session.stop().has_gap("too much WAL"));
}

#[test]
fn an_expired_session_loses_its_rows_everywhere_and_keeps_its_record() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let (old, open) = (recant.open(&database), recant.open(&database));
    old.run(&set_email(1, "shared with an open session"));
    let shared = old.stop();
    let alone = world.add("other", SHOP);
    let alone = recant.watch(&alone, &set_email(2, "private"));
    let online = recant.invite("second");
    let rows = |reviewer: &Recant, session: &str| reviewer.run(&["session", "rows", session]);
    rows(&online, &alone.id).succeeds().says("private");
    let chunks = || recant.store().text("SELECT count(*) FROM chunk");
    // Rows and statements for each of two writes, and the schema that the open session began with.
    assert_eq!(chunks(), "5");

    recant.ok(&["settings", "--retention", "1s", "--yes"]);
    wait_for("all that the open session does not need to go", || chunks() == "2");
    online.ok(&["session", "show", &alone.id]).says("expired").never_says("private");
    rows(&online, &alone.id).exits(4).says("expired").never_says("private");
    assert_eq!(online.show(&alone.id).told_and_changed(), [(Some(1), 1)]);
    for session in [&alone, &shared] {
        online.undo(&session.id).refused("expired");
    }
    online.ok(&["session", "rows", &open.id, &shared.transactions[0].id]).says("shared with an open session");

    // A reviewer who starts from nothing verifies the whole log.
    assert_eq!(recant.invite("late").list().len(), 3);
    open.stop();
    wait_for("the last rows to be deleted", || chunks() == "0");
}
