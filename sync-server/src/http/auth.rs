//! Who is calling. A handler gets an organisation's id from here and from nowhere else.

use anyhow::anyhow;
use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::Code;

use crate::error::{Error, Result};
use crate::store::{Store, TextColumns};

#[derive(Clone, Debug)]
pub struct Caller {
    pub org: OrgId,
    pub name: String,
}

/// Secrets are 256 random bits, so a fast hash is enough.
pub fn secret_hash(secret: &str) -> String {
    Digest::of(secret.as_bytes()).to_string()
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let refused = || Error::new(Code::Unauthenticated, "This request needs a valid key.");
        let secret = (parts.headers.get(AUTHORIZATION))
            .and_then(|header| header.to_str().ok()?.split_once(' '))
            .and_then(|(scheme, secret)| scheme.eq_ignore_ascii_case("Bearer").then_some(secret))
            .ok_or_else(refused)?;
        let store: &Store =
            parts.extensions.get().ok_or_else(|| Error::internal(anyhow!("a route has no store")))?;
        let client = store.client().await?;
        let select = client.prepare_cached("SELECT org, name FROM api_key WHERE secret_hash = $1").await?;
        let row = client.query_opt(&select, &[&secret_hash(secret)]).await?.ok_or_else(refused)?;
        Ok(Self { org: row.parsed("org")?, name: row.try_get("name")? })
    }
}
