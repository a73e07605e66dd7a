//! The sole appender and signer of each organisation's log, and the keeper of its chunks.

mod append;
mod chunks;
mod read;
pub mod routes;

use std::collections::HashMap;
use std::sync::Arc;

pub use append::Appender;
use deadpool_postgres::GenericClient;
use ed25519_dalek::SigningKey;
pub use read::Topic;
use recant_shared::id::{OrgId, PublicKey};
use recant_shared::ledger::{Chain, Event, NameKey};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::error::Result;
use crate::store::Store;

#[derive(Clone)]
pub struct Ledger {
    pub store: Store,
    keys: Arc<Mutex<HashMap<OrgId, Arc<LogKeys>>>>,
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
        Self { store, keys: Arc::default() }
    }

    /// Makes an organisation and starts its log.
    pub async fn start_log<'a>(
        &self,
        client: &'a mut deadpool_postgres::Client,
        name: &str,
    ) -> Result<Appender<'a>> {
        let (org, secrets) = (OrgId::random(), LogSecrets { signing: rand::random(), names: rand::random() });
        let transaction = client.transaction().await?;
        transaction
            .execute(
                "INSERT INTO org (org, name, sealed_secrets, chain) VALUES ($1, $2, $3, $4)",
                &[
                    &org.to_string(),
                    &name,
                    &self.store.key.seal_json(&secrets)?,
                    &serde_json::to_string(&Chain::default())?,
                ],
            )
            .await?;
        let keys = self.keys(&transaction, org).await?;
        let key = keys.public();
        let mut appender = Appender::lock(transaction, org, keys).await?;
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
        let keys = self.keys(&*client, org).await?;
        Appender::lock(client.transaction().await?, org, keys).await
    }

    pub async fn public_key(&self, org: OrgId) -> Result<PublicKey> {
        Ok(self.keys(&self.store.client().await?, org).await?.public())
    }

    async fn keys(&self, client: &impl GenericClient, org: OrgId) -> Result<Arc<LogKeys>> {
        let mut known = self.keys.lock().await;
        if let Some(keys) = known.get(&org) {
            return Ok(keys.clone());
        }
        let row =
            client.query_one("SELECT sealed_secrets FROM org WHERE org = $1", &[&org.to_string()]).await?;
        let secrets: LogSecrets = self.store.key.open_json(row.try_get(0)?)?;
        let keys = Arc::new(LogKeys {
            signing: SigningKey::from_bytes(&secrets.signing),
            names: NameKey::new(&secrets.names),
        });
        known.insert(org, keys.clone());
        Ok(keys)
    }
}

impl LogKeys {
    fn public(&self) -> PublicKey {
        PublicKey(self.signing.verifying_key().to_bytes())
    }
}
