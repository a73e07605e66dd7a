//! What the log says of people and keys.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Role, Safeguards, Scope};
use crate::id::{DatabaseId, InvitationId, KeyId, PersonId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum TeamChange {
    /// With `person`, the code signs in someone who is a member already.
    Invited {
        invitation: InvitationId,
        name: String,
        role: Role,
        person: Option<PersonId>,
        expires_at: Timestamp,
    },
    InvitationCancelled {
        invitation: InvitationId,
    },
    Joined {
        person: PersonId,
        name: String,
        role: Role,
    },
    RoleChanged {
        person: PersonId,
        role: Role,
    },
    Removed {
        person: PersonId,
    },
    SignedIn {
        person: PersonId,
        sign_in: KeyId,
        invitation: Option<InvitationId>,
        ssh_key: Option<String>,
    },
    SignedOut {
        person: PersonId,
        sign_ins: Vec<KeyId>,
    },
    SshKeyAdded {
        person: PersonId,
        fingerprint: String,
    },
    SshKeyRemoved {
        person: PersonId,
        fingerprint: String,
    },
    KeyCreated {
        key: KeyId,
        name: String,
        scope: Scope,
        database: Option<DatabaseId>,
        maker: PersonId,
        expires_at: Timestamp,
    },
    KeyRotated {
        key: KeyId,
        maker: PersonId,
        overlap_seconds: u64,
        expires_at: Timestamp,
    },
    KeyRevoked {
        key: KeyId,
    },
    SafeguardsChanged {
        safeguards: Safeguards,
    },
    /// From a newer server.
    #[serde(other)]
    Unknown,
}

impl TeamChange {
    pub(crate) fn name(&mut self) -> Option<&mut String> {
        match self {
            Self::Invited { name, .. } | Self::Joined { name, .. } | Self::KeyCreated { name, .. } => {
                Some(name)
            }
            // A public key can be looked up, and so names its owner.
            Self::SshKeyAdded { fingerprint, .. } | Self::SshKeyRemoved { fingerprint, .. } => {
                Some(fingerprint)
            }
            Self::SignedIn { ssh_key, .. } => ssh_key.as_mut(),
            Self::InvitationCancelled { .. }
            | Self::RoleChanged { .. }
            | Self::Removed { .. }
            | Self::SignedOut { .. }
            | Self::KeyRotated { .. }
            | Self::KeyRevoked { .. }
            | Self::SafeguardsChanged { .. }
            | Self::Unknown => None,
        }
    }
}
