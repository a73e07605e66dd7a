//! Spending: from all of an agent's budgets or from none, under the locks of their windows.

use deadpool_postgres::Client;
use recant_shared::api::BudgetWindow;
use recant_shared::gate::{BudgetStep, Exhausted, Meter};
use recant_shared::id::{BudgetId, OrgId};
use recant_shared::ledger::Event;

use super::{Budgets, window};
use crate::error::{Error, Result};
use crate::store::TextColumns;

/// Opens the windows that are missing or over, and locks them all, always in the same order.
const LOCK_WINDOWS: &str = "
    INSERT INTO budget_window AS w (org, budget, agent, resets_at)
    SELECT $1, id, $2, now() + make_interval(secs => seconds) FROM unnest($3::text[], $4::float8[]) b (id, seconds)
    ORDER BY id
    ON CONFLICT (org, budget, agent) DO UPDATE SET
        spent = CASE WHEN w.resets_at > now() THEN w.spent ELSE 0 END,
        is_exhausted = w.is_exhausted AND w.resets_at > now(),
        resets_at = CASE WHEN w.resets_at > now() THEN w.resets_at ELSE excluded.resets_at END
    RETURNING *";
const SPEND: &str =
    "UPDATE budget_window SET spent = spent + $4 WHERE org = $1 AND agent = $2 AND budget = ANY ($3)";

impl Budgets {
    pub async fn spend(
        &self,
        org: OrgId,
        agent: &str,
        meter: Meter,
        amount: u64,
    ) -> Result<Result<(), Exhausted>> {
        let terms = self.terms(org).await?;
        let (ids, seconds): (Vec<String>, Vec<f64>) = (terms.iter())
            .filter(|(_, budget)| budget.binds(agent) && budget.meter == meter)
            .map(|(id, budget)| (id.to_string(), budget.window_seconds as f64))
            .unzip();
        if ids.is_empty() || amount == 0 {
            return Ok(match meter {
                Meter::Money(currency) if amount > 0 && self.applies(org, agent, meter).await? => {
                    Err(Exhausted::OtherCurrency(currency))
                }
                _ => Ok(()),
            });
        }

        let _turn = self.spending.acquire().await.map_err(Error::internal)?;
        let mut client = self.ledger.store.client().await?;
        let store = client.transaction().await?;
        let lock = store.prepare_cached(LOCK_WINDOWS).await?;
        let mut short = Vec::new();
        for row in store.query(&lock, &[&org.to_string(), &agent, &ids, &seconds]).await? {
            let (id, window): (BudgetId, _) = (row.parsed("budget")?, window(&row)?);
            let budget = terms.get(&id).filter(|budget| window.spent.saturating_add(amount) > budget.amount);
            let is_logged: bool = row.try_get("is_exhausted")?;
            short.extend(budget.map(|budget| (id, budget, window, is_logged)));
        }
        // Of several that refuse, the last to reset says when to try again.
        let Some((id, budget, window, is_logged)) = short.into_iter().max_by_key(|short| short.2.resets_at)
        else {
            let spend = store.prepare_cached(SPEND).await?;
            store.execute(&spend, &[&org.to_string(), &agent, &ids, &amount.cast_signed()]).await?;
            store.commit().await?;
            return Ok(Ok(()));
        };
        if is_logged {
            store.rollback().await?;
        } else {
            store.commit().await?;
            self.log_exhaustion(&mut client, org, id, &window, amount).await?;
        }
        let (left, resets_at) = (budget.amount.saturating_sub(window.spent), window.resets_at);
        Ok(Err(Exhausted::TooLittleLeft { id, budget: budget.clone(), left, wanted: amount, resets_at }))
    }

    async fn log_exhaustion(
        &self,
        client: &mut Client,
        org: OrgId,
        id: BudgetId,
        window: &BudgetWindow,
        wanted: u64,
    ) -> Result<()> {
        let BudgetWindow { agent, spent, resets_at } = window.clone();
        let mut log = self.ledger.begin(client, org).await?;
        let mark = "
            UPDATE budget_window SET is_exhausted = true
            WHERE org = $1 AND budget = $2 AND agent = $3 AND NOT is_exhausted";
        if log.store.execute(mark, &[&org.to_string(), &id.to_string(), &agent]).await? == 1 {
            log.append(Event::Budget { id, step: BudgetStep::Exhausted { agent, spent, wanted, resets_at } })
                .await?;
        }
        log.commit().await
    }
}
