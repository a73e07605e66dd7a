//! Stop. Memory is what binds, and the store is what a restart reads. So a stop is published and then
//! stored, and a resume is stored and then published: whatever fails between the two leaves it stopped.

pub mod routes;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

pub use recant_shared::gate::{Stop, Stopped};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use tokio::sync::watch;

use crate::approvals::Approvals;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::mutex::lock;
use crate::store::TextColumns;

const MOST_NAMED_STOPS: usize = 1000;

#[derive(Clone)]
pub struct Stops {
    ledger: Ledger,
    approvals: Approvals,
    switches: Arc<Mutex<HashMap<OrgId, Arc<Switch>>>>,
}

struct Switch {
    stopped: watch::Sender<Arc<Stopped>>,
    /// Held while storing, so that the store and memory end up agreeing on who came last.
    storing: tokio::sync::Mutex<()>,
}

impl Stops {
    pub fn new(ledger: Ledger, approvals: Approvals) -> Self {
        Self { ledger, approvals, switches: Arc::default() }
    }

    pub async fn watch(&self, org: OrgId) -> Result<watch::Receiver<Arc<Stopped>>> {
        Ok(self.switch(org).await?.stopped.subscribe())
    }

    /// Gives all that is stopped now.
    pub async fn stop(&self, org: OrgId, stop: Stop) -> Result<Stopped> {
        let switch = self.switch(org).await?;
        if stop.agent.is_some() && switch.stopped.borrow().0.len() >= MOST_NAMED_STOPS {
            let message = format!("At most {MOST_NAMED_STOPS} agents can be stopped by name.");
            return Err(Error::new(Code::Busy, message).hint("Stop all agents instead: recant stop"));
        }
        switch.change(|stopped| stopped.put(stop.clone()));
        let _storing = switch.storing.lock().await;
        // A resume that was ahead in the queue may have lifted it.
        switch.change(|stopped| stopped.put(stop.clone()));
        if let Err(error) = self.store_stop(org, stop).await {
            tracing::error!(error = ?error.to_string(), "a stop was not stored");
            let message = "The stop is in effect, but it could not be stored, so a restart may lift it.";
            return Err(Error::new(Code::OutcomeUnknown, message).hint("Mend the store, then stop again."));
        }
        Ok(Stopped::clone(&switch.stopped.borrow()))
    }

    async fn store_stop(&self, org: OrgId, stop: Stop) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let upsert = "INSERT INTO stop VALUES ($1, $2, $3) ON CONFLICT (org, agent) DO UPDATE SET stop = $3";
        let agent = stop.agent.as_deref().unwrap_or_default();
        log.store.execute(upsert, &[&org.to_string(), &agent, &serde_json::to_string(&stop)?]).await?;
        log.append(Event::Stopped(stop.clone())).await?;
        Approvals::deny_stopped(&mut log, &stop).await?;
        self.approvals.commit(log).await
    }

    /// Lifts one agent's stop, or every stop, and gives those that it lifted.
    pub async fn resume(&self, org: OrgId, agent: Option<&str>, by: &str) -> Result<Stopped> {
        let switch = self.switch(org).await?;
        let _storing = switch.storing.lock().await;
        let stopped = switch.stopped.borrow().clone();
        let lifted = match agent.map(|agent| stopped.of(agent)) {
            None => stopped.0.clone(),
            Some(Some(all @ Stop { agent: None, .. })) => {
                return Err(Error::new(Code::Conflict, format!("It is still stopped, because {all}."))
                    .hint("Resume them all: recant resume"));
            }
            Some(own) => Vec::from_iter(own.cloned()),
        };
        if !lifted.is_empty() {
            self.store_resume(org, &lifted, by).await?;
            // A stop that was published meanwhile differs from these, and stays.
            switch.change(|stopped| stopped.0.retain(|stop| !lifted.contains(stop)));
        }
        Ok(Stopped(lifted))
    }

    async fn store_resume(&self, org: OrgId, lifted: &[Stop], by: &str) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        for stop in lifted {
            // Catches a request that raced the stop, and those that a stop failed to store its denial of.
            Approvals::deny_stopped(&mut log, stop).await?;
            let agent = stop.agent.as_deref().unwrap_or_default();
            log.store
                .execute("DELETE FROM stop WHERE org = $1 AND agent = $2", &[&org.to_string(), &agent])
                .await?;
            log.append(Event::Resumed { agent: stop.agent.clone(), by: by.to_owned() }).await?;
        }
        self.approvals.commit(log).await
    }

    async fn switch(&self, org: OrgId) -> Result<Arc<Switch>> {
        if let Some(switch) = self.switches().get(&org) {
            return Ok(switch.clone());
        }
        let client = self.ledger.store.client().await?;
        let mut stopped = Stopped::default();
        for row in client.query("SELECT stop FROM stop WHERE org = $1", &[&org.to_string()]).await? {
            stopped.put(row.json("stop")?);
        }
        // Nothing is stored before there is a switch, so the first to get here has read the truth.
        let loaded = Switch { stopped: watch::Sender::new(Arc::new(stopped)), storing: Default::default() };
        Ok(self.switches().entry(org).or_insert(Arc::new(loaded)).clone())
    }

    fn switches(&self) -> MutexGuard<'_, HashMap<OrgId, Arc<Switch>>> {
        lock(&self.switches)
    }
}

impl Switch {
    fn change(&self, change: impl FnOnce(&mut Stopped)) {
        self.stopped.send_if_modified(|stopped| {
            let before = stopped.clone();
            change(Arc::make_mut(stopped));
            *stopped != before
        });
    }
}
