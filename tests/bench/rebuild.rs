//! A column dropped from the same table: saving it first, and rebuilding it afterwards.

use std::process::Command;
use std::time::{Duration, Instant};

use recant_tests::{Running, World};

use crate::Times;
use crate::workload::{self, PATIENCE};

const DROP: &str = "ALTER TABLE account DROP COLUMN email";

pub fn by_hand(world: &World, rows: u32) -> Times {
    let database = workload::create(&world.postgres, "dumped", rows);
    let (checksum, file) = (workload::checksum(&database), world.recant.folder().join("account.dump"));
    let timed = |program: &str, arguments: &[&str]| {
        database.run("CHECKPOINT");
        let mut command = Command::new(world.postgres.program(program));
        time(command.args(["--dbname", &database.url]).args(arguments).arg(&file), "")
    };
    let capture = timed("pg_dump", &["--format=custom", "--table=account", "--file"]);
    database.run(DROP);
    let undo = timed("pg_restore", &["--clean", "--single-transaction"]);
    assert_eq!(workload::checksum(&database), checksum, "the restore by hand is not exact");
    Times { capture, undo }
}

pub fn with_recant(World { recant, postgres }: &World, rows: u32) -> Times {
    let database = workload::create(postgres, "rebuilt", rows);
    let checksum = workload::checksum(&database);
    recant.add(&database);
    database.run("CHECKPOINT");
    let capture = time(&mut recant.watch_command(&database, &database.psql()), DROP);
    database.run("CHECKPOINT");
    let undo = time(&mut recant.command(&["undo", "last", "--yes"]), "");
    assert_eq!(workload::checksum(&database), checksum, "the undo is not exact");
    recant_tests::wait_for("the undo to be sealed", || database.slots() == 0);
    Times { capture, undo }
}

fn time(command: &mut Command, input: &str) -> Duration {
    let started = Instant::now();
    Running::start(command, input).finish_within(PATIENCE).succeeds();
    started.elapsed()
}
