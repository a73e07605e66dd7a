//! Taking in people's decisions. They may have waited in an outbox, so none of them changes what is enforced.

use jiff::Timestamp;
use recant_hindsight::{Change, Edit, diff};
use recant_rules::Rules;
use recant_shared::api::Receipt;
use recant_shared::gate::Budget;
use recant_shared::problem::Code;
use recant_shared::suggestion::{Answer, Proof, Proposal, Stage, SuggestionDecision};
use recant_shared::team::Permission;
use tokio::task::block_in_place;

use super::Suggestions;
use super::desk::{Desk, Kept, Mover, find};
use crate::error::{Error, Result};
use crate::http::Caller;
use crate::ledger::Sighting;
use crate::rules::{self, store};
use crate::vault::Contents;

struct Sitting<'a, 'd> {
    desk: &'a mut Desk<'d>,
    caller: &'a Caller,
    secrets: &'a Contents,
    budgets: &'a [Budget],
}

impl Suggestions {
    /// Answers each by itself, so that one bad decision cannot block an outbox.
    pub(super) async fn decide(
        &self,
        caller: &Caller,
        decisions: Vec<SuggestionDecision>,
    ) -> Result<Vec<Receipt>> {
        let (secrets, budgets) = (self.vault.open(caller.org).await?, self.budgets.all(caller.org).await?);
        let (turn, mut client) = (self.book.turn(caller.org).await, self.ledger.store.client().await?);
        let mut desk = Desk::open(&self.ledger, &mut client, caller.org).await?;
        desk.settle().await?;
        let mut sitting = Sitting { desk: &mut desk, caller, secrets: &secrets, budgets: &budgets };
        let mut receipts = Vec::new();
        for decision in decisions {
            let rejected = match sitting.take(&decision).await {
                Ok(()) => None,
                Err(error) if error.is_the_callers() => Some(error.problem),
                Err(error) => return Err(error),
            };
            receipts.push(Receipt { id: decision.id, rejected });
        }
        turn.commit(desk.log).await.map(|()| receipts)
    }
}

impl Sitting<'_, '_> {
    /// Nothing is written until nothing can refuse it.
    async fn take(&mut self, decision: &SuggestionDecision) -> Result<()> {
        let sighting = Sighting::of(decision.id, decision)?;
        if sighting.is_repeat(&self.desk.log).await? {
            return Ok(());
        }
        let kept = find(&self.desk.kept, decision.suggestion)?.clone();
        decision.answer.check(&kept.suggestion.proposal, &kept.stage)?;
        let stage = match &decision.answer {
            Answer::Accept { edited } => {
                let shadow = self.accept(kept, edited.clone()).await?;
                Stage::Accepted { shadow, at: Timestamp::now() }
            }
            Answer::Reject { reason } => {
                self.secrets.refuse_credentials("The reason", reason)?;
                Stage::Rejected { reason: reason.clone() }
            }
            &Answer::Snooze { until } => Stage::Snoozed { until },
        };
        sighting.note(&self.desk.log).await?;
        self.desk
            .shift(
                decision.suggestion,
                stage,
                Mover { by: Some(&self.caller.name), decision: Some(decision.id) },
            )
            .await
    }

    /// Gives the shadow, if it makes one.
    async fn accept(&mut self, kept: Kept, edited: Option<String>) -> Result<Option<u32>> {
        if kept.change != Change::Advice {
            self.caller.standing.check(Permission::ChangeRules)?;
        }
        match &kept.change {
            Change::Rules { .. } => self.put_on_trial(kept, edited).await.map(Some),
            Change::Budget { budget, .. } if !self.budgets.contains(budget) => {
                self.desk.ask_for_refresh().await?;
                Err(stale("The budget has"))
            }
            Change::Budget { .. } | Change::Advice => Ok(None),
        }
    }

    /// There is one shadow, so it joins the suggestions that are on trial already.
    async fn put_on_trial(&mut self, mut kept: Kept, edited: Option<String>) -> Result<u32> {
        let (client, org) = (&self.desk.log.store, self.caller.org);
        let state = store::state(client, org).await?;
        if kept.is_behind(state.version) {
            return Err(stale("The rules have"));
        }
        let is_on_trial = |kept: &&Kept| state.shadow.is_some_and(|shadow| kept.is_in_shadow(shadow));
        let on_trial: Vec<Kept> = self.desk.kept.iter().filter(is_on_trial).cloned().collect();
        if let Some(shadow) = state.shadow.filter(|_| on_trial.is_empty()) {
            return Err(Error::new(
                Code::Conflict,
                format!("Version {shadow} of the rules is on trial, and would be lost."),
            )
            .hint("End that trial first: recant rules promote, or recant rules drop-shadow"));
        }
        let is_edited = edited.is_some();
        if let Some(text) = edited {
            let base = rules::stored(client, org, state.version).await?;
            kept.rewrite(&base, &self.own_rules(text).await?)?;
        }
        let base = rules::stored(client, org, state.shadow.unwrap_or(state.version)).await?;
        let shadow = block_in_place(|| Edit::apply_all(kept.change.edits(), &base)).ok_or_else(|| {
            Error::new(Code::Conflict, "This does not fit with the suggestions that are on trial.")
                .hint("Promote those first, and it will be rebuilt: recant suggest list --all")
        })?;
        let save = rules::Change::Save { rules: Box::new(shadow), as_shadow: true, based_on: None };
        let shadow = save.record(&mut self.desk.log, self.caller.name.clone()).await?.shadow;
        for other in on_trial {
            if let Stage::Accepted { at, .. } = other.stage {
                self.desk.shift(other.id, Stage::Accepted { shadow, at }, Mover::default()).await?;
            }
        }
        if is_edited {
            self.desk.put(kept).await?;
        }
        shadow.ok_or_else(|| Error::internal(anyhow::anyhow!("a shadow was saved, and there is none")))
    }

    /// Writing rules is guarded, and what comes from an outbox is not signed.
    async fn own_rules(&self, text: String) -> Result<Rules> {
        let select = "SELECT ssh_confirmation FROM org WHERE org = $1";
        if self.desk.log.store.query_one(select, &[&self.caller.org.to_string()]).await?.try_get(0)? {
            return Err(Error::new(
                Code::Forbidden,
                "Here, rules of your own must be confirmed with your SSH key.",
            )
            .hint("Accept it as it is, or use: recant rules edit --shadow"));
        }
        rules::admitted(self.secrets, text).await
    }
}

impl Kept {
    /// What it claims to let through stays, so that the trial's proof shows an edit that goes further.
    fn rewrite(&mut self, base: &Rules, own: &Rules) -> Result<()> {
        if own.text() == base.text() {
            return Err(Error::new(Code::InvalidInput, "Edited like that, it changes nothing.")
                .hint("Reject it instead."));
        }
        if let Change::Rules { edits, .. } = &mut self.change {
            *edits = vec![Edit::between(base.text(), own.text())];
        }
        let suggestion = &mut self.suggestion;
        suggestion.title.push_str(" (edited)");
        suggestion.diff = diff(suggestion.replay.against, base.text(), own.text());
        suggestion.proposal = Proposal::Rules(own.text().to_owned());
        suggestion.proof = Some(Proof::NotProved {
            why: "it was edited, and these figures are from before; its trial has new ones".to_owned(),
        });
        Ok(())
    }
}

pub fn stale(what_has: &str) -> Error {
    Error::new(Code::Conflict, format!("{what_has} changed since this was suggested."))
        .hint("If it still holds, it is rebuilt: recant suggest refresh")
}
