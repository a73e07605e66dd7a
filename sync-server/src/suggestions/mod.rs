//! Suggestions, from finding them to putting them in force. What to suggest is `recant_hindsight`'s
//! business; here are the store and people's decisions.

mod decide;
mod desk;
mod promote;
mod refresh;
pub mod routes;
mod settle;

use recant_shared::id::OrgId;

use crate::budgets::Budgets;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::rules::Book;
use crate::store::TextColumns;
use crate::vault::Vault;
use crate::wording::Wordings;

#[derive(Clone)]
pub struct Suggestions {
    pub ledger: Ledger,
    pub book: Book,
    pub budgets: Budgets,
    pub vault: Vault,
    pub wordings: Wordings,
}

/// An organisation whose rules have changed, or whose suggestions are a day old.
pub struct Due {
    org: OrgId,
    is_old: bool,
}

impl Suggestions {
    pub async fn due(&self) -> Result<Vec<Due>> {
        let select = "
            SELECT org, is_old FROM org o, LATERAL (SELECT suggested_at < now() - interval '1 day') age (is_old)
            WHERE is_old OR (EXISTS (SELECT FROM suggestion WHERE org = o.org)
                AND suggested_under < (SELECT max(position) FROM rules_change WHERE org = o.org))";
        let rows = self.ledger.store.client().await?.query(select, &[]).await?;
        rows.iter().map(|row| Ok(Due { org: row.parsed("org")?, is_old: row.try_get("is_old")? })).collect()
    }

    pub async fn tend(&self, Due { org, is_old }: Due) -> Result<()> {
        if is_old || self.settle(org).await? { self.refresh(org).await.map(drop) } else { Ok(()) }
    }

    /// Says whether a suggestion is stale.
    async fn settle(&self, org: OrgId) -> Result<bool> {
        let (turn, mut client) = (self.book.turn(org).await, self.ledger.store.client().await?);
        let mut desk = desk::Desk::open(&self.ledger, &mut client, org).await?;
        let is_stale = desk.settle().await?;
        turn.commit(desk.log).await.map(|()| is_stale)
    }
}
