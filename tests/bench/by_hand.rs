//! The baseline: Postgres's own decoder client, and a restore written for this one table.

use std::process::Command;
use std::time::Instant;

use recant_tests::{Database, Running, World, wait_for};

use crate::Times;
use crate::workload::{self, PATIENCE, UPDATE};

pub fn measure(world: &World, rows: u32) -> Times {
    let database = workload::create(&world.postgres, "by_hand", rows);
    let checksum = workload::checksum(&database);
    let saved = world.recant.folder().join("saved.tsv");
    let saved = saved.display();
    script(
        &database,
        &format!(r"\copy (SELECT id, tier, balance, 'gold', balance + 1 FROM account) TO '{saved}'"),
    );

    let connection = database.connect();
    let mut decoder = start_decoder(world, &database);
    let mut wait_until_sent = || {
        let end = connection.text("SELECT pg_current_wal_flush_lsn()");
        wait_for("pg_recvlogical", || {
            assert!(!decoder.has_ended(), "{}", decoder.so_far());
            connection.text(&format!("SELECT sent_lsn >= '{end}' FROM pg_stat_replication")) == "t"
        });
    };
    connection.run("CHECKPOINT");
    wait_until_sent();
    connection.run(UPDATE);
    let committed = Instant::now();
    wait_until_sent();
    let capture = committed.elapsed();

    stop_decoder(decoder, &database);
    assert_ne!(workload::checksum(&database), checksum);
    connection.run("CHECKPOINT");
    let restore = format!(
        r"BEGIN;
        CREATE TEMP TABLE saved (id int, tier text, balance numeric, new_tier text, new_balance numeric);
        \copy saved FROM '{saved}'
        ANALYZE saved;
        UPDATE account a SET tier = s.tier, balance = s.balance FROM saved s
        WHERE (a.id, a.tier, a.balance) = (s.id, s.new_tier, s.new_balance);
        COMMIT;"
    );
    let started = Instant::now();
    script(&database, &restore);
    let undo = started.elapsed();
    assert_eq!(workload::checksum(&database), checksum, "the restore by hand is not exact");
    Times { capture, undo }
}

/// `pg_recvlogical`, discarding every change.
pub fn start_decoder(world: &World, database: &Database) -> Running {
    database.run("CREATE PUBLICATION baseline FOR ALL TABLES");
    database.run("SELECT pg_create_logical_replication_slot('baseline', 'pgoutput')");
    let mut command = Command::new(world.postgres.program("pg_recvlogical"));
    command.args(["--dbname", &database.url, "--slot=baseline", "--start", "--file=/dev/null", "--no-loop"]);
    command.args(["--fsync-interval=0", "--option=proto_version=1", "--option=publication_names=baseline"]);
    Running::start(&mut command, "")
}

pub fn stop_decoder(decoder: Running, database: &Database) {
    drop(decoder);
    let connection = database.connect();
    wait_for("the slot", || connection.try_query("SELECT pg_drop_replication_slot('baseline')").is_ok());
    connection.run("DROP PUBLICATION baseline");
}

fn script(database: &Database, script: &str) {
    database.start_script(script).finish_within(PATIENCE).succeeds();
}
