//! Decides a history's calls as the gate would, if it enforced these rules and budgets.

mod budgets;
mod report;

use std::collections::HashMap;

use recant_rules::{Rules, Subject};
use recant_shared::gate::{Budget, Judgement, Outcome};

use self::budgets::Purse;
pub use self::budgets::{Demand, demand};
use crate::history::{Act, Deed, History, Part};

#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub rules: &'a Rules,
    pub budgets: &'a [Budget],
}

pub struct Decided<'a> {
    pub(crate) history: &'a History,
    pub(crate) terms: Terms<'a>,
    /// For each of the history's acts. Nothing where it cannot be told.
    acts: Vec<Option<Judged>>,
    /// For each of its calls.
    over_budget: Vec<bool>,
}

struct Judged {
    before_running: Outcome,
    in_the_end: Judgement,
}

impl<'a> Decided<'a> {
    pub fn new(history: &'a History, terms: Terms<'a>) -> Self {
        let (rules, mut known) = (terms.rules, HashMap::new());
        // Cedar is the slow part, and it answers alike for all the counts between two thresholds.
        let mut ask = |act: &'a Act, Part { kind, facts, rows }: Part<'a>| {
            let (subject, rows) = (Subject { agent: &act.agent, database: &act.place }, rules.band(rows));
            let judgement = known.entry((subject.agent, subject.database, kind, facts, rows));
            judgement.or_insert_with(|| rules.judge_as(&subject, kind, facts, rows)).clone()
        };
        let judge = |act: &'a Act| {
            let in_the_end = match &act.deed {
                Deed::Sql { .. } => Judgement::strictest(act.parts().map(|part| ask(act, part))),
                Deed::Tool { call, has_arguments: true } => rules.judge_tool(&act.agent, call),
                Deed::Tool { call, has_arguments: false } => rules.judge_tool_blind(&act.agent, call)?,
            };
            let before_running = act.parts_before_running().map(|part| ask(act, part).outcome).max();
            Some(Judged { before_running: before_running.unwrap_or(in_the_end.outcome), in_the_end })
        };
        let mut decided =
            Self { history, terms, acts: history.acts.iter().map(judge).collect(), over_budget: Vec::new() };
        let mut purse = Purse::new(terms.budgets);
        decided.over_budget = history.calls.iter().map(|call| !purse.pays(&decided, call)).collect();
        decided
    }

    /// What the rules make of an act, budgets aside.
    pub(crate) fn judgement(&self, act: usize) -> Option<&Judgement> {
        self.acts[act].as_ref().map(|judged| &judged.in_the_end)
    }

    pub(crate) fn gives(&self, act: usize, outcome: Outcome) -> bool {
        self.judgement(act).is_some_and(|judgement| judgement.outcome == outcome)
    }

    /// Of the call with this number.
    pub(crate) fn outcome(&self, call: usize) -> Option<Outcome> {
        let by_rules = self.judgement(self.history.calls[call].act)?.outcome;
        Some(if self.over_budget[call] { Outcome::Deny } else { by_rules })
    }
}
