//! Who is calling. A handler gets an organisation's id from [`Allowed`], so it cannot touch any data
//! without saying what permission that takes. A session's key comes through `tools::Credential` instead.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Deref;

use anyhow::anyhow;
use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use recant_shared::id::{Digest, KeyId, OrgId, PersonId};
use recant_shared::problem::Code;
use recant_shared::team::{Permission, Scope, Standing};

use super::confirmation::{self, confirmation_needed};
use crate::error::{Error, Result};
use crate::store::{Store, TextColumns};

#[derive(Clone, Debug)]
pub struct Caller {
    pub org: OrgId,
    /// The person's name or the key's, as the log records it.
    pub name: String,
    /// Who answers for the request: the person signed in, or the one who made the key. Count
    /// votes and tell people apart by this, never by the name.
    pub person: PersonId,
    pub credential: KeyId,
    /// Tells a rotated key's secrets apart.
    pub secret_hash: String,
    pub standing: Standing,
    /// The request is signed with one of the person's SSH keys.
    pub is_confirmed: bool,
}

/// A caller who has the permission `P`, one of [`can`]. Anyone else gets 401 or 403.
pub struct Allowed<P>(Caller, PhantomData<P>);

pub trait Can {
    const PERMISSION: Permission;
}

/// Each [`Permission`] as a type.
pub mod can {
    macro_rules! permissions {
        ($($name:ident),*) => {$(
            pub struct $name;

            impl super::Can for $name {
                const PERMISSION: super::Permission = super::Permission::$name;
            }
        )*};
    }

    permissions! {
        Identify, View, Review, Watch, Approve, Undo, Stop, Resume, ChangeRules, Configure, Administer,
        ManageDatabases, ManagePeople, ManageKeys, RotateSigningKeys, ManageOwnAccess, Own
    }
}

impl<P> Deref for Allowed<P> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

impl<S: Sync, P: Can> FromRequestParts<S> for Allowed<P> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let (mut caller, must_confirm) = Caller::of(parts).await?;
        super::offer_seat(parts, caller.standing.role().is_none());
        caller.standing.check(P::PERMISSION)?;
        super::guard::well_formed(parts)?;
        if P::PERMISSION.is_guarded() {
            caller.is_confirmed = confirmation::check(parts, &caller).await?;
            if must_confirm && !caller.is_confirmed {
                return Err(confirmation_needed());
            }
        }
        Ok(Self(caller, PhantomData))
    }
}

/// Secrets are 256 random bits, so a fast hash is enough.
pub fn secret_hash(secret: &str) -> String {
    Digest::of(secret.as_bytes()).to_string()
}

/// The one answer to a credential that is unknown, revoked, expired, mistyped or missing.
pub fn unauthenticated() -> Error {
    Error::new(Code::Unauthenticated, "This request needs a valid key.")
}

pub(super) fn extension<T: Send + Sync + 'static>(parts: &Parts) -> Result<&T> {
    parts.extensions.get().ok_or_else(|| Error::internal(anyhow!("a route has no {}", type_name::<T>())))
}

impl Caller {
    /// Also says whether the organisation wants guarded requests confirmed.
    async fn of(parts: &Parts) -> Result<(Self, bool)> {
        let secret_hash = bearer(parts).map(secret_hash).ok_or_else(unauthenticated)?;
        let client = extension::<Store>(parts)?.client().await?;
        let select = "SELECT c.*, o.ssh_confirmation FROM live_credential c JOIN org o USING (org) WHERE secret_hash = $1";
        let row = client.query_opt(&client.prepare_cached(select).await?, &[&secret_hash]).await?;
        let row = row.ok_or_else(unauthenticated)?;
        let (standing, name) = match row.parsed_option("scope")? {
            None => (Standing::Person { role: row.parsed("role")? }, "person_name"),
            Some(Scope::Admin) => (Standing::AdminKey, "name"),
            Some(scope) => (Standing::AgentKey { scope, database: row.parsed_option("database")? }, "name"),
        };
        let caller = Self {
            org: row.parsed("org")?,
            name: row.try_get(name)?,
            person: row.parsed("person")?,
            credential: row.parsed("id")?,
            secret_hash,
            standing,
            is_confirmed: false,
        };
        Ok((caller, row.try_get("ssh_confirmation")?))
    }

    /// The organisation and the person, as the store holds them.
    pub fn person_key(&self) -> [String; 2] {
        [self.org.to_string(), self.person.to_string()]
    }
}

pub fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, secret) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then_some(secret)
}
