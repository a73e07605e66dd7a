//! Mending a capture that has broken, and recording what it may have missed.

use recant_shared::id::SessionId;
use recant_shared::problem::Code;
use recant_shared::session::{Gap, TableName};

use super::position::Position;
use super::{Capture, Decoder, Keys};
use crate::databases::Database;
use crate::error::Result;
use crate::passes::{self, Pass, PassStage, SessionStage};
use crate::root_key::random_secret;
use crate::store::Store;
use crate::watched::{Connection, Fence, Slot};

pub const PUBLICATION_CHANGED: &str = "Recant's publication was dropped or narrowed";
const TABLE_CHANGED: &str = "a table left Recant's publication, or lost its replica identity or its trigger";
const KEY_CHANGED: &str = "the key that Recant's triggers write with was changed";

impl Decoder {
    /// Replaces a stream that Postgres will never send. The gap is stored with the new position, so
    /// a repair that is interrupted starts again, and no session can seal without hearing of it.
    pub(super) async fn start_afresh(&self, cause: &str) -> Result<()> {
        let (store, database, slot) = (&self.ledger.store, &self.database, Slot::of(self.database.id));
        let _arming = self.arming.lock().await;
        Position::lose(store, database, cause).await?;
        let connection = database.connect().await?;
        connection.drop_slot(&slot).await?;
        // Even with nothing to watch, the sessions need a stream to carry their closing fences.
        unless_unreachable(connection.arm(database.id).await)?;
        let stamp = unless_unreachable(connection.stamp_key().await)?.unwrap_or_else(random_secret);
        let (to, keys) = (connection.create_slot(&slot).await?, Keys { stamp, fence: random_secret() });

        for (session, pass) in passes::sessions_at(store, database, SessionStage::Pending).await? {
            connection.fence(&keys.fence, Fence { pass: pass.id, opens: Some(session) }).await?;
        }
        for pass in Pass::unfinished(store, database).await? {
            if pass.stage == PassStage::Fenced {
                connection.fence(&keys.fence, Fence { pass: pass.id, opens: None }).await?;
            }
        }

        let from = Position::load(store, database).await?.map_or(to, |position| position.stored);
        let gap = Gap::Missed { cause: cause.to_owned(), tables: Vec::new(), from, to };
        let gaps: Vec<_> =
            unsealed(store, database).await?.into_iter().map(|(id, _)| (id, gap.clone())).collect();
        let mut client = store.client().await?;
        let transaction = client.transaction().await?;
        passes::add_gaps(&transaction, database.org, &gaps).await?;
        Position::start(store, &transaction, database, &keys, to).await?;
        Ok(transaction.commit().await?)
    }
}

impl Capture {
    /// Looks for tables that have dropped out of capture, of which the stream itself says nothing,
    /// and brings them back.
    pub async fn mend(&mut self, connection: &Connection) -> Result<()> {
        let (store, database) = (&self.ledger.store.clone(), &self.database.clone());
        let arming = self.arming.clone().lock_owned().await;
        let Some(Position { stream: Ok(keys), checked: from, .. }) = Position::load(store, database).await?
        else {
            return Ok(());
        };
        connection.run("SET lock_timeout = '5s'").await?;
        let now = connection.now().await?;
        if connection.stamp_key().await? != keys.stamp {
            drop(arming);
            return self.restart(KEY_CHANGED).await;
        }
        let (cause, blind) = match connection.is_publishing().await? {
            true => (TABLE_CHANGED, self.blind_sessions(connection).await?),
            false => {
                let sessions = unsealed(store, database).await?;
                (
                    PUBLICATION_CHANGED,
                    sessions.into_iter().map(|(session, _)| (session, Vec::new())).collect(),
                )
            }
        };
        if !blind.is_empty() {
            tracing::error!(database = %database.id, cause, "changes are being missed; arming again");
            // First, in case this stops with the evidence gone and the range not yet known.
            let gaps: Vec<_> = blind.iter().map(|(session, _)| (*session, Gap::WatchChanged)).collect();
            passes::add_gaps(&store.client().await?, database.org, &gaps).await?;
            connection.arm(database.id).await?;
            let to = connection.now().await?;
            let missed =
                |(session, tables)| (session, Gap::Missed { cause: cause.to_owned(), tables, from, to });
            let gaps: Vec<_> = blind.into_iter().map(missed).collect();
            passes::add_gaps(&store.client().await?, database.org, &gaps).await?;
        }
        Position::mark_checked(&store.client().await?, database, now).await
    }

    /// Each session that began with a table that is now not armed, and those tables.
    async fn blind_sessions(&self, connection: &Connection) -> Result<Vec<(SessionId, Vec<TableName>)>> {
        let (store, unarmed) = (&self.ledger.store, connection.unarmed_tables().await?);
        if unarmed.is_empty() {
            return Ok(Vec::new());
        }
        let (sessions, mut blind) = (unsealed(store, &self.database).await?, Vec::new());
        // A new table is left alone while an agent is at work, whose migration it may be.
        let covers_new_tables = sessions.iter().all(|(_, pass)| pass.standing);
        for (session, _) in sessions {
            let known = passes::baseline(store, self.database.org, session).await?.tables;
            let tables: Vec<_> = (unarmed.iter())
                .filter(|table| {
                    covers_new_tables || known.iter().any(|known| known.relation == table.relation)
                })
                .map(|table| table.name.clone())
                .collect();
            if !tables.is_empty() {
                blind.push((session, tables));
            }
        }
        Ok(blind)
    }
}

/// Pending ones are read first, so that one that opens meanwhile is not passed over.
async fn unsealed(store: &Store, database: &Database) -> Result<Vec<(SessionId, Pass)>> {
    let mut sessions = passes::sessions_at(store, database, SessionStage::Pending).await?;
    sessions.extend(passes::sessions_at(store, database, SessionStage::Open).await?);
    Ok(sessions)
}

/// For a step that is worth trying again only if the database or the store was away.
pub fn unless_unreachable<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if !matches!(error.problem.code, Code::DatabaseUnreachable | Code::StoreUnavailable) => {
            tracing::warn!(error = ?error.to_string(), "capture could not be mended");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
