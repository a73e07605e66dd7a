//! What a stopped server leaves of an agent's connections: calls that it never logged, and backends
//! that may still commit.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use recant_shared::id::Xid;
use recant_shared::ledger::Event;

use super::{Sessions, Watch};
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::{Appender, Topic};
use crate::passes::Pass;

impl Sessions {
    /// To be called at startup, before the pass is let back in.
    pub(super) async fn admit_lost_calls(&self, pass: &Pass) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, pass.org).await?;
        let connections = pass.orphan_backends(&log.store).await?;
        if let Some(session) = pass.open_session(&log.store).await?.filter(|_| !connections.is_empty()) {
            let cut_short = last_written(&log, pass, &connections).await?;
            log.append(Event::CallsLost { session, pass: pass.id, cut_short }).await?;
        }
        log.commit().await
    }

    /// Ends the agents' connections and stores their calls, so that the next server finds none lost.
    pub async fn wind_down(&self, database: &Database) -> Result<()> {
        let watch = self.watch(database.org, database.id).await?;
        let passes = Pass::unfinished(&self.ledger.store, database).await?;
        join_all(passes.iter().map(|pass| self.disconnect(&watch, pass))).await.into_iter().collect()
    }

    /// After `Ok`, no backend of the pass can commit, and all its calls are in the log.
    pub(super) async fn disconnect(&self, watch: &Watch, pass: &Pass) -> Result<()> {
        self.gateway.revoke(pass.id).await?;
        self.end_orphans(watch, pass).await?;
        let recorder = watch.recorders.lock().await.get(&pass.id).cloned();
        if let Some(recorder) = recorder {
            recorder.flush().await;
            watch.recorders.lock().await.remove(&pass.id);
        }
        pass.forget_backends(&self.ledger.store.client().await?, false).await
    }

    pub(super) async fn end_orphans(&self, watch: &Watch, pass: &Pass) -> Result<()> {
        let orphans = pass.orphans(&self.ledger.store.client().await?).await?;
        if orphans.is_empty() {
            return Ok(());
        }
        recant_gateway::terminate(&watch.database.logins.agent, &orphans).await?;
        pass.forget_backends(&self.ledger.store.client().await?, true).await
    }
}

/// A connection's calls are logged in order, so only its last logged transaction can lack some.
async fn last_written(log: &Appender<'_>, pass: &Pass, connections: &[u32]) -> Result<Vec<Xid>> {
    let mut last = BTreeMap::new();
    for session in pass.sessions(&log.store).await? {
        let mut records = Topic::Calls.records(&log.store, pass.org, session.id);
        while let Some(record) = records.try_next().await? {
            let Event::Calls { calls, .. } = record.event else { continue };
            for call in calls.iter().filter(|call| connections.contains(&call.connection)) {
                let writes = call.commands.iter().flat_map(|command| &command.writes);
                last.extend(writes.map(|write| (call.connection, write.xid)));
            }
        }
    }
    Ok(last.into_values().collect())
}
