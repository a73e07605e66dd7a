//! Brings a budget nearer to what is asked of it.

use recant_shared::gate::Budget;
use recant_shared::suggestion::SuggestionKind;

use super::{Change, Idea, Promise, Survey, owned};
use crate::Phrase;
use crate::cedar::rounded_up;
use crate::replay::{Demand, demand};

const FEWEST_SHORT_WINDOWS: u64 = 3;
const FEWEST_SLACK_WINDOWS: u64 = 7;

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    survey
        .decided
        .terms
        .budgets
        .iter()
        .filter_map(|budget| idea(budget, &demand(survey.decided, budget)))
        .collect()
}

fn idea(budget: &Budget, Demand { windows }: &Demand) -> Option<Idea> {
    let (most, all) = (*windows.iter().max()?, windows.len() as u64);
    let short = windows.iter().filter(|spent| **spent > budget.amount).count() as u64;
    let slack = rounded_up(most.saturating_mul(2));
    // An agent that wants more than twice its budget is what budgets are for.
    let (verb, amount, why, evidence, promise) = if short >= FEWEST_SHORT_WINDOWS
        && most <= budget.amount.saturating_mul(2)
    {
        let why = "The budget of {budget} ran out in {windows}. The most that any of them needed was {most}.";
        ("Raise", most, why, short, Promise::Frees)
    } else if all >= FEWEST_SLACK_WINDOWS && slack <= budget.amount / 2 {
        let why = "The budget of {budget} is far above what is spent. In {windows}, the most was {most}.";
        ("Lower", slack, why, all, Promise::ChangesNothing)
    } else {
        return None;
    };
    Some(Idea {
        kind: SuggestionKind::Budget,
        subject: owned([verb, &Budget { amount: 0, ..budget.clone() }.to_string()]),
        title: format!("{verb} a budget to {}", Budget { amount, ..budget.clone() }),
        why: Phrase::new(why)
            .with("budget", budget.to_string())
            .count("windows", evidence, "window")
            .with("most", budget.meter.amount(most)),
        evidence,
        change: Change::Budget { budget: budget.clone(), amount },
        promise,
    })
}
