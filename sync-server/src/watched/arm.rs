//! Switching capture on for a session and off after it. Between sessions there is no publication,
//! no slot and no enabled trigger.

use recant_shared::id::{DatabaseId, Lsn, RelationId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Point, TableName};
use serde::{Deserialize, Serialize};

use super::install::Installed;
use super::{Connection, Fence, Message, PREFIX, Slot};
use crate::error::{Error, Result};

pub const PUBLICATION: &str = "recant";

/// A table whose changes would not all arrive, or not with their writer.
#[derive(Deserialize)]
pub struct UnarmedTable {
    pub relation: RelationId,
    #[serde(flatten)]
    pub name: TableName,
}

/// The terms on which a session's writer may destroy things.
#[derive(Serialize)]
pub struct Terms {
    /// Bytes of rows that may be saved.
    pub budget: u64,
    pub unprotected: bool,
    pub read_only: bool,
    /// Why its schema changes could not be undone, if they could not.
    pub refusal: Option<String>,
}

impl Connection {
    /// Publishes every table and enables its triggers. Safe to repeat.
    pub async fn arm(&self, database: DatabaseId) -> Result<()> {
        if self.installed().await? != Installed::For(database) {
            let message =
                "Recant's objects are gone from this database, or another server has taken them over.";
            return Err(Problem::new(Code::DatabaseNotReady, message)
                .hint("Run `recant db remove` on it, then `recant db add`.")
                .into());
        }
        self.run("SELECT recant.publish()").await?;
        self.cover_tables().await
    }

    /// Whether the publication is there, and holds nothing back.
    pub async fn is_publishing(&self) -> Result<bool> {
        Ok(self.text("SELECT recant.is_publishing()::text", &[]).await?.as_deref() == Some("true"))
    }

    pub async fn unarmed_tables(&self) -> Result<Vec<UnarmedTable>> {
        self.rows("SELECT relation::bigint, schema, name FROM recant.tables() WHERE work <> '{}'", &[]).await
    }

    pub async fn now(&self) -> Result<Point> {
        self.row("SELECT pg_current_wal_insert_lsn() AS lsn, clock_timestamp() AS at", &[]).await
    }

    pub async fn disarm(&self) -> Result<()> {
        self.run("SELECT recant.set_state('{}'); DROP PUBLICATION IF EXISTS recant").await?;
        self.cover_tables().await?;
        self.count_tables().await?;
        self.clear_tally().await?;
        // Tables are changed without waiting for the disk, and a crash must not enable them again.
        self.flush_log().await
    }

    /// Returns once everything written so far would survive a crash.
    pub async fn flush_log(&self) -> Result<()> {
        let commit =
            "SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'recant', '')";
        Ok(self.run(commit).await?)
    }

    /// The key that genuine stamps begin with.
    pub async fn stamp_key(&self) -> Result<String> {
        let populated = "SELECT relispopulated::text FROM pg_class WHERE oid = 'recant.secret'::regclass";
        if self.text(populated, &[]).await?.as_deref() != Some("true") {
            self.run("REFRESH MATERIALIZED VIEW recant.secret").await?;
        }
        let key = self.text("SELECT key FROM recant.secret", &[]).await?;
        key.ok_or_else(|| {
            Error::new(Code::DatabaseNotReady, "Recant's stamp key is missing from the database.")
        })
    }

    /// Tells the triggers of a session that is opening. It must commit along with the session's fence.
    pub async fn start_round(&self, slot: &Slot, tag: &str, terms: &Terms, live_tags: &[&str]) -> Result<()> {
        let start = "SELECT recant.start_round($1, $2, $3::text::jsonb, $4)";
        self.execute(start, &[&slot.0, &tag, &serde_json::to_string(terms)?, &live_tags]).await?;
        Ok(())
    }

    /// Commits a fence, and gives about where in the log it lies.
    pub async fn fence(&self, secret: &str, fence: Fence) -> Result<Lsn> {
        let content = format!("{secret}{}", serde_json::to_string(&Message::Fence(fence))?);
        // The decoder sees only flushed log, and there is no need to wait for a standby.
        let emit = "SELECT pg_logical_emit_message(true, $1::text, $2::text)::text, set_config('synchronous_commit', 'local', true)";
        self.text(emit, &[&PREFIX, &content]).await?.unwrap_or_default().parse().map_err(Error::internal)
    }
}
