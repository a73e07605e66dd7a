//! Looks for suggestions, and sets what it finds beside those that there are.

use std::collections::HashSet;

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_hindsight::{AgentKey, Change, Decided, Edit, Finding, Survey, Terms};
use recant_rules::{Claim, Rules};
use recant_shared::api::Refreshed;
use recant_shared::id::{OrgId, SuggestionId};
use recant_shared::suggestion::{Proof, Stage};
use recant_shared::team::Scope;
use tokio::task::block_in_place;
use tokio_postgres::Row;

use super::Suggestions;
use super::desk::{self, Desk, Kept, Mover};
use crate::error::{Error, Result};
use crate::rules::replay::{ago, recall};
use crate::rules::solver::prove;
use crate::store::TextColumns;

const RECENT_SECONDS: u64 = 30 * 24 * 3600;

impl Suggestions {
    pub(super) async fn refresh(&self, org: OrgId) -> Result<Refreshed> {
        self.settle(org).await?;
        let client = self.ledger.store.client().await?;
        // First, so that one which fails is not tried again every few seconds.
        client.execute("UPDATE org SET suggested_at = now() WHERE org = $1", &[&org.to_string()]).await?;
        let (kept, keys) = (desk::read(&client, org).await?, agent_keys(&client, org).await?);
        drop(client);

        let (budgets, in_force) =
            (self.budgets.all(org).await?, self.book.in_force(org).await?.borrow().clone());
        let recalled =
            recall(&self.ledger, org, ago(RECENT_SECONDS), in_force.rules.reads_arguments()).await?;
        let (calls, mut findings) = block_in_place(|| {
            let decided =
                Decided::new(&recalled.history, Terms { rules: &in_force.rules, budgets: &budgets });
            let survey =
                Survey { decided: &decided, version: in_force.version, keys: &keys, now: Timestamp::now() };
            (
                recalled.history.call_count(),
                survey.findings(|topic, evidence| is_quiet(&kept, topic, evidence)),
            )
        });
        drop(recalled);
        for finding in &mut findings {
            finding.suggestion.proof = proof(finding, &in_force.rules, &kept);
        }
        let answers =
            self.wordings.reword(org, findings.iter().map(|finding| finding.why.template).collect()).await?;
        for Finding { why, suggestion, .. } in &mut findings {
            suggestion.ai_wording = answers.get(why.template).map(|answer| why.fill(answer));
        }

        let (turn, mut client) = (self.book.turn(org).await, self.ledger.store.client().await?);
        let mut desk = Desk::open(&self.ledger, &mut client, org).await?;
        let refreshed = desk.take_in(findings).await?;
        desk.settle().await?;
        turn.commit(desk.log).await?;
        Ok(Refreshed { calls, ..refreshed })
    }
}

impl Desk<'_> {
    /// An id stands for one change to one version, so that a decision made offline never meets another.
    async fn take_in(&mut self, findings: Vec<Finding>) -> Result<Refreshed> {
        let undecided: Vec<Kept> =
            self.kept.iter().filter(|kept| kept.stage.is_undecided()).cloned().collect();
        let (mut refreshed, mut found_again) = (Refreshed::default(), HashSet::new());
        for Finding { topic, change, suggestion, .. } in findings {
            // Someone may have decided it while it was being found.
            if is_quiet(&self.kept, &topic, suggestion.evidence) {
                continue;
            }
            let earlier = undecided.iter().find(|kept| kept.topic == topic);
            let same =
                earlier.filter(|kept| kept.change == change && !kept.is_behind(suggestion.replay.against));
            found_again.extend(same.map(|kept| kept.id));
            if same.is_some_and(|kept| kept.suggestion == suggestion) {
                continue;
            }
            let id = same.map_or_else(SuggestionId::random, |kept| kept.id);
            self.put(Kept { id, topic, change, suggestion, stage: Stage::Open }).await?;
            if same.is_none() {
                refreshed.new += 1;
                if let Some(Kept { stage: snoozed @ Stage::Snoozed { .. }, .. }) = earlier {
                    self.shift(id, snoozed.clone(), Mover::default()).await?;
                }
            }
        }
        for kept in undecided.iter().filter(|kept| !found_again.contains(&kept.id)) {
            self.shift(kept.id, Stage::Withdrawn, Mover::default()).await?;
            refreshed.withdrawn += 1;
        }
        Ok(refreshed)
    }
}

/// What is on trial is not suggested again, and what a person turned down waits for twice the evidence.
fn is_quiet(kept: &[Kept], topic: &str, evidence: u64) -> bool {
    kept.iter().filter(|kept| kept.topic == topic).any(|kept| match kept.stage {
        Stage::Accepted { .. } if kept.change != Change::Advice => true,
        Stage::Accepted { .. } | Stage::Rejected { .. } | Stage::Dropped | Stage::RolledBack => {
            evidence < kept.suggestion.evidence.saturating_mul(2)
        }
        Stage::Open | Stage::Snoozed { .. } | Stage::Promoted { .. } | Stage::Withdrawn => false,
    })
}

fn proof(finding: &Finding, base: &Rules, kept: &[Kept]) -> Option<Proof> {
    let Change::Rules { edits, within } = &finding.change else { return None };
    let is_same =
        |kept: &&Kept| kept.change == finding.change && !kept.is_behind(finding.suggestion.replay.against);
    let known = kept.iter().filter(is_same).find_map(|kept| kept.suggestion.proof.clone());
    known.filter(|proof| !matches!(proof, Proof::NotProved { .. })).or_else(|| {
        Some(prove(Claim { base, draft: &block_in_place(|| Edit::apply_all(edits, base))?, within }))
    })
}

async fn agent_keys(client: &impl GenericClient, org: OrgId) -> Result<Vec<AgentKey>> {
    let select = "
        SELECT name, scope, made_at FROM live_credential
        WHERE org = $1 AND scope <> $2 AND NOT is_replaced ORDER BY name";
    let key = |row: &Row| {
        let made_at = Timestamp::try_from(row.try_get::<_, std::time::SystemTime>("made_at")?)
            .map_err(Error::internal)?;
        Ok(AgentKey {
            name: row.try_get("name")?,
            may_write: row.parsed::<Scope>("scope")? == Scope::SqlWrite,
            made_at,
        })
    };
    client.query(select, &[&org.to_string(), &Scope::Admin.to_string()]).await?.iter().map(key).collect()
}
