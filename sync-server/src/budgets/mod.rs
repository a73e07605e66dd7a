//! Budgets. Their terms are kept in memory, and what is spent only in the store.

pub mod routes;
mod spend;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_shared::api::{BudgetUse, BudgetWindow};
use recant_shared::gate::{Budget, BudgetStep, Meter};
use recant_shared::id::{BudgetId, OrgId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use tokio::sync::{RwLock, Semaphore};
use tokio_postgres::Row;

use crate::error::{Error, Result};
use crate::ledger::{Appender, Ledger};
use crate::store::TextColumns;

const MOST_BUDGETS: usize = 1000;
/// Spends queue for the same rows. A flood of them must not take the connections that Stop needs.
const SPENDS_AT_ONCE: usize = 4;

type Terms = BTreeMap<BudgetId, Budget>;

#[derive(Clone)]
pub struct Budgets {
    ledger: Ledger,
    known: Arc<RwLock<HashMap<OrgId, Arc<Terms>>>>,
    spending: Arc<Semaphore>,
}

impl Budgets {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, known: Arc::default(), spending: Arc::new(Semaphore::new(SPENDS_AT_ONCE)) }
    }

    /// Whether [`Self::spend`] could refuse.
    pub async fn applies(&self, org: OrgId, agent: &str, meter: Meter) -> Result<bool> {
        Ok(self.terms(org).await?.values().any(|budget| budget.binds(agent) && budget.meter.is_like(meter)))
    }

    pub async fn all(&self, org: OrgId) -> Result<Vec<Budget>> {
        Ok(self.terms(org).await?.values().cloned().collect())
    }

    /// Adds a budget, or changes the amount of the one with this agent, meter and window. What is spent stays spent.
    pub async fn set(&self, org: OrgId, budget: Budget, by: String) -> Result<BudgetId> {
        budget.check()?;
        let mut client = self.ledger.store.client().await?;
        self.store_budget(self.ledger.begin(&mut client, org).await?, budget, by).await
    }

    /// Commits `log` with the change, unless the budget is no longer `from`. Says whether it did.
    pub async fn replace(&self, log: Appender<'_>, from: &Budget, to: Budget, by: String) -> Result<bool> {
        to.check()?;
        if !read_terms(&log.store, log.org).await?.values().any(|budget| budget == from) {
            return Ok(false);
        }
        self.store_budget(log, to, by).await.map(|_| true)
    }

    async fn store_budget(&self, mut log: Appender<'_>, budget: Budget, by: String) -> Result<BudgetId> {
        let org = log.org;
        let terms = read_terms(&log.store, org).await?;
        let is_same = |other: &Budget| Budget { amount: budget.amount, ..other.clone() } == budget;
        let id = match terms.iter().find(|(_, other)| is_same(other)) {
            Some((&id, unchanged)) if *unchanged == budget => return Ok(id),
            Some((&id, _)) => id,
            None if terms.len() < MOST_BUDGETS => BudgetId::random(),
            None => {
                let message = format!("An organisation has at most {MOST_BUDGETS} budgets.");
                return Err(Error::new(Code::TooLarge, message).hint("Remove one: recant budget remove ID"));
            }
        };
        let upsert = "
            WITH rearmed AS (UPDATE budget_window SET is_exhausted = false WHERE org = $1 AND budget = $2)
            INSERT INTO budget VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (org, id) DO UPDATE SET amount = $6";
        let (window, amount) = (budget.window_seconds.cast_signed(), budget.amount.cast_signed());
        let meter = budget.meter.to_string();
        log.store
            .execute(upsert, &[&org.to_string(), &id.to_string(), &budget.agent, &meter, &window, &amount])
            .await?;
        log.append(Event::Budget { id, step: BudgetStep::Set { budget, by } }).await?;
        // A commit that gave no answer may have happened.
        let committed = log.commit().await;
        self.known.write().await.remove(&org);
        committed.map(|()| id)
    }

    pub async fn remove(&self, org: OrgId, id: BudgetId, by: String) -> Result<()> {
        let deleted = self.delete_budget(org, id, by).await;
        self.known.write().await.remove(&org);
        deleted
    }

    async fn delete_budget(&self, org: OrgId, id: BudgetId, by: String) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let delete = "DELETE FROM budget WHERE org = $1 AND id = $2";
        if log.store.execute(delete, &[&org.to_string(), &id.to_string()]).await? == 0 {
            let message = format!("There is no budget {id}.");
            return Err(Error::new(Code::NotFound, message).hint("List them: recant budget list"));
        }
        log.append(Event::Budget { id, step: BudgetStep::Removed { by } }).await?;
        log.commit().await
    }

    pub async fn list(&self, org: OrgId) -> Result<Vec<BudgetUse>> {
        let client = self.ledger.store.client().await?;
        let select = "SELECT * FROM budget_window WHERE org = $1 AND resets_at > now() ORDER BY agent";
        let mut windows: HashMap<BudgetId, Vec<BudgetWindow>> = HashMap::new();
        for row in client.query(select, &[&org.to_string()]).await? {
            windows.entry(row.parsed("budget")?).or_default().push(window(&row)?);
        }
        let mut budgets: Vec<BudgetUse> = (read_terms(&client, org).await?.into_iter())
            .map(|(id, budget)| BudgetUse { id, budget, windows: windows.remove(&id).unwrap_or_default() })
            .collect();
        budgets.sort_by_cached_key(|BudgetUse { budget, .. }| {
            (budget.agent.clone(), budget.meter.to_string(), budget.window_seconds)
        });
        Ok(budgets)
    }

    /// Deletes the windows that have ended, but waits for none that a spend is opening again.
    pub async fn tidy(&self) -> Result<()> {
        let delete = "
            DELETE FROM budget_window WHERE (org, budget, agent) IN (
                SELECT org, budget, agent FROM budget_window WHERE resets_at <= now() FOR UPDATE SKIP LOCKED)";
        self.ledger.store.client().await?.execute(delete, &[]).await?;
        Ok(())
    }

    async fn terms(&self, org: OrgId) -> Result<Arc<Terms>> {
        if let Some(terms) = self.known.read().await.get(&org) {
            return Ok(terms.clone());
        }
        // Read under the lock, so that a change cannot be forgotten before the old terms are remembered.
        let mut known = self.known.write().await;
        if let Some(terms) = known.get(&org) {
            return Ok(terms.clone());
        }
        let terms = Arc::new(read_terms(&self.ledger.store.client().await?, org).await?);
        known.insert(org, terms.clone());
        Ok(terms)
    }
}

async fn read_terms(client: &impl GenericClient, org: OrgId) -> Result<Terms> {
    let rows = client.query("SELECT * FROM budget WHERE org = $1", &[&org.to_string()]).await?;
    let budget = |row: &Row| {
        let budget = Budget {
            agent: row.try_get("agent")?,
            meter: row.parsed("meter")?,
            amount: row.try_get::<_, i64>("amount")?.cast_unsigned(),
            window_seconds: row.try_get::<_, i64>("window_seconds")?.cast_unsigned(),
        };
        Ok((row.parsed("id")?, budget))
    };
    rows.iter().map(budget).collect()
}

fn window(row: &Row) -> Result<BudgetWindow> {
    Ok(BudgetWindow {
        agent: row.try_get("agent")?,
        spent: row.try_get::<_, i64>("spent")?.cast_unsigned(),
        resets_at: Timestamp::try_from(row.try_get::<_, SystemTime>("resets_at")?)
            .map_err(Error::internal)?,
    })
}
