//! Each organisation's named secrets, and the means of keeping them from agents.

mod contents;
mod escapes;
mod pasted;
pub mod routes;
mod scrub;
mod stored;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use recant_shared::api::{NewSecret, SecretInfo, VaultChange, VaultKey};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

pub use self::contents::{Contents, secret_name};
pub use self::scrub::Scrubber;
use self::stored::Stored;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::http::to_completion;
use crate::ledger::Ledger;
use crate::mutex::lock;

type Opened = Arc<OnceCell<Arc<Contents>>>;

#[derive(Clone)]
pub struct Vault {
    ledger: Ledger,
    opened: Arc<Mutex<HashMap<OrgId, Opened>>>,
}

impl Vault {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, opened: Arc::default() }
    }

    /// The secrets as they are now, from memory unless they have changed.
    pub async fn open(&self, org: OrgId) -> Result<Arc<Contents>> {
        let cell = lock(&self.opened).entry(org).or_default().clone();
        let read = async || {
            let store = &self.ledger.store;
            let stored = Stored::read(&store.client().await?, &store.key, org).await?;
            let databases = Database::list(store, org).await?;
            spawn_blocking(move || Contents::new(stored, &databases).map(Arc::new)).await?
        };
        cell.get_or_try_init(read).await.cloned()
    }

    pub async fn scrubber(&self, org: OrgId) -> Result<Arc<Scrubber>> {
        Ok(self.open(org).await?.scrubber.clone())
    }

    /// To be called once a secret or a database's password has changed in the store. A read that
    /// began before then fills a cell that no later caller finds.
    pub fn reread(&self, org: OrgId) {
        lock(&self.opened).remove(&org);
    }

    pub async fn set(&self, org: OrgId, new: NewSecret, by: &str) -> Result<SecretInfo> {
        let (secret, set_by) = (self.open(org).await?.admit(new)?, by.to_owned());
        self.change(org, by, move |stored| {
            let info = stored.set(secret, set_by)?;
            Ok((VaultChange::Set { name: info.name.clone(), origins: info.origins.clone() }, info))
        })
        .await
    }

    pub async fn remove(&self, org: OrgId, name: &str, by: &str) -> Result<SecretInfo> {
        let name = secret_name(name)?;
        self.change(org, by, move |stored| {
            let info = stored.remove(&name).ok_or_else(|| {
                Error::new(Code::NotFound, "No secret has that name.").hint("See them: recant vault list")
            })?;
            Ok((VaultChange::Removed { name }, info))
        })
        .await
    }

    async fn rotate(&self, org: OrgId, by: &str) -> Result<VaultKey> {
        self.change(org, by, |stored| {
            let key = stored.rotate();
            Ok((VaultChange::Rotated { version: key.version }, key))
        })
        .await
    }

    async fn change<T: Send + 'static>(
        &self,
        org: OrgId,
        by: &str,
        make: impl FnOnce(&mut Stored) -> Result<(VaultChange, T)> + Send + 'static,
    ) -> Result<T> {
        let (vault, by) = (self.clone(), by.to_owned());
        to_completion(async move {
            let store = &vault.ledger.store;
            let mut client = store.client().await?;
            let mut log = vault.ledger.begin(&mut client, org).await?;
            let mut stored = Stored::read(&log.store, &store.key, org).await?;
            let (change, made) = make(&mut stored)?;
            stored.write(&log.store, &store.key, org, &change).await?;
            log.append(Event::VaultChanged { change, by }).await?;
            // A commit that gave no answer may have happened.
            let committed = log.commit().await;
            vault.reread(org);
            committed.map(|()| made)
        })
        .await
    }
}
