//! Switching capture on for a session and off after it. Between sessions there is no publication,
//! no slot and no enabled trigger.

use recant_shared::id::{DatabaseId, Lsn};
use recant_shared::problem::{Code, Problem};
use tokio_postgres::error::SqlState;

use super::install::Installed;
use super::{Connection, Fence, Message, PREFIX};
use crate::error::{Error, Result};

pub const PUBLICATION: &str = "recant";

/// The name of a database's replication slot.
#[derive(Clone, Debug)]
pub struct Slot(pub String);

impl Slot {
    pub fn of(database: DatabaseId) -> Self {
        Self(format!("recant_{database}"))
    }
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
        let intact = "SELECT (pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AND NOT EXISTS (
                          SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)
                      ))::text FROM pg_publication p WHERE pubname = 'recant'";
        if self.text(intact, &[]).await?.as_deref() != Some("true") {
            self.run("DROP PUBLICATION IF EXISTS recant; CREATE PUBLICATION recant").await?;
        }
        self.cover_tables().await
    }

    pub async fn disarm(&self) -> Result<()> {
        self.run("DROP PUBLICATION IF EXISTS recant").await?;
        self.cover_tables().await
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

    /// Postgres waits here for every transaction that has written, in any database of the server.
    pub async fn create_slot(&self, slot: &Slot) -> Result<()> {
        let create = format!(
            "SET LOCAL statement_timeout = '20s'; SET LOCAL lock_timeout = '10s';
             SELECT pg_create_logical_replication_slot('{}', 'pgoutput')",
            slot.0
        );
        match self.run(&create).await {
            Err(failure) if failure.is_contention() || failure.is(&SqlState::QUERY_CANCELED) => {
                let what = "Capture cannot start while an older write is left uncommitted";
                Err(self.blocked(what, "backend_xid IS NOT NULL").await?.into())
            }
            Err(failure) if failure.is(&SqlState::CONFIGURATION_LIMIT_EXCEEDED) => Err(Problem::new(
                Code::DatabaseNotReady,
                "Every replication slot on the database's server is in use.",
            )
            .hint("Drop an unused one, or raise max_replication_slots and restart Postgres.")
            .into()),
            created => Ok(created?),
        }
    }

    pub async fn drop_slot(&self, slot: &Slot) -> Result<()> {
        let of_slot = format!("FROM pg_replication_slots WHERE slot_name = '{}'", slot.0);
        // A decoder that was just dropped holds its slot until Postgres notices.
        for _ in 0..50 {
            match self.run(&format!("SELECT pg_drop_replication_slot(slot_name) {of_slot}")).await {
                Err(failure) if failure.is(&SqlState::OBJECT_IN_USE) => {
                    self.run(&format!("SELECT pg_terminate_backend(active_pid) {of_slot}")).await?;
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                }
                dropped => return Ok(dropped?),
            }
        }
        Err(Error::new(Code::Busy, format!("Replication slot {} is still in use. Try again.", slot.0)))
    }

    /// Commits a fence, and gives about where in the log it lies.
    pub async fn fence(&self, secret: &str, fence: Fence) -> Result<Lsn> {
        let content = format!("{secret}{}", serde_json::to_string(&Message::Fence(fence))?);
        // The decoder sees only flushed log, and there is no need to wait for a standby.
        let emit = "SELECT pg_logical_emit_message(true, $1::text, $2::text)::text, set_config('synchronous_commit', 'local', true)";
        self.text(emit, &[&PREFIX, &content]).await?.unwrap_or_default().parse().map_err(Error::internal)
    }
}
