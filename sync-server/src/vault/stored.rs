//! The vault in the store: secrets encrypted to the organisation's key, and that to the root key.

use std::collections::BTreeMap;

use age::pq::Identity;
use age::secrecy::ExposeSecret;
use anyhow::anyhow;
use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_shared::api::{NewSecret, SecretInfo, VaultChange, VaultKey};
use recant_shared::id::OrgId;
use recant_shared::problem::Code;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::root_key::RootKey;
use crate::store::TextColumns;

const MOST_SECRETS: usize = 200;

#[derive(Default)]
pub struct Stored {
    pub key: Option<(VaultKey, Identity)>,
    pub secrets: BTreeMap<String, Secret>,
}

#[derive(Serialize, Deserialize)]
pub struct Secret {
    pub info: SecretInfo,
    pub value: String,
    /// The value before. It often works a while longer, so it is still hidden.
    pub replaced: Option<String>,
}

impl Stored {
    /// One statement reads the key and the secrets, so a rotation cannot fall between them.
    pub async fn read(client: &impl GenericClient, root: &RootKey, org: OrgId) -> Result<Self> {
        let select = "
            SELECT version, made_at, sealed_key, ARRAY(SELECT encrypted FROM secret WHERE org = $1) AS secrets
            FROM vault_key WHERE org = $1";
        let Some(row) = client.query_opt(select, &[&org.to_string()]).await? else {
            return Ok(Self::default());
        };
        let key = VaultKey {
            version: row.try_get::<_, i64>("version")?.cast_unsigned(),
            made_at: row.parsed("made_at")?,
        };
        let identity: Identity = (root.open_json::<String>(row.try_get("sealed_key")?)?.parse())
            .map_err(|cause| Error::internal(anyhow!("the vault's key is damaged: {cause}")))?;
        let open = |encrypted| {
            let plain = age::decrypt(&identity, encrypted).map_err(Error::internal)?;
            let secret: Secret = serde_json::from_slice(&plain)?;
            Ok((secret.info.name.clone(), secret))
        };
        let secrets =
            row.try_get::<_, Vec<&[u8]>>("secrets")?.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Self { key: Some((key, identity)), secrets })
    }

    pub fn set(&mut self, new: NewSecret, set_by: String) -> Result<SecretInfo> {
        let (before, replaced) = match self.secrets.remove(&new.name) {
            Some(old) if old.value == new.value => (Some(old.info), old.replaced),
            Some(old) => (Some(old.info), Some(old.value)),
            None => (None, None),
        };
        if self.secrets.len() >= MOST_SECRETS {
            return Err(Error::new(
                Code::TooLarge,
                format!("The vault holds at most {MOST_SECRETS} secrets."),
            )
            .hint("Remove one: recant vault remove NAME"));
        }
        if self.key.is_none() {
            self.rotate();
        }
        let (origins, description) = before.map(|info| (info.origins, info.description)).unwrap_or_default();
        let info = SecretInfo {
            name: new.name.clone(),
            origins: new.origins.unwrap_or(origins),
            description: new.description.unwrap_or(description),
            set_by,
            set_at: Timestamp::now(),
        };
        self.secrets.insert(new.name, Secret { info: info.clone(), value: new.value, replaced });
        Ok(info)
    }

    pub fn remove(&mut self, name: &str) -> Option<SecretInfo> {
        self.secrets.remove(name).map(|secret| secret.info)
    }

    pub fn rotate(&mut self) -> VaultKey {
        let version = self.key.as_ref().map_or(1, |(key, _)| key.version + 1);
        self.key.insert((VaultKey { version, made_at: Timestamp::now() }, Identity::generate())).0
    }

    /// Writes the rows that `change` touched.
    pub async fn write(
        &self,
        client: &impl GenericClient,
        root: &RootKey,
        org: OrgId,
        change: &VaultChange,
    ) -> Result<()> {
        let Some((key, identity)) = &self.key else { return Ok(()) };
        let (org, recipient) = (org.to_string(), identity.to_public());
        let upsert = "
            INSERT INTO vault_key VALUES ($1, $2, $3, $4)
            ON CONFLICT (org) DO UPDATE SET version = $2, made_at = $3, sealed_key = $4";
        let sealed = root.seal_json(&identity.to_string().expose_secret())?;
        let made_at = key.made_at.to_string();
        client.execute(upsert, &[&org, &key.version.cast_signed(), &made_at, &sealed]).await?;
        let touched = match change {
            VaultChange::Set { name, .. } | VaultChange::Removed { name } => vec![name],
            VaultChange::Rotated { .. } => self.secrets.keys().collect(),
        };
        for name in touched {
            client.execute("DELETE FROM secret WHERE org = $1 AND name = $2", &[&org, name]).await?;
            if let Some(secret) = self.secrets.get(name) {
                let encrypted =
                    age::encrypt(&recipient, &serde_json::to_vec(secret)?).map_err(Error::internal)?;
                client.execute("INSERT INTO secret VALUES ($1, $2, $3)", &[&org, name, &encrypted]).await?;
            }
        }
        Ok(())
    }
}
