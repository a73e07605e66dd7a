//! Organisations, people, their sign-ins and their keys.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{DatabaseId, InvitationId, KeyId, OrgId, PersonId};
use crate::team::{Role, Scope, SshProof, Standing};

/// From `GET /v1/me`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Me {
    pub org_name: String,
    /// Who is signed in, or who made the key.
    pub person: PersonId,
    /// This sign-in's id, or the key's.
    pub credential: KeyId,
    pub standing: Standing,
    /// The person's. An agent's key is told of none.
    pub ssh_keys: Vec<SshKey>,
}

/// For `POST /v1/orgs`, which answers with its owner's [`SignedIn`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrg {
    pub name: String,
}

/// From `GET /v1/challenge`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Challenge {
    pub challenge: String,
}

/// For `POST /v1/sign-ins`. With both, the code signs in and the key is registered.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSignIn {
    pub code: Option<String>,
    pub ssh: Option<SshProof>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct SignedIn {
    pub org: OrgId,
    /// Shown once; the server keeps only its hash.
    pub secret: String,
    /// The fingerprint of the SSH key that was shown.
    pub ssh_key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Person {
    pub id: PersonId,
    pub name: String,
    pub role: Role,
    pub ssh_keys: u32,
}

/// For `POST /v1/people/{id}/role`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRole {
    pub role: Role,
}

/// For `POST /v1/invitations`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    pub name: String,
    pub role: Role,
    /// 3 days unless given.
    pub lifetime_seconds: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Invitation {
    pub id: InvitationId,
    pub name: String,
    pub role: Role,
    #[schema(value_type = String)]
    pub expires_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedInvitation {
    #[serde(flatten)]
    pub invitation: Invitation,
    /// Shown once, and good for one sign-in.
    pub code: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SshKey {
    pub id: KeyId,
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: String,
    pub algorithm: String,
}

/// For `POST /v1/keys`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: String,
    pub scope: Scope,
    /// The only database that an agent's key reaches.
    pub database: Option<DatabaseId>,
    /// 90 days unless given.
    pub lifetime_seconds: Option<u64>,
}

/// For `POST /v1/keys/{id}/rotate`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rotation {
    /// How much longer the earlier secret works.
    pub overlap_seconds: u64,
    /// As long as the earlier secret's unless given.
    pub lifetime_seconds: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: KeyId,
    pub name: String,
    pub scope: Scope,
    pub database: Option<DatabaseId>,
    /// Whoever made it or last rotated it. It votes as them.
    pub maker: PersonId,
    pub state: KeyState,
    #[schema(value_type = String)]
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyState {
    Active,
    Expired,
    /// Its database has been removed.
    Unbound,
    Revoked,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedKey {
    #[serde(flatten)]
    pub key: Key,
    /// Shown once; the server keeps only its hash.
    pub secret: String,
}
