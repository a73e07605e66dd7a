//! Times Recant beside what other tools take for the same work, and measures its memory.
//! `docs/performance.md` gives the method.

#![allow(clippy::expect_used, reason = "like a test, it reports a failure by panicking")]

mod application;
mod audit;
mod by_hand;
mod gateway;
mod many_sessions;
mod pgbench;
mod rebuild;
mod replay;
mod terminal;
mod with_recant;
mod workload;
mod wrapper;

use std::env;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use recant_tests::{Recant, World};

const USUAL_ROWS: u32 = 1_000_000;
const ROUNDS: usize = 3;
const MEMORY_LIMIT_MB: f64 = 200.0;
const SETTINGS: &[(&str, &str)] =
    &[("fsync", "on"), ("shared_buffers", "512MB"), ("max_wal_size", "8GB"), ("autovacuum", "off")];

struct Times {
    capture: Duration,
    undo: Duration,
}

const PARTS: [(&str, fn()); 8] = [
    ("application", || application::report(&start())),
    ("live", || terminal::live(&start())),
    ("ui", || terminal::at_size(&start())),
    ("gateway", || gateway::report(&start())),
    ("wrapper", || wrapper::report(&Recant::up())),
    ("replay", || replay::report(&start())),
    ("pack", audit::pack),
    ("clients", audit::clients),
];

fn main() -> ExitCode {
    let Some(word) = env::args().nth(1) else {
        let verdict = large_session(start(), USUAL_ROWS);
        PARTS.iter().for_each(|(_, run)| run());
        return verdict;
    };
    match (PARTS.iter().find(|(name, _)| *name == word), word.parse()) {
        (Some((_, run)), _) => run(),
        (None, Ok(rows @ 1..)) => return large_session(start(), rows),
        _ if word == wrapper::SERVE => wrapper::serve(),
        _ => {
            let parts = PARTS.map(|(name, _)| name).join(" | ");
            eprintln!("Usage: recant-bench [ROWS | {parts}]    (default: {USUAL_ROWS} rows, then the rest)");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn start() -> World {
    World::with_settings(SETTINGS)
}

fn large_session(world: World, rows: u32) -> ExitCode {
    println!("One UPDATE of {rows} rows on Postgres {}, with fsync on.\n", world.postgres.major());
    let baseline = by_hand::measure(&world, rows);
    let (recant, mut peaks) = with_recant::measure(&world, rows);
    let (dumped, rebuilt) = (rebuild::by_hand(&world, rows), rebuild::with_recant(&world, rows));
    peaks[0].1 = with_recant::server_peak(&world.recant);

    println!("{:<10}{:>10}{:>10}{:>8}", "", "Recant", "baseline", "ratio");
    compare("capture", recant.capture, baseline.capture, "pg_recvlogical, discarding the changes");
    compare("undo", recant.undo, baseline.undo, "COPY, then UPDATE FROM");
    compare("save", rebuilt.capture, dumped.capture, "pg_dump of the table, before DROP COLUMN");
    compare("rebuild", rebuilt.undo, dumped.undo, "pg_restore of it, which keeps no later write");
    println!("Both restored the table's checksum.\n\nPeak memory, against a limit of {MEMORY_LIMIT_MB} MB:");
    let mut verdict = ExitCode::SUCCESS;
    for (process, kibibytes) in peaks {
        let megabytes = f64::from(kibibytes) * 1024.0 / 1e6;
        let over = megabytes >= MEMORY_LIMIT_MB;
        println!("{process:<20}{megabytes:>7.0} MB{}", if over { "  OVER THE LIMIT" } else { "" });
        if over {
            verdict = ExitCode::FAILURE;
        }
    }
    verdict
}

fn compare(what: &str, recant: Duration, baseline: Duration, baseline_is: &str) {
    let (recant, baseline) = (recant.as_secs_f64(), baseline.as_secs_f64());
    println!("{what:<10}{recant:>8.2} s{baseline:>8.2} s{:>8.2}   {baseline_is}", recant / baseline);
}

fn median(mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let mut times: Vec<_> = (0..ROUNDS).map(time).collect();
    times.sort();
    times[ROUNDS / 2]
}

fn middle(values: impl Iterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}
