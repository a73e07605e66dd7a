//! Changing the key that signs the log. Which keys have signed it is read from the log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::PublicKey;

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
