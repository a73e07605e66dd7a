//! Held calls that wait for people. Every change is made under the log's lock, which is what makes a
//! vote count once and an approval serve once.

pub mod routes;
mod stored;
#[cfg(test)]
pub mod tests;

use std::time::Duration;

use jiff::Timestamp;
use recant_shared::gate::{Approval, ApprovalState, ApprovalStep, Held, Stop, Vote};
use recant_shared::id::{ApprovalId, DatabaseId, OrgId, PassId, PersonId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use tokio::sync::watch;

use self::stored::Sealed;
use crate::error::{Error, Result};
use crate::http::to_completion;
use crate::ledger::{Appender, Changes, Ledger};
use crate::settings;
use crate::webhook::Webhooks;

const MOST_WAITING_PER_AGENT: usize = 20;

#[derive(Clone)]
pub struct Approvals {
    ledger: Ledger,
    webhooks: Webhooks,
    changes: Changes,
}

/// On whose behalf a call is held.
#[derive(Clone, Debug)]
pub struct Asker {
    pub org: OrgId,
    pub place: Place,
    pub agent: String,
    pub through: Through,
    pub opened_by: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Through {
    Pass(PassId),
    /// With no session: a key or a sign-in that this person answers for.
    Person(PersonId),
}

impl Through {
    fn pass(self) -> Option<PassId> {
        if let Self::Pass(pass) = self { Some(pass) } else { None }
    }
}

/// An approval serves only where it was asked.
#[derive(Clone, Debug)]
pub enum Place {
    Database(DatabaseId),
    /// A server of tools, by its name.
    Server(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decided {
    /// Another call that waited for it may be the one to claim it.
    Approved,
    Denied {
        by: String,
        reason: String,
    },
    Expired,
}

impl Approvals {
    pub fn new(ledger: Ledger, webhooks: Webhooks) -> Self {
        Self { ledger, webhooks, changes: Changes::default() }
    }

    /// Asks people. A retry gets the approval that is waiting for it already.
    pub async fn request(&self, asker: &Asker, held: &Held) -> Result<ApprovalId> {
        let (approvals, asker, held) = (self.clone(), asker.clone(), held.clone());
        to_completion(async move { approvals.ask(&asker, &held).await }).await
    }

    async fn ask(&self, asker: &Asker, held: &Held) -> Result<ApprovalId> {
        let (store, org) = (&self.ledger.store, asker.org);
        let sealed = Sealed::new(&store.key, held)?;
        let mut client = store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let settings = settings::read(&log.store, org).await?;
        let opener = stored::opener(&log.store, asker).await?;
        for (waiting, its_own) in
            stored::of_asker(&log.store, &store.key, asker, ApprovalState::Waiting).await?
        {
            // Joining someone else's request would let this session's opener approve it.
            let keeps_second_person = waiting.opener == opener || !settings.second_person;
            if keeps_second_person && its_own.covers(held) {
                return Ok(waiting.id);
            }
        }
        let open = stored::open(&log.store, org, Some(&asker.agent)).await?;
        if open.iter().filter(|open| open.state == ApprovalState::Waiting).count() >= MOST_WAITING_PER_AGENT {
            let message = format!("This agent has {MOST_WAITING_PER_AGENT} approvals waiting already.");
            return Err(Error::new(Code::Busy, message).hint("Wait until a person has decided some."));
        }
        let (database, place) = match &asker.place {
            Place::Server(name) => (None, name.clone()),
            Place::Database(id) => {
                let name = "SELECT name FROM database WHERE org = $1 AND id = $2";
                (
                    Some(*id),
                    log.store.query_one(name, &[&org.to_string(), &id.to_string()]).await?.try_get(0)?,
                )
            }
        };
        let now = Timestamp::now();
        let approval = Approval {
            id: ApprovalId::random(),
            state: ApprovalState::Waiting,
            agent: asker.agent.clone(),
            opened_by: asker.opened_by.clone(),
            opener,
            database,
            place,
            rules: held.rules.clone(),
            rows: held.rows(),
            changes: held.changes.clone(),
            summary: None,
            asked_at: now,
            expires_at: Approval::deadline(now, &settings),
            quorum: settings.quorum,
            second_person: settings.second_person,
            votes: vec![],
        };
        stored::insert(&log, &asker.place, &approval, &sealed).await?;
        let requested = ApprovalStep::Requested {
            database,
            server: database.is_none().then(|| approval.place.clone()),
            pass: asker.through.pass(),
            agent: asker.agent.clone(),
            opened_by: asker.opened_by.clone(),
            rules: held.rules.clone(),
            facts: held.facts.clone(),
            changes: held.changes.clone(),
            held: sealed.digest,
        };
        record(&mut log, &approval, vec![requested]).await?;
        self.commit(log).await?;
        Ok(approval.id)
    }

    /// Uses up the oldest of this agent's approvals that `fits`, whichever session asked for it.
    pub async fn claim(
        &self,
        asker: &Asker,
        fits: impl Fn(&Held) -> bool + Send,
    ) -> Result<Option<(ApprovalId, Held)>> {
        let store = &self.ledger.store;
        let mut client = store.client().await?;
        for (approval, held) in stored::of_asker(&client, &store.key, asker, ApprovalState::Approved).await? {
            if !fits(&held) || !approval.serves(stored::opener(&client, asker).await?) {
                continue;
            }
            let mut log = self.ledger.begin(&mut client, asker.org).await?;
            let mut approval = stored::one(&log.store, asker.org, approval.id).await?;
            if approval.state == ApprovalState::Approved {
                approval.state = ApprovalState::Used;
                record(&mut log, &approval, vec![ApprovalStep::Used { pass: asker.through.pass() }]).await?;
                log.commit().await?;
                return Ok(Some((approval.id, held)));
            }
        }
        Ok(None)
    }

    /// Waits, without holding a connection to the store.
    pub async fn decided(&self, org: OrgId, id: ApprovalId) -> Result<Decided> {
        let mut changes = self.changes(org);
        loop {
            let mut approval = stored::one(&self.ledger.store.client().await?, org, id).await?;
            match (approval.state, approval.votes.pop()) {
                (ApprovalState::Approved | ApprovalState::Used, _) => return Ok(Decided::Approved),
                (ApprovalState::Denied, Some(Vote { by, reason, .. })) => {
                    return Ok(Decided::Denied { by, reason: reason.unwrap_or_default() });
                }
                (ApprovalState::Denied | ApprovalState::Expired, _) => return Ok(Decided::Expired),
                (ApprovalState::Waiting, _) => {
                    let _changed_or_expired =
                        tokio::time::timeout(time_left(&approval), changes.changed()).await;
                }
            }
        }
    }

    pub async fn vote(&self, org: OrgId, id: ApprovalId, vote: Vote) -> Result<Approval> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let mut approval = stored::one(&log.store, org, id).await?;
        let steps = approval.vote(vote, &settings::read(&log.store, org).await?)?;
        record(&mut log, &approval, steps).await?;
        self.commit(log).await?;
        Ok(approval)
    }

    /// Denies whatever the stopped agents have waiting or unused. End `log` with [`Self::commit`].
    pub async fn deny_stopped(log: &mut Appender<'_>, stop: &Stop) -> Result<()> {
        let reason = Some("the agent was stopped".to_owned());
        let vote =
            Vote { person: stop.person, by: stop.by.clone(), approves: false, reason, at: Timestamp::now() };
        for mut approval in stored::open(&log.store, log.org, stop.agent.as_deref()).await? {
            if approval.state.is_open() {
                let steps = approval.deny(vote.clone());
                record(log, &approval, steps).await?;
            }
        }
        Ok(())
    }

    /// Logs the expiries that are due, and deletes contents that are past the retention.
    pub async fn expire(&self, org: OrgId) -> Result<()> {
        let is_expired = |approval: &Approval| approval.state == ApprovalState::Expired;
        let mut client = self.ledger.store.client().await?;
        if stored::open(&client, org, None).await?.iter().any(is_expired) {
            let mut log = self.ledger.begin(&mut client, org).await?;
            for approval in stored::open(&log.store, org, None).await?.into_iter().filter(is_expired) {
                record(&mut log, &approval, vec![ApprovalStep::Expired]).await?;
            }
            self.commit(log).await?;
        }
        stored::forget_contents(&client, org, settings::read(&client, org).await?.retention_seconds).await
    }

    pub async fn waiting(&self, org: OrgId) -> Result<Vec<Approval>> {
        stored::waiting(&self.ledger.store.client().await?, &self.ledger.store.key, org).await
    }

    /// Marked whenever a waiting approval comes, gets a vote or goes, but for the clock's doing.
    pub fn changes(&self, org: OrgId) -> watch::Receiver<()> {
        self.changes.subscribe(org)
    }

    /// Commits, and wakes those who wait. A commit that reports a failure may have happened too.
    pub async fn commit(&self, log: Appender<'_>) -> Result<()> {
        let org = log.org;
        let committed = log.commit().await;
        self.changes.mark(org);
        self.webhooks.wake();
        committed
    }
}

pub fn time_left(approval: &Approval) -> Duration {
    Timestamp::now().duration_until(approval.expires_at).try_into().unwrap_or_default()
}

async fn record(log: &mut Appender<'_>, approval: &Approval, steps: Vec<ApprovalStep>) -> Result<()> {
    stored::update(log, approval).await?;
    for step in steps {
        let announced = match step {
            ApprovalStep::Requested { .. } => Some("approval.requested"),
            ApprovalStep::Approved { .. } => Some("approval.approved"),
            ApprovalStep::Denied => Some("approval.denied"),
            ApprovalStep::Expired => Some("approval.expired"),
            ApprovalStep::Voted(_) | ApprovalStep::Used { .. } => None,
        };
        if let Some(kind) = announced {
            Webhooks::queue(log, kind, Approval { summary: None, ..approval.clone() }).await?;
        }
        log.append(Event::Approval { id: approval.id, step }).await?;
    }
    Ok(())
}
