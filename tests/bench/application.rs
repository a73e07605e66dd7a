//! What being watched costs an application that never goes through the gateway.

use std::time::Instant;

use recant_tests::{Database, World};

use crate::{by_hand, middle, pgbench};

const ROUNDS: usize = 5;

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
    let round = |_| {
        let (unwatched, between) = (tpcb(&plain), tpcb(&watched));
        let decoder = by_hand::start_decoder(world, &plain);
        let decoded = tpcb(&plain);
        by_hand::stop_decoder(decoder, &plain);
        let session = recant.open(&watched);
        let (during, ended) = (tpcb(&watched), Instant::now());
        recant.ok(&["session", "stop", &session.id]);
        [unwatched, between, decoded, during, ended.elapsed().as_secs_f64()]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [unwatched, between, decoded, during, sealing] =
        [0, 1, 2, 3, 4].map(|figure| middle(rounds.iter().map(|round| round[figure])));
    println!(
        "\nThe application's TPC-B transactions a second, with 4 clients; the median of {ROUNDS} rounds."
    );
    for (when, own, baseline, baseline_is) in [
        ("between sessions", between, unwatched, "an unwatched database"),
        ("during a session", during, decoded, "one that pg_recvlogical decodes"),
    ] {
        println!("{when:<18}{own:>8.0}{baseline:>8.0}{:>8.2}   {baseline_is}", own / baseline);
    }
    println!("The session was sealed and synced {sealing:.1} s after the load ended.");
}
