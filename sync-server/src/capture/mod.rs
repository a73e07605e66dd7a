//! Capture by logical decoding: one slot and one decoder for each database with an open session.

mod assemble;
mod decoder;
mod draft;
mod record_text;
mod shapes;
mod spool;
mod stream;

use deadpool_postgres::GenericClient;
pub use decoder::Status;
use recant_shared::id::Lsn;
use recant_shared::problem::Code;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::decoder::Decoder;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::root_key::random_secret;
use crate::store::{Store, TextColumns};
use crate::watched::{Connection, Fence, Installed, Slot};

/// One database's capture. Its owner makes one change at a time.
pub struct Capture {
    ledger: Ledger,
    pub database: Database,
    status: watch::Sender<Status>,
    decoder: Option<AbortOnDropHandle<()>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Keys {
    stamp: String,
    fence: String,
}

/// Where a capture has got to.
struct Position {
    keys: Keys,
    lsn: Lsn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arming {
    Required,
    /// The sessions are incomplete already, and only need a stream to carry their closing fences.
    BestEffort,
}

impl Capture {
    pub fn new(ledger: Ledger, database: Database, status: watch::Sender<Status>) -> Self {
        Self { ledger, database, status, decoder: None }
    }

    /// Whether the database may hold a slot, a publication or enabled triggers of ours.
    pub async fn is_recorded(store: &Store, database: &Database) -> Result<bool> {
        let [org, id] = database.key();
        let select = "SELECT FROM capture WHERE org = $1 AND database = $2";
        Ok(store.client().await?.query_opt(select, &[&org, &id]).await?.is_some())
    }

    /// Makes sure that every table is being captured from now on.
    pub async fn start(&mut self, connection: &Connection) -> Result<()> {
        if self.decoder.is_some() {
            return connection.arm(self.database.id).await;
        }
        start_afresh(&self.ledger.store, &self.database, connection, Arming::Required).await?;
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
        };
        self.decoder = Some(AbortOnDropHandle::new(tokio::spawn(decoder.run())));
    }

    pub async fn fence(&self, connection: &Connection, fence: Fence) -> Result<Lsn> {
        let restarting = || Error::new(Code::Busy, "Capture is restarting. Try again in a moment.");
        let position = Position::load(&self.ledger.store, &self.database).await?.ok_or_else(restarting)?;
        connection.fence(&position.keys.fence, fence).await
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
        let [org, id] = self.database.key();
        let client = self.ledger.store.client().await?;
        client.execute("DELETE FROM capture WHERE org = $1 AND database = $2", &[&org, &id]).await?;
        Ok(())
    }

    async fn halt(&mut self) {
        if let Some(decoder) = self.decoder.take() {
            decoder.abort();
            let _cancelled = decoder.await;
        }
    }
}

/// The store hears of it first, so that nothing made here is forgotten in a crash.
async fn start_afresh(
    store: &Store,
    database: &Database,
    connection: &Connection,
    arming: Arming,
) -> Result<Keys> {
    let ([org, id], slot) = (database.key(), Slot::of(database.id));
    let record = async |secrets: Option<Vec<u8>>| {
        let upsert = "INSERT INTO capture (org, database, sealed_secrets) VALUES ($1, $2, $3)
                      ON CONFLICT (org, database) DO UPDATE SET sealed_secrets = $3, lsn = DEFAULT";
        Ok::<_, Error>(store.client().await?.execute(upsert, &[&org, &id, &secrets]).await?)
    };
    record(None).await?;
    connection.drop_slot(&slot).await?;
    // The publication must be older than the slot, or decoding fails on not finding it.
    let armed = async {
        connection.arm(database.id).await?;
        connection.stamp_key().await
    };
    let stamp = match armed.await {
        Err(error) if arming == Arming::BestEffort && error.problem.code != Code::DatabaseUnreachable => {
            random_secret()
        }
        stamp => stamp?,
    };
    connection.create_slot(&slot).await?;
    let keys = Keys { stamp, fence: random_secret() };
    record(Some(store.key.seal_json(&keys)?)).await?;
    Ok(keys)
}

impl Position {
    async fn load(store: &Store, database: &Database) -> Result<Option<Self>> {
        let [org, id] = database.key();
        let select = "SELECT sealed_secrets, lsn FROM capture WHERE org = $1 AND database = $2 AND sealed_secrets IS NOT NULL";
        let row = store.client().await?.query_opt(select, &[&org, &id]).await?;
        row.map(|row| Ok(Self { keys: store.key.open_json(row.try_get(0)?)?, lsn: row.parsed("lsn")? }))
            .transpose()
    }

    async fn advance(client: &impl GenericClient, database: &Database, lsn: Lsn) -> Result<()> {
        let [org, id] = database.key();
        let update =
            client.prepare_cached("UPDATE capture SET lsn = $3 WHERE org = $1 AND database = $2").await?;
        client.execute(&update, &[&org, &id, &lsn.to_string()]).await?;
        Ok(())
    }
}
