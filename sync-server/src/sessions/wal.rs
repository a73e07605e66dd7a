//! How much write-ahead log Recant's slots hold, and the limit on it.

use std::time::Duration;

use futures_util::future::join_all;
use recant_shared::api::RetainedWal;
use recant_shared::id::OrgId;
use recant_shared::problem::Code;

use super::{Sessions, Watch};
use crate::capture::Capture;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::settings;
use crate::watched::{Connection, Slot};

/// `recant status` waits for this.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
const OVER_LIMIT: &str = "Recant dropped its replication slot, which held more WAL than its limit";

impl Sessions {
    pub async fn retained_wal(&self, org: OrgId) -> Result<Vec<RetainedWal>> {
        let store = &self.ledger.store;
        let (limit, mut captured) = (settings::of(store, org).await?.max_wal_bytes, Vec::new());
        for database in Database::list(store, org).await? {
            if Capture::is_recorded(store, &database).await? {
                captured.push(database);
            }
        }
        let ask = async |database: Database| {
            let measured = async { measure(&database.connect().await?, &database, limit).await };
            let measured = tokio::time::timeout(ANSWER_WITHIN, measured).await.ok().and_then(Result::ok);
            measured.unwrap_or(RetainedWal { database: database.id, name: database.name, bytes: None, limit })
        };
        Ok(join_all(captured.into_iter().map(ask)).await)
    }

    /// A gap in the record is better than a full disk. Fails as a warning when the limit is near.
    pub(super) async fn limit_wal(
        &self,
        watch: &Watch,
        capture: &mut Capture,
        connection: &Connection,
    ) -> Result<()> {
        let limit = settings::of(&self.ledger.store, watch.database.org).await?.max_wal_bytes;
        let retained = measure(connection, &watch.database, limit).await?;
        if retained.bytes > Some(limit) {
            capture.restart(OVER_LIMIT).await?;
        }
        connection.limit_wal(limit).await?;
        match retained.is_high() {
            true => {
                Err(Error::new(Code::Busy, "Recant's replication slot holds over half the WAL that it may."))
            }
            false => Ok(()),
        }
    }
}

async fn measure(connection: &Connection, database: &Database, limit: u64) -> Result<RetainedWal> {
    let state = connection.slot_state(&Slot::of(database.id)).await?;
    Ok(RetainedWal {
        database: database.id,
        name: database.name.clone(),
        bytes: Some(state.as_ref().map_or(0, |state| state.retained_bytes)),
        limit: state.and_then(|state| state.postgres_limit).map_or(limit, |own| own.min(limit)),
    })
}
