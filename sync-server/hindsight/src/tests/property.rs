//! Seeded histories. The oracle is the gate's own judge, which shares nothing with the replay's count.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use recant_rules::{Rules, Subject};
use recant_shared::gate::{Kind, Outcomes};
use recant_shared::suggestion::Proposal;

use super::log::{Log, Work, starter_with};
use crate::Edit;

const SEEDS: u64 = 60;

struct Story {
    log: Log,
    rules: Rules,
    ran: Vec<(&'static str, Work)>,
    /// Denied or undone.
    refused: Vec<(&'static str, Work)>,
}

/// Habits that are mostly approved, with a few denials and undos that are close to them.
fn story(seed: u64) -> Story {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut rules = starter_with("");
    if random.random_ratio(1, 3) {
        rules = Edit::apply_all(&[Edit::Remove { rule: "writes".into() }], &rules).unwrap();
    }
    let mut story = Story { log: Log::new(), rules, ran: vec![], refused: vec![] };
    for _ in 0..random.random_range(3..8) {
        let agent = *["ann", "bot"].choose(&mut random).unwrap();
        let kind = *[Kind::Insert, Kind::Update].choose(&mut random).unwrap();
        let table = *["orders", "audit"].choose(&mut random).unwrap();
        let more = if random.random_ratio(1, 4) { 60 } else { 0 };
        let mut work = || Work { kind, table, rows: random.random_range(60..200), more };
        let (habit, odd): (Vec<_>, _) = ((0..45).map(|_| work()).collect(), work());
        let log = story.log.open(agent);
        match random.random_range(0..5) {
            0 => drop(log.ask(odd, 5, false)),
            1 => drop(log.run(odd).undo()),
            _ => {
                habit.iter().fold(log, |log, work| log.ask(*work, 5, true));
                story.ran.extend(habit.into_iter().map(|work| (agent, work)));
                continue;
            }
        }
        story.refused.push((agent, odd));
        // Some are older than the calls that suggestions are drawn from.
        if story.ran.is_empty() && random.random_bool(0.5) {
            story.log.wait(40 * 86_400);
        }
    }
    story
}

fn outcome(rules: &Rules, &(agent, work): &(&str, Work)) -> recant_shared::gate::Outcome {
    rules.judge_transaction(&Subject { agent, database: "shop" }, &[work.facts()], &work.measured()).outcome
}

#[test]
fn no_suggestion_frees_a_call_that_was_denied_or_undone() {
    let mut loosenings_beside_refusals = 0;
    for seed in 0..SEEDS {
        let Story { log, rules, ran, refused } = story(seed);
        for finding in log.findings(&rules) {
            let Proposal::Rules(text) = &finding.suggestion.proposal else { continue };
            let draft = Rules::parse(text).unwrap();
            let is_freed = |call: &(&str, Work)| outcome(&draft, call) < outcome(&rules, call);
            assert!(!refused.iter().any(is_freed), "seed {seed}: {refused:?}\n{}", finding.suggestion.diff);
            loosenings_beside_refusals +=
                u32::from(!refused.is_empty() && ran.iter().step_by(9).any(is_freed));
        }
    }
    assert!(loosenings_beside_refusals >= 20, "only {loosenings_beside_refusals}");
}

#[test]
fn deciding_like_calls_once_gives_what_deciding_each_would() {
    for seed in 0..SEEDS / 6 {
        let (Story { rules, ran, .. }, mut log, mut expected) =
            (story(seed), Log::new(), Outcomes::default());
        for call in &ran {
            log.open(call.0).run(call.1);
            expected.count(outcome(&rules, call));
        }
        assert_eq!(log.replay(&rules, &rules).after, expected, "seed {seed}");
    }
}
