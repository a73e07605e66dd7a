//! Who is calling. A handler gets an organisation's id from [`Allowed`] and from nowhere else, so
//! it cannot touch any data without saying what permission that takes.

use std::marker::PhantomData;
use std::ops::Deref;

use anyhow::anyhow;
use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use recant_shared::id::{Digest, KeyId, OrgId, PersonId};
use recant_shared::problem::Code;
use recant_shared::team::{Permission, Role, Scope, Standing};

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
    #[allow(dead_code)]
    pub credential: KeyId,
    pub standing: Standing,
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
            #[allow(dead_code)]
            pub struct $name;

            impl super::Can for $name {
                const PERMISSION: super::Permission = super::Permission::$name;
            }
        )*};
    }

    permissions! {
        Identify, View, Review, Watch, Approve, Undo, Stop, Resume, ChangeRules, Configure, Administer,
        ManageDatabases, ManagePeople, ManageKeys, RotateSigningKeys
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
        let caller = Caller::of(parts).await?;
        caller.standing.check(P::PERMISSION)?;
        super::guard::well_formed(parts)?;
        Ok(Self(caller, PhantomData))
    }
}

/// Secrets are 256 random bits, so a fast hash is enough.
pub fn secret_hash(secret: &str) -> String {
    Digest::of(secret.as_bytes()).to_string()
}

const FIND: &str =
    "SELECT c.org, c.id, c.person, coalesce(c.name, p.name) AS name, c.scope, c.database, p.role
    FROM credential c JOIN person p ON (p.org, p.id) = (c.org, c.person) WHERE c.secret_hash = $1";

impl Caller {
    async fn of(parts: &Parts) -> Result<Self> {
        let refused = || Error::new(Code::Unauthenticated, "This request needs a valid key.");
        let secret = (parts.headers.get(AUTHORIZATION))
            .and_then(|header| header.to_str().ok()?.split_once(' '))
            .and_then(|(scheme, secret)| scheme.eq_ignore_ascii_case("Bearer").then_some(secret))
            .ok_or_else(refused)?;
        let store: &Store =
            parts.extensions.get().ok_or_else(|| Error::internal(anyhow!("a route has no store")))?;
        let client = store.client().await?;
        let select = client.prepare_cached(FIND).await?;
        let row = client.query_opt(&select, &[&secret_hash(secret)]).await?.ok_or_else(refused)?;
        let role: Role = row.parsed("role")?;
        let standing = match row.parsed_option("scope")? {
            None => Standing::Person { role },
            Some(Scope::Admin) => Standing::AdminKey { role: role.min(Role::Admin) },
            Some(scope) => Standing::AgentKey { scope, database: row.parsed_option("database")? },
        };
        Ok(Self {
            org: row.parsed("org")?,
            name: row.try_get("name")?,
            person: row.parsed("person")?,
            credential: row.parsed("id")?,
            standing,
        })
    }
}
