//! The sole appender and signer of each organisation's log, and the keeper of its chunks.

mod append;
mod changes;
mod chunks;
mod read;
mod readers;
pub mod routes;
mod scan;
mod sighting;
mod signing;

use std::collections::HashMap;
use std::sync::Arc;

pub use append::Appender;
pub use changes::Changes;
use deadpool_postgres::GenericClient;
use ed25519_dalek::SigningKey;
use jiff::civil::Date;
pub use read::Topic;
use recant_shared::id::{KeyId, OrgId, PublicKey};
use recant_shared::ledger::{Chain, Event, Keyring, NameKey};
use serde::{Deserialize, Serialize};
pub use sighting::Sighting;
use tokio::sync::Mutex;

use crate::error::Result;
use crate::store::{Store, TextColumns};

#[derive(Clone)]
pub struct Ledger {
    pub store: Store,
    keys: Arc<Mutex<HashMap<OrgId, Arc<LogKeys>>>>,
    /// The last day on which the log was told of each.
    readers: Arc<Mutex<HashMap<(OrgId, KeyId), Date>>>,
    growth: Changes,
}

struct LogKeys {
    signing: SigningKey,
    names: NameKey,
}

#[derive(Serialize, Deserialize)]
struct LogSecrets {
    #[serde(with = "hex")]
    signing: [u8; 32],
    #[serde(with = "hex")]
    names: [u8; 64],
}

impl Ledger {
    pub fn new(store: Store) -> Self {
        Self { store, keys: Arc::default(), readers: Arc::default(), growth: Changes::default() }
    }

    /// Makes an organisation and starts its log.
    pub async fn start_log<'a>(
        &self,
        client: &'a mut deadpool_postgres::Client,
        name: &str,
    ) -> Result<Appender<'a>> {
        let (org, secrets) = (OrgId::random(), LogSecrets { signing: rand::random(), names: rand::random() });
        let (transaction, key) = (client.transaction().await?, secrets.keys().public());
        transaction
            .execute(
                "INSERT INTO org (org, name, sealed_secrets, chain, keyring) VALUES ($1, $2, $3, $4, $5)",
                &[
                    &org.to_string(),
                    &name,
                    &self.store.key.seal_json(&secrets)?,
                    &serde_json::to_string(&Chain::default())?,
                    &serde_json::to_string(&Keyring::new(key))?,
                ],
            )
            .await?;
        let mut appender = Appender::lock(self, transaction, org).await?;
        appender.append(Event::LogStarted { org, name: name.to_owned(), key }).await?;
        Ok(appender)
    }

    /// Begins a store transaction that holds the log's lock. What else it writes commits with the
    /// entries or not at all.
    pub async fn begin<'a>(
        &self,
        client: &'a mut deadpool_postgres::Client,
        org: OrgId,
    ) -> Result<Appender<'a>> {
        Appender::lock(self, client.transaction().await?, org).await
    }

    /// The first that signed the log, from which a reader can follow the others.
    pub async fn public_key(&self, org: OrgId) -> Result<PublicKey> {
        let select = "SELECT keyring FROM org WHERE org = $1";
        let row = self.store.client().await?.query_one(select, &[&org.to_string()]).await?;
        Ok(row.json::<Keyring>("keyring")?.first())
    }

    /// The one that signs the log now, for a seal.
    pub async fn signing_key(&self, org: OrgId) -> Result<SigningKey> {
        Ok(SigningKey::from_bytes(&self.secrets(&self.store.client().await?, org).await?.signing))
    }

    /// `current` was read under the log's lock, so a key that has been rotated away never signs.
    async fn keys(
        &self,
        client: &impl GenericClient,
        org: OrgId,
        current: PublicKey,
    ) -> Result<Arc<LogKeys>> {
        if let Some(keys) = self.keys.lock().await.get(&org).filter(|keys| keys.public() == current) {
            return Ok(keys.clone());
        }
        let keys = self.secrets(client, org).await?.keys();
        self.keys.lock().await.insert(org, keys.clone());
        Ok(keys)
    }

    async fn secrets(&self, client: &impl GenericClient, org: OrgId) -> Result<LogSecrets> {
        let row =
            client.query_one("SELECT sealed_secrets FROM org WHERE org = $1", &[&org.to_string()]).await?;
        self.store.key.open_json(row.try_get(0)?)
    }
}

impl LogSecrets {
    fn keys(&self) -> Arc<LogKeys> {
        Arc::new(LogKeys { signing: SigningKey::from_bytes(&self.signing), names: NameKey::new(&self.names) })
    }
}

impl LogKeys {
    fn public(&self) -> PublicKey {
        PublicKey(self.signing.verifying_key().to_bytes())
    }
}
