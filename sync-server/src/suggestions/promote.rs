//! How an accepted suggestion has done, putting it in force, and taking it out again.

use jiff::Timestamp;
use recant_hindsight::{Change, Terms, diff, resized};
use recant_rules::Claim;
use recant_shared::api::{Moved, Promotion, Trial};
use recant_shared::gate::Budget;
use recant_shared::id::{OrgId, SuggestionId};
use recant_shared::problem::Code;
use recant_shared::suggestion::Stage;
use recant_shared::text::counted;

use super::Suggestions;
use super::decide::stale;
use super::desk::{self, Desk, Kept, Mover, find};
use crate::error::{Error, Result};
use crate::http::Caller;
use crate::rules::replay::Comparison;
use crate::rules::solver::prove;
use crate::rules::{self, store};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proving {
    Wanted,
    Skipped,
}

impl Suggestions {
    pub(super) async fn trial(&self, org: OrgId, id: SuggestionId, proving: Proving) -> Result<Trial> {
        let all = self.settled(org).await?;
        let (kept, in_force) = (find(&all, id)?, self.book.in_force(org).await?.borrow().clone());
        let budgets = self.budgets.all(org).await?;
        let (base, against) = (Terms { rules: &in_force.rules, budgets: &budgets }, in_force.version);
        let compare = async |draft: Terms<'_>, since| {
            Comparison { base, against, draft, since }.run(&self.ledger, org).await
        };
        match (&kept.stage, &kept.change, &in_force.shadow) {
            (&Stage::Accepted { at, .. }, Change::Budget { budget, amount }, _) => {
                if !budgets.contains(budget) {
                    return Err(stale("The budget has")
                        .hint("Reject it, and it is rebuilt when its evidence has doubled."));
                }
                let (budgets, diff) = resized(&budgets, budget, *amount);
                let replay = compare(Terms { budgets: &budgets, ..base }, at).await?;
                Ok(Trial {
                    shadow: None,
                    titles: vec![kept.suggestion.title.clone()],
                    diff,
                    replay,
                    proof: None,
                })
            }
            (_, _, Some((version, shadow))) if kept.is_in_shadow(*version) && !kept.is_behind(against) => {
                let together: Vec<&Kept> = all.iter().filter(|kept| kept.is_in_shadow(*version)).collect();
                let accepted =
                    |kept: &&Kept| if let Stage::Accepted { at, .. } = kept.stage { Some(at) } else { None };
                let since = together.iter().filter_map(accepted).min().unwrap_or(Timestamp::MIN);
                let within: Vec<String> =
                    together.iter().flat_map(|kept| kept.change.within()).cloned().collect();
                Ok(Trial {
                    shadow: Some(*version),
                    titles: together.iter().map(|kept| kept.suggestion.title.clone()).collect(),
                    diff: diff(against, base.rules.text(), shadow.text()),
                    replay: compare(Terms { rules: shadow, ..base }, since).await?,
                    proof: (proving == Proving::Wanted)
                        .then(|| prove(Claim { base: base.rules, draft: shadow, within: &within })),
                })
            }
            _ => Err(Error::new(Code::Conflict, "This suggestion is not on trial.")
                .hint("See where it stands: recant suggest list --all")),
        }
    }

    pub(super) async fn promote(&self, caller: &Caller, id: SuggestionId, seen: Promotion) -> Result<Moved> {
        let Trial { shadow, replay, .. } = self.trial(caller.org, id, Proving::Skipped).await?;
        let moved_on = || {
            Error::new(Code::Conflict, "The trial has changed since you saw it.")
                .hint("Look again, then promote.")
        };
        if shadow != seen.shadow {
            return Err(moved_on());
        }
        if replay.freed > 0 {
            let message =
                format!("This would free {} that a person denied or undid.", counted(replay.freed, "call"));
            return Err(
                Error::new(Code::Conflict, message).hint("To end the trial: recant rules drop-shadow")
            );
        }
        let Some(shadow) = shadow else {
            return self.resize(caller, id, Stage::Promoted { version: None }).await;
        };
        self.change_rules(caller, rules::Change::Promote(shadow), replay.against, moved_on).await
    }

    pub(super) async fn roll_back(&self, caller: &Caller, id: SuggestionId) -> Result<Moved> {
        let all = self.settled(caller.org).await?;
        let Kept { stage, suggestion, .. } = find(&all, id)?;
        let before = suggestion.replay.against;
        let overtaken = || {
            Error::new(Code::Conflict, "The rules have changed again since this was promoted.")
                .hint(format!("To take back those changes as well: recant rules rollback {before}"))
        };
        match *stage {
            Stage::Promoted { version: Some(version) } => {
                self.change_rules(caller, rules::Change::RollBack(before), version, overtaken).await
            }
            Stage::Promoted { version: None } => self.resize(caller, id, Stage::RolledBack).await,
            _ => Err(Error::new(Code::Conflict, "This suggestion is not in force.")
                .hint("See where it stands: recant suggest list --all")),
        }
    }

    async fn settled(&self, org: OrgId) -> Result<Vec<Kept>> {
        self.settle(org).await?;
        desk::read(&self.ledger.store.client().await?, org).await
    }

    /// Only while the version `from` is in force.
    async fn change_rules(
        &self,
        caller: &Caller,
        change: rules::Change,
        from: u32,
        otherwise: impl Fn() -> Error,
    ) -> Result<Moved> {
        let (turn, mut client) = (self.book.turn(caller.org).await, self.ledger.store.client().await?);
        let mut desk = Desk::open(&self.ledger, &mut client, caller.org).await?;
        if store::state(&desk.log.store, caller.org).await?.version != from {
            return Err(otherwise());
        }
        let to = change.record(&mut desk.log, caller.name.clone()).await?.version;
        let is_moved = |kept: &&Kept| {
            kept.is_in_shadow(to) || (to < from && kept.stage == Stage::Promoted { version: Some(from) })
        };
        let suggestions = desk.kept.iter().filter(is_moved).count() as u64;
        desk.settle().await?;
        turn.commit(desk.log).await?;
        Ok(Moved { version: Some(to), suggestions })
    }

    /// Gives a budget the suggested amount, or its old one again.
    async fn resize(&self, caller: &Caller, id: SuggestionId, stage: Stage) -> Result<Moved> {
        let all = desk::read(&self.ledger.store.client().await?, caller.org).await?;
        let Change::Budget { budget: old, amount } = find(&all, id)?.change.clone() else {
            return Err(stale("The budget has"));
        };
        let new = Budget { amount, ..old.clone() };
        let (from, to) = if stage == Stage::RolledBack { (new, old) } else { (old, new) };
        let mut client = self.ledger.store.client().await?;
        let mut desk = Desk::open(&self.ledger, &mut client, caller.org).await?;
        desk.shift(id, stage, Mover { by: Some(&caller.name), decision: None }).await?;
        match self.budgets.replace(desk.log, &from, to, caller.name.clone()).await? {
            true => Ok(Moved { version: None, suggestions: 1 }),
            false => Err(stale("The budget has").hint("Set it by hand: recant budget set")),
        }
    }
}
