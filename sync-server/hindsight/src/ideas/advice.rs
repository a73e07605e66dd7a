//! An agent that is mostly denied needs other instructions, more often than other rules.

use std::collections::BTreeMap;

use recant_shared::gate::Outcome;
use recant_shared::suggestion::SuggestionKind;

use super::{Change, Idea, Promise, Survey, owned};
use crate::Phrase;

const FEWEST_CALLS: u64 = 20;

#[derive(Default)]
struct Record<'a> {
    calls: u64,
    denied: u64,
    by_rule: BTreeMap<&'a str, u64>,
}

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    let mut agents: BTreeMap<&str, Record> = BTreeMap::new();
    for (number, act, calls) in survey.acts(|_| true) {
        let Some(judgement) = survey.decided.judgement(number) else { continue };
        let record = agents.entry(&act.agent).or_default();
        record.calls += calls;
        if judgement.outcome == Outcome::Deny {
            record.denied += calls;
            *record
                .by_rule
                .entry(judgement.rules.first().map_or("the default", String::as_str))
                .or_default() += calls;
        }
    }
    let idea = |(agent, record): (&str, Record)| {
        let (rule, _) = record.by_rule.iter().max_by_key(|(_, calls)| **calls)?;
        let why = "The rules deny {denied} out of {calls} by {agent}, most often by {rule}. It may have a task that it is not allowed to do, or be stuck in a loop.";
        (record.calls >= FEWEST_CALLS && 2 * record.denied > record.calls).then(|| Idea {
            kind: SuggestionKind::Advice,
            subject: owned([agent]),
            title: format!("Look into why {agent} is mostly denied"),
            why: (Phrase::new(why).count("denied", record.denied, "call").count(
                "calls",
                record.calls,
                "call",
            ))
            .with("agent", agent)
            .with("rule", rule),
            evidence: record.denied,
            change: Change::Advice,
            promise: Promise::ChangesNothing,
        })
    };
    agents.into_iter().filter_map(idea).collect()
}
