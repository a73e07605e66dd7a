//! Expiring sessions. Nothing in the log is deleted. It names chunks by digest, so it still verifies.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use recant_shared::id::{OrgId, SessionId};
use recant_shared::ledger::Event;

use crate::error::Result;
use crate::ledger::{Ledger, Topic};
use crate::settings;
use crate::store::TextColumns;

const CHUNKS_PER_DELETE: usize = 500;

pub async fn expire(ledger: &Ledger, org: OrgId) -> Result<()> {
    let seconds = settings::of(&ledger.store, org).await?.retention_seconds as f64;
    let mut client = ledger.store.client().await?;
    let due = "SELECT id FROM session WHERE org = $1 AND kept_since < now() - make_interval(secs => $2) ORDER BY number";
    for row in client.query(due, &[&org.to_string(), &seconds]).await? {
        let session: SessionId = row.parsed("id")?;
        // The log says so first, so that no session loses its rows and still claims to have them.
        let mut log = ledger.begin(&mut client, org).await?;
        let update =
            "UPDATE session SET kept_since = NULL WHERE org = $1 AND id = $2 AND kept_since IS NOT NULL";
        if log.store.execute(update, &[&org.to_string(), &session.to_string()]).await? == 1 {
            let forget = "UPDATE undo SET sealed_report = NULL, report = jsonb_set(report::jsonb, '{conflicts}', '[]')::text
                          WHERE org = $1 AND session = $2";
            log.store.execute(forget, &[&org.to_string(), &session.to_string()]).await?;
            log.append(Event::SessionExpired { session }).await?;
        }
        log.commit().await?;
        delete_chunks(&client, org, session).await?;
    }
    sweep(&client, org, seconds).await
}

/// A transaction that overlapping sessions share keeps its rows until the last of them expires.
async fn delete_chunks(client: &Client, org: OrgId, session: SessionId) -> Result<()> {
    let (mut expired, mut doomed) = (HashMap::new(), Vec::new());
    for topic in [Topic::Lifecycle, Topic::Calls, Topic::Transactions] {
        let mut records = topic.records(client, org, session);
        while let Some(record) = records.try_next().await? {
            let mut is_unwanted = true;
            for &session in record.event.sessions() {
                is_unwanted &= match expired.entry(session) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(has_expired(client, org, session).await?),
                };
            }
            if is_unwanted {
                doomed.extend(record.event.chunks().iter().map(ToString::to_string));
            }
            if doomed.len() >= CHUNKS_PER_DELETE {
                delete(client, org, std::mem::take(&mut doomed)).await?;
            }
        }
    }
    delete(client, org, doomed).await
}

async fn has_expired(client: &Client, org: OrgId, session: SessionId) -> Result<bool> {
    let select = "SELECT FROM session WHERE org = $1 AND id = $2 AND state = 'sealed' AND kept_since IS NULL";
    Ok(client.query_opt(select, &[&org.to_string(), &session.to_string()]).await?.is_some())
}

async fn delete(client: &Client, org: OrgId, digests: Vec<String>) -> Result<()> {
    client
        .execute("DELETE FROM chunk WHERE org = $1 AND digest = ANY ($2)", &[&org.to_string(), &digests])
        .await?;
    Ok(())
}

/// A crash leaves chunks that no record names, or that an expiry did not get to. No session needs
/// one that was stored before its pass was opened.
async fn sweep(client: &Client, org: OrgId, seconds: f64) -> Result<()> {
    let delete = "
        DELETE FROM chunk WHERE org = $1 AND stored_at < (
            SELECT least(min(p.opened_at), now() - make_interval(secs => $2))
            FROM session s JOIN pass p ON (p.org, p.id) = (s.org, s.pass)
            WHERE s.org = $1 AND (p.state <> 'done' OR s.kept_since IS NOT NULL))";
    client.execute(delete, &[&org.to_string(), &seconds]).await?;
    let delete_loose = "
        WITH due AS (DELETE FROM loose_chunk WHERE org = $1 AND stored_at < now() - make_interval(secs => $2) RETURNING digest)
        DELETE FROM chunk WHERE org = $1 AND digest IN (SELECT digest FROM due)";
    client.execute(delete_loose, &[&org.to_string(), &seconds]).await?;
    Ok(())
}
