//! Postgres's own load generator.

use std::process::Command;

use recant_tests::{Database, Postgres, run};

const RUN: [&str; 4] = ["--no-vacuum", "--client=4", "--jobs=2", "--time=5"];

pub fn create(postgres: &Postgres, name: &str) -> Database {
    let database = postgres.create(name, "");
    run(Command::new(postgres.program("pgbench")).args(["--initialize", "--scale=10", &database.url]))
        .succeeds();
    database
}

/// In transactions a second.
pub fn rate(postgres: &Postgres, url: &str, flags: &[&str]) -> f64 {
    let outcome = run(Command::new(postgres.program("pgbench")).args(RUN).args(flags).arg(url)).succeeds();
    let tps = outcome.stdout.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    tps.and_then(|tps| tps.parse().ok()).expect("a figure from pgbench")
}
