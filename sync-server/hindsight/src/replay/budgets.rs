//! Counts budgets again, call by call, as the gate spends them.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use recant_shared::gate::{Budget, Currency, Meter, Outcome};

use super::Decided;
use crate::history::{Progress, Seen};

pub struct Purse<'a> {
    budgets: &'a [Budget],
    /// By the budget's place in the list, and the agent.
    windows: HashMap<(usize, &'a str), Window>,
}

#[derive(Clone, Copy, Default)]
struct Window {
    ends: Option<Timestamp>,
    spent: u64,
}

/// What would be spent of a budget if it had no limit.
#[derive(Default)]
pub struct Demand {
    /// For each window of each agent.
    pub windows: Vec<u64>,
}

impl<'a> Purse<'a> {
    pub fn new(budgets: &'a [Budget]) -> Self {
        Self { budgets, windows: HashMap::new() }
    }

    /// What one meter took stays spent when the next refuses.
    pub fn pays(&mut self, decided: &Decided<'a>, call: &Seen) -> bool {
        let agent = &*decided.history.acts[call.act].agent;
        self.budgets.is_empty()
            || costs(decided, call).all(|(meter, amount)| self.spend(agent, call.at, meter, amount))
    }

    fn spend(&mut self, agent: &'a str, at: Timestamp, meter: Meter, amount: u64) -> bool {
        let budgets = self.budgets;
        let binding = || budgets.iter().enumerate().filter(|(_, budget)| budget.binds(agent));
        let metering = || binding().filter(|(_, budget)| budget.meter == meter);
        if metering().next().is_none() {
            // Another currency would be a way round a budget on money.
            return !binding().any(|(_, budget)| budget.meter.is_like(meter));
        }
        let mut fits = true;
        for (place, budget) in metering() {
            let window = self.windows.entry((place, agent)).or_default();
            window.reach(at, budget);
            fits &= window.spent.saturating_add(amount) <= budget.amount;
        }
        for (place, _) in metering().filter(|_| fits) {
            self.windows.entry((place, agent)).or_default().spent += amount;
        }
        fits
    }
}

impl Window {
    /// Says whether that began a new one.
    fn reach(&mut self, at: Timestamp, budget: &Budget) -> bool {
        let is_over = self.ends.is_none_or(|ends| ends <= at);
        if is_over {
            let length = SignedDuration::from_secs(budget.window_seconds.cast_signed());
            *self = Self { ends: at.checked_add(length).ok(), spent: 0 };
        }
        is_over
    }
}

pub fn demand(decided: &Decided, budget: &Budget) -> Demand {
    let (mut demand, mut open) = (Demand::default(), HashMap::<&str, (Window, usize)>::new());
    for call in &decided.history.calls {
        let agent = &*decided.history.acts[call.act].agent;
        for (_, amount) in
            costs(decided, call).filter(|(meter, _)| *meter == budget.meter && budget.binds(agent))
        {
            let (window, place) = open.entry(agent).or_default();
            if window.reach(call.at, budget) {
                *place = demand.windows.len();
                demand.windows.push(0);
            }
            demand.windows[*place] = demand.windows[*place].saturating_add(amount);
        }
    }
    demand
}

/// Nobody can say how a new hold would be answered, so a held call goes on if it did at the time.
fn costs(decided: &Decided, call: &Seen) -> impl Iterator<Item = (Meter, u64)> {
    let (act, judged) = (&decided.history.acts[call.act], decided.acts[call.act].as_ref());
    let goes_on = |outcome: Option<Outcome>, went_on: bool| match outcome {
        _ if call.progress == Progress::Uncounted => false,
        Some(Outcome::Allow) => true,
        Some(Outcome::Hold) | None => went_on || call.progress == Progress::OverBudget,
        Some(Outcome::Deny) => false,
    };
    let runs = goes_on(judged.map(|judged| judged.before_running), call.was_cleared() || call.rolled_back);
    let commits = runs && goes_on(judged.map(|judged| judged.in_the_end.outcome), call.was_cleared());
    let counts = act.tool().is_some() || act.parts_before_running().any(|part| part.facts.counts_as_a_call());
    let money = act.tool().and_then(|tool| Some((Meter::Money(Currency::new(&tool.currency)?), tool.amount)));
    let costs = [
        (runs && counts).then_some((Meter::Calls, 1)),
        money.filter(|_| runs),
        commits.then_some((Meter::Rows, call.rows)),
    ];
    costs.into_iter().flatten().filter(|(_, amount)| *amount > 0)
}
