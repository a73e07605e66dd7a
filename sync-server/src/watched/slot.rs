//! Recant's replication slot, and the write-ahead log that it makes Postgres keep.

use recant_shared::id::{DatabaseId, Lsn};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Point;
use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::Connection;
use crate::error::{Error, Result};

/// The name of a database's replication slot.
#[derive(Clone, Debug)]
pub struct Slot(pub String);

impl Slot {
    pub fn of(database: DatabaseId) -> Self {
        Self(format!("recant_{database}"))
    }
}

#[derive(Deserialize)]
pub struct SlotState {
    is_invalid: bool,
    /// Postgres will not send what committed before this.
    confirmed: Option<Lsn>,
    end_of_log: Lsn,
    pub retained_bytes: u64,
    /// `max_slot_wal_keep_size`, if it is set.
    pub postgres_limit: Option<u64>,
}

impl SlotState {
    /// Why a stream from `stored` would leave something out. Postgres itself would start further on,
    /// or wait for its log to catch up, without a word.
    pub fn why_unusable(&self, stored: Lsn) -> Option<&'static str> {
        if self.is_invalid {
            Some("Postgres invalidated the replication slot, which held more WAL than it allows")
        } else if self.confirmed > Some(stored) {
            Some("the replication slot was moved past changes that were not stored")
        } else if self.end_of_log < stored {
            Some("the database was restored to an earlier point")
        } else {
            None
        }
    }
}

impl Connection {
    pub async fn slot_state(&self, slot: &Slot) -> Result<Option<SlotState>> {
        let select = "
            SELECT wal_status IS NOT DISTINCT FROM 'lost' AS is_invalid, confirmed_flush_lsn AS confirmed,
                pg_current_wal_insert_lsn() AS end_of_log,
                greatest(pg_current_wal_lsn() - restart_lsn, 0) AS retained_bytes,
                pg_size_bytes(nullif(current_setting('max_slot_wal_keep_size'), '-1')) AS postgres_limit
            FROM pg_replication_slots WHERE slot_name = $1";
        Ok(self.rows(select, &[&slot.0]).await?.pop())
    }

    /// Tells the guard in `wal_limit.sql` what the limit is.
    pub async fn limit_wal(&self, bytes: u64) -> Result<()> {
        if self.text("SELECT recant.max_wal()::text", &[]).await? != Some(bytes.to_string()) {
            let replace = "CREATE OR REPLACE FUNCTION recant.max_wal() RETURNS bigint LANGUAGE sql";
            self.run(&format!("{replace} RETURN {bytes}")).await?;
        }
        Ok(())
    }

    /// Gives the point from which it streams. Postgres waits here for every transaction that has
    /// written, in any database of the server.
    pub async fn create_slot(&self, slot: &Slot) -> Result<Point> {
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
            Err(failure) => Err(failure.into()),
            Ok(()) => {
                let start = "SELECT confirmed_flush_lsn AS lsn, clock_timestamp() AS at FROM pg_replication_slots WHERE slot_name = $1";
                self.row(start, &[&slot.0]).await
            }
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
}
