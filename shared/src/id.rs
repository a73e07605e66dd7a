//! Identifiers. Each is its own type, so one cannot be passed for another.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use utoipa::ToSchema;

#[derive(Debug, thiserror::Error)]
#[error("expected {0} hexadecimal digits")]
pub struct MalformedId(usize);

macro_rules! hex_ids {
    ($($(#[$doc:meta])* $name:ident($bytes:literal);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(#[serde(with = "hex")] pub [u8; $bytes]);

        impl $name {
            pub fn random() -> Self {
                let mut bytes = [0; $bytes];
                rand::fill(&mut bytes[..]);
                Self(bytes)
            }

            /// Enough to recognise it by on a screen.
            pub fn short(&self) -> String {
                hex::encode(&self.0[..3])
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = MalformedId;

            fn from_str(text: &str) -> Result<Self, MalformedId> {
                let mut bytes = [0; $bytes];
                hex::decode_to_slice(text, &mut bytes).map_err(|_| MalformedId(2 * $bytes))?;
                Ok(Self(bytes))
            }
        }
    )*};
}

hex_ids! {
    /// An organisation, and so its log.
    OrgId(8);
    /// A member of one organisation.
    PersonId(8);
    InvitationId(8);
    /// A key to the API, a sign-in or an SSH key. Not the secret.
    KeyId(8);
    /// A watched database. Adding the same database again gives it a new id.
    DatabaseId(8);
    SessionId(8);
    /// One login to the gateway. Cutting a session starts another on the same pass.
    PassId(8);
    /// Chosen by the client, so that sending a decision twice is harmless.
    DecisionId(8);
    /// One reviewer's local store. Decisions from the same device never conflict.
    DeviceId(8);
    /// Chosen by the client, so that it can ask what became of a request.
    UndoId(8);
    ApprovalId(8);
    BudgetId(8);
    /// One proposed change. If the change has to be rebuilt, it gets another.
    SuggestionId(8);
    /// One call to a tool.
    CallId(8);
    /// It follows from the names of the server and the tool.
    PinId(8);
    /// The same for two calls on one pass if their text and values are. It tells nothing of either.
    Fingerprint(8);
    /// A SHA-256 hash.
    Digest(32);
    /// An Ed25519 verifying key.
    PublicKey(32);
    /// An Ed25519 signature.
    Signature(64);
}

impl Digest {
    pub const ZERO: Self = Self([0; 32]);

    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

macro_rules! postgres_numbers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )*};
}

postgres_numbers! {
    /// Postgres's id for a transaction, which also names it within a session.
    Xid;
    /// A table's OID, which stays the same when the table is renamed.
    RelationId;
}

/// A position in Postgres's write-ahead log. A string in JSON, where large numbers get rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Lsn(pub u64);

#[derive(Debug, thiserror::Error)]
#[error("expected a log position such as 16/B374D848")]
pub struct MalformedLsn;

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 & 0xffff_ffff)
    }
}

impl FromStr for Lsn {
    type Err = MalformedLsn;

    fn from_str(text: &str) -> Result<Self, MalformedLsn> {
        let half = |half| u32::from_str_radix(half, 16).map(u64::from).map_err(|_| MalformedLsn);
        let (high, low) = text.split_once('/').ok_or(MalformedLsn)?;
        Ok(Self(half(high)? << 32 | half(low)?))
    }
}

impl From<Lsn> for String {
    fn from(lsn: Lsn) -> Self {
        lsn.to_string()
    }
}

impl TryFrom<String> for Lsn {
    type Error = MalformedLsn;

    fn try_from(text: String) -> Result<Self, MalformedLsn> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_and_a_prefix_is_not_an_id() {
        let id = SessionId::random();
        assert_eq!(id.to_string().parse::<SessionId>().unwrap(), id);
        assert!(id.short().parse::<SessionId>().is_err());
    }

    #[test]
    fn an_lsn_is_written_as_postgres_writes_it() {
        let lsn: Lsn = "16/B374D848".parse().unwrap();
        assert_eq!(lsn, Lsn(0x16_B374_D848));
        assert_eq!(serde_json::to_string(&lsn).unwrap(), r#""16/B374D848""#);
    }
}
