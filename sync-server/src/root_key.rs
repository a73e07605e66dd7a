//! The one secret that is not in the store. Every other is encrypted to it.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use age::secrecy::ExposeSecret;
use anyhow::{Context, anyhow};
use hmac::{Hmac, KeyInit, Mac};
use recant_shared::id::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest as _, Sha256, Sha512};

use crate::error::{Error, Result};

/// Kept as an ordinary age identity file.
pub struct RootKey {
    identity: age::pq::Identity,
    recipient: age::pq::Recipient,
}

impl RootKey {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| {
            format!("cannot read the root key {}; restore it from your backup", path.display())
        })?;
        text.parse().with_context(|| format!("{} is not a root key", path.display()))
    }

    pub fn read_or_create(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            write_private(path, age::pq::Identity::generate().to_string().expose_secret())?;
        }
        Self::read(path)
    }

    pub fn secret(&self) -> String {
        self.identity.to_string().expose_secret().to_owned()
    }

    pub fn recipient(&self) -> String {
        self.recipient.to_string()
    }

    /// A MAC that only the holder of this key can make.
    pub fn tag(&self, message: &[u8]) -> Digest {
        let key = Sha512::new().chain_update("recant-tag/1").chain_update(self.secret()).finalize();
        Digest(Hmac::<Sha256>::new(&key).chain_update(message).finalize().into_bytes().into())
    }

    pub fn seal(&self, plain: &[u8]) -> Result<Vec<u8>> {
        age::encrypt(&self.recipient, plain).map_err(Error::internal)
    }

    pub fn open(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        age::decrypt(&self.identity, sealed)
            .map_err(|cause| Error::internal(anyhow!("the root key does not open this store: {cause}")))
    }

    pub fn seal_json(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal(&serde_json::to_vec(value)?)
    }

    pub fn open_json<T: DeserializeOwned>(&self, sealed: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(&self.open(sealed)?)?)
    }
}

impl FromStr for RootKey {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let identity: age::pq::Identity = text.trim().parse().map_err(|cause| anyhow!("{cause}"))?;
        Ok(Self { recipient: identity.to_public(), identity })
    }
}

/// Writes a file that only its owner can read, wholly or not at all.
pub fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || -> anyhow::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{text}")?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(std::fs::File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// 256 random bits as text.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}
