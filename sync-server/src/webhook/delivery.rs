//! Sends what is queued: each organisation's messages in order, and organisations side by side.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use recant_shared::api::Attempt;
use recant_shared::id::OrgId;
use tokio::task::JoinSet;

use super::{Message, Target, Webhooks};
use crate::egress::Terms;
use crate::error::Result;
use crate::store::TextColumns;

/// The seconds between attempts. After the last, the message is given up.
const RETRY_AFTER: [f64; 5] = [2.0, 15.0, 60.0, 300.0, 1800.0];
const LOOK_EVERY: Duration = Duration::from_secs(5);

impl Webhooks {
    /// Runs until it is dropped.
    pub async fn deliver(&self) {
        let (mut senders, mut busy) = (JoinSet::new(), HashSet::new());
        loop {
            // Upkeep reports a store that is down.
            for org in self.due().await.unwrap_or_default() {
                if busy.insert(org) {
                    senders.spawn(self.clone().drain(org));
                }
            }
            tokio::select! {
                Some(Ok(org)) = senders.join_next() => drop(busy.remove(&org)),
                () = self.queued.notified() => {}
                () = tokio::time::sleep(LOOK_EVERY) => {}
            }
        }
    }

    async fn due(&self) -> Result<Vec<OrgId>> {
        let select = "SELECT DISTINCT org FROM webhook_message WHERE due_at <= now()";
        let rows = self.ledger.store.client().await?.query(select, &[]).await?;
        rows.iter().map(|row| row.parsed("org")).collect()
    }

    async fn drain(self, org: OrgId) -> OrgId {
        if let Err(error) = self.send_due(org).await {
            tracing::warn!(%org, error = ?error.to_string(), "webhook");
            tokio::time::sleep(LOOK_EVERY).await;
        }
        org
    }

    async fn send_due(&self, org: OrgId) -> Result<()> {
        while let Some((target, message, earlier)) = self.next(org).await? {
            let Attempt { failure, .. } = self.attempt(org, &target, &message).await?;
            let client = self.ledger.store.client().await?;
            if let (Some(_), Some(seconds)) = (&failure, RETRY_AFTER.get(earlier)) {
                let update = "
                    UPDATE webhook_message SET attempts = attempts + 1, due_at = now() + make_interval(secs => $3)
                    WHERE org = $1 AND id = $2";
                client.execute(update, &[&org.to_string(), &message.id, seconds]).await?;
                continue;
            }
            if let Some(failure) = failure {
                tracing::warn!(%org, id = message.id, ?failure, "a webhook message was given up");
            }
            let delete = "DELETE FROM webhook_message WHERE org = $1 AND id = $2";
            client.execute(delete, &[&org.to_string(), &message.id]).await?;
        }
        Ok(())
    }

    /// The oldest message that is due, with how often it has been tried.
    async fn next(&self, org: OrgId) -> Result<Option<(Target, Message, usize)>> {
        let client = self.ledger.store.client().await?;
        let select =
            "SELECT * FROM webhook_message WHERE org = $1 AND due_at <= now() ORDER BY number LIMIT 1";
        let Some(row) = client.query_opt(select, &[&org.to_string()]).await? else { return Ok(None) };
        let message = Message { id: row.try_get("id")?, body: row.try_get("body")? };
        let attempts = row.try_get::<_, i32>("attempts")? as usize;
        Ok(self.target(&client, org).await?.map(|target| (target, message, attempts)))
    }

    pub(super) async fn attempt(&self, org: OrgId, target: &Target, message: &Message) -> Result<Attempt> {
        let at = Timestamp::now();
        let failure = match self.egress.send(target.request(message, at)?, Terms::default()).await {
            Ok(reply) if reply.status.is_success() => None,
            Ok(reply) => Some(format!("it answered {}", reply.status)),
            Err(failure) => Some(failure.to_string()),
        };
        let attempt = Attempt { at, failure };
        let (client, json) = (self.ledger.store.client().await?, serde_json::to_string(&attempt)?);
        client
            .execute("UPDATE webhook SET last_attempt = $2 WHERE org = $1", &[&org.to_string(), &json])
            .await?;
        Ok(attempt)
    }
}
