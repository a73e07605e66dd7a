//! What being watched costs an application that never goes through the gateway.

use recant_tests::{Database, World};

use crate::{by_hand, middle, pgbench};

const ROUNDS: usize = 9;

pub fn report(world: &World) {
    let World { recant, postgres } = world;
    let [plain, watched] = ["plain", "watched"].map(|name| pgbench::create(postgres, name));
    recant.add(&watched);
    // The first session changes the tables for good, so "between sessions" has to come after one.
    recant.open(&watched).stop();
    let tpcb = |database: &Database| {
        database.run("VACUUM");
        database.run("CHECKPOINT");
        pgbench::rate(postgres, &database.url, &[])
    };
    let decoded = || {
        let decoder = by_hand::start_decoder(world, &plain);
        let rate = tpcb(&plain);
        by_hand::stop_decoder(decoder, &plain);
        rate
    };
    let during = || {
        let session = recant.open(&watched);
        let rate = tpcb(&watched);
        recant.ok(&["session", "stop", &session.id]);
        rate
    };
    println!(
        "\nThe application's TPC-B transactions a second, with 4 clients; the median of {ROUNDS} rounds."
    );
    compare("between sessions", || tpcb(&watched), || tpcb(&plain), "an unwatched database");
    compare("during a session", during, decoded, "one that pg_recvlogical decodes");
}

/// The sides take turns to go first, and each round has its own ratio, since the disk's speed drifts.
fn compare(when: &str, own: impl Fn() -> f64, baseline: impl Fn() -> f64, baseline_is: &str) {
    let round = |number: usize| {
        let first = number.is_multiple_of(2).then(&baseline);
        (own(), first.unwrap_or_else(&baseline))
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let ratios = || rounds.iter().map(|(own, baseline)| own / baseline);
    println!(
        "{when:<18}{:>8.0}{:>8.0}{:>8.2} ({:.2} to {:.2})   {baseline_is}",
        middle(rounds.iter().map(|round| round.0)),
        middle(rounds.iter().map(|round| round.1)),
        middle(ratios()),
        ratios().fold(f64::INFINITY, f64::min),
        ratios().fold(0.0, f64::max),
    );
}
