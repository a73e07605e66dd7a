//! The vault. No body that the server sends holds a secret's value.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const MAX_SECRET_BYTES: usize = 8 << 10;

/// For `POST /v1/vault/secrets`.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    pub name: String,
    pub value: String,
    /// Where it may be sent. Without this, a secret that is replaced keeps what it had.
    pub origins: Option<Vec<String>>,
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SecretInfo {
    pub name: String,
    /// With none it is sent nowhere, and only hidden from agents.
    pub origins: Vec<String>,
    pub description: String,
    pub set_by: String,
    #[schema(value_type = String)]
    pub set_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct VaultKey {
    pub version: u64,
    #[schema(value_type = String)]
    pub made_at: Timestamp,
}

/// From `GET /v1/vault`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VaultListing {
    /// It is made with the first secret.
    pub key: Option<VaultKey>,
    pub secrets: Vec<SecretInfo>,
}

/// What the log says of a change to the vault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum VaultChange {
    Set { name: String, origins: Vec<String> },
    Removed { name: String },
    Rotated { version: u64 },
}

impl VaultChange {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::Set { name, origins } => origins.iter_mut().chain([name]).collect(),
            Self::Removed { name } => vec![name],
            Self::Rotated { .. } => vec![],
        }
    }
}
