//! Announces approvals to one address for each organisation. A message is queued in the transaction
//! that logs its event and sent afterwards, so a receiver can neither miss one nor delay the gate.

mod delivery;
mod message;
pub mod routes;

use std::sync::Arc;

use deadpool_postgres::GenericClient;
use recant_shared::id::OrgId;
use serde::Serialize;
use tokio::sync::Notify;

use self::message::{Message, Target};
use crate::egress::Egress;
use crate::error::Result;
use crate::ledger::{Appender, Ledger};

/// Past this, a receiver is taken to be gone, and new messages are dropped.
const MOST_QUEUED: i64 = 1000;

#[derive(Clone)]
pub struct Webhooks {
    ledger: Ledger,
    egress: Egress,
    queued: Arc<Notify>,
}

impl Webhooks {
    pub fn new(ledger: Ledger, egress: Egress) -> Self {
        Self { ledger, egress, queued: Arc::default() }
    }

    /// Does nothing where there is no webhook. Call [`Self::wake`] after the commit.
    pub async fn queue(log: &Appender<'_>, kind: &str, data: impl Serialize) -> Result<()> {
        let Message { id, body } = Message::new(kind, data)?;
        let insert = "
            INSERT INTO webhook_message (org, id, body, due_at) SELECT org, $2, $3, now() FROM webhook
            WHERE org = $1 AND (SELECT count(*) FROM webhook_message WHERE org = $1) < $4";
        log.store.execute(insert, &[&log.org.to_string(), &id, &body, &MOST_QUEUED]).await?;
        Ok(())
    }

    pub fn wake(&self) {
        self.queued.notify_one();
    }

    async fn target(&self, client: &impl GenericClient, org: OrgId) -> Result<Option<Target>> {
        let row =
            client.query_opt("SELECT sealed_target FROM webhook WHERE org = $1", &[&org.to_string()]).await?;
        row.map(|row| self.ledger.store.key.open_json(row.try_get(0)?)).transpose()
    }
}
