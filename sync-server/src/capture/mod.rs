//! Capture by logical decoding: one slot and one decoder for each database with an open session.

mod assemble;
mod decoder;
mod draft;
mod learnt;
mod position;
mod record_text;
mod repair;
mod schema_messages;
mod schema_work;
mod shapes;
mod spool;
mod stream;

use std::sync::Arc;

pub use decoder::Status;
use recant_shared::id::Lsn;
pub use repair::unless_unreachable;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use self::decoder::Decoder;
use self::position::{Position, restarting};
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::root_key::random_secret;
use crate::settings;
use crate::store::Store;
use crate::watched::{Connection, Fence, Installed, Slot};

/// One database's capture. Its owner makes one change at a time.
pub struct Capture {
    ledger: Ledger,
    pub database: Database,
    status: watch::Sender<Status>,
    decoder: Option<AbortOnDropHandle<()>>,
    /// Shared with the decoder, which arms the database again when its stream is lost.
    arming: Arc<Mutex<()>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Keys {
    stamp: String,
    fence: String,
}

impl Capture {
    pub fn new(ledger: Ledger, database: Database, status: watch::Sender<Status>) -> Self {
        Self { ledger, database, status, decoder: None, arming: Arc::default() }
    }

    /// Whether the database may hold a slot, a publication or enabled triggers of ours.
    pub async fn is_recorded(store: &Store, database: &Database) -> Result<bool> {
        Ok(Position::load(store, database).await?.is_some())
    }

    pub fn is_running(&self) -> bool {
        self.decoder.is_some()
    }

    /// Makes sure that every table is being captured from now on.
    pub async fn start(&mut self, connection: &Connection) -> Result<()> {
        if self.is_running() {
            unless_unreachable(self.mend(connection).await)?;
            let _arming = self.arming.lock().await;
            return connection.arm(self.database.id).await;
        }
        let (store, database, slot) = (&self.ledger.store, &self.database, Slot::of(self.database.id));
        Position::lose(store, database, "capture had not finished starting").await?;
        connection.drop_slot(&slot).await?;
        // The publication must be older than the slot, or decoding fails on not finding it.
        connection.arm(database.id).await?;
        connection.limit_wal(settings::of(store, database.org).await?.max_wal_bytes).await?;
        let keys = Keys { stamp: connection.stamp_key().await?, fence: random_secret() };
        let from = connection.create_slot(&slot).await?;
        Position::start(store, &store.client().await?, database, &keys, from).await?;
        self.resume();
        Ok(())
    }

    /// Goes on from the stored position.
    pub fn resume(&mut self) {
        self.status.send_replace(Status::default());
        let decoder = Decoder {
            ledger: self.ledger.clone(),
            database: self.database.clone(),
            status: self.status.clone(),
            arming: self.arming.clone(),
        };
        self.decoder = Some(AbortOnDropHandle::new(tokio::spawn(decoder.run())));
    }

    /// Gives up the slot and whatever it holds, for a new one. Open sessions get a gap.
    pub async fn restart(&mut self, cause: &str) -> Result<()> {
        self.halt().await;
        let lost = Position::lose(&self.ledger.store, &self.database, cause).await;
        self.resume();
        lost
    }

    pub async fn fence(&self, connection: &Connection, fence: Fence) -> Result<Lsn> {
        match Position::load(&self.ledger.store, &self.database).await? {
            Some(Position { stream: Ok(keys), .. }) => connection.fence(&keys.fence, fence).await,
            _ => Err(restarting()),
        }
    }

    /// Leaves the database as it is between sessions.
    pub async fn stop(&mut self) -> Result<()> {
        self.halt().await;
        let connection = self.database.connect().await?;
        connection.drop_slot(&Slot::of(self.database.id)).await?;
        if connection.installed().await? == Installed::For(self.database.id) {
            connection.disarm().await?;
        }
        self.forget().await
    }

    /// Drops the record of this capture, whatever the database still holds.
    pub async fn forget(&mut self) -> Result<()> {
        self.halt().await;
        Position::forget(&self.ledger.store, &self.database).await
    }

    async fn halt(&mut self) {
        if let Some(decoder) = self.decoder.take() {
            decoder.abort();
            let _cancelled = decoder.await;
        }
    }
}
