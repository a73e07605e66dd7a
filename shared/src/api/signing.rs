//! Changing the key that signs the log. Which keys have signed it is read from the log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{Digest, PublicKey};

/// For `POST /v1/signing-keys/{key}/revocation`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    /// The earliest time at which someone else may have had the key.
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
}

/// The answer to that, and to `POST /v1/signing-keys`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Signer {
    /// The key that signs from now on.
    pub key: PublicKey,
}

/// For `POST /v1/log/losses`: what a reviewer had verified, and a restore from backup has lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    /// How many records the two histories have in common.
    pub kept: u64,
    /// From the reviewer's last checkpoint of the lost one.
    pub epoch: u32,
    pub size: u64,
    pub root: Digest,
}
