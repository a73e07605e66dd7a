//! A guarded request that its caller has signed with an SSH key.

use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::http::request::Parts;
use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use recant_shared::team::{Confirmation, GuardedRequest};
use tokio::sync::Semaphore;

use super::auth::{Caller, extension};
use super::challenges::{Challenges, Signer};
use super::{limits, strict};
use crate::error::{Error, Result};
use crate::store::Store;

static LARGE_BODIES: Semaphore = Semaphore::const_new(limits::LARGE_SIGNED_BODIES);

#[derive(Clone)]
struct BodyDigest(Digest);

/// A permission is checked before the body is read, so a signed body's digest is taken beforehand.
pub async fn note_body(parts: &mut Parts, body: &mut Body) -> Result<(), Problem> {
    if parts.headers.contains_key(Confirmation::HEADER) {
        // Anyone can send the header.
        let is_small =
            body.size_hint().upper().is_some_and(|bytes| bytes <= limits::STRANGERS_BODY_BYTES as u64);
        let _turn = if is_small { None } else { LARGE_BODIES.acquire().await.ok() };
        let bytes = strict::read(std::mem::take(body)).await?;
        parts.extensions.insert(BodyDigest(Digest::of(&bytes)));
        *body = bytes.into();
    }
    Ok(())
}

/// Whether the request is confirmed. A confirmation that does not hold is an error.
pub async fn check(parts: &Parts, caller: &Caller) -> Result<bool> {
    let Some(header) = parts.headers.get(Confirmation::HEADER) else { return Ok(false) };
    let refused = || {
        Error::new(Code::Forbidden, "The confirmation is not for this request, not yours, or used up.")
            .hint("Try again. Your keys are listed by: recant ssh-key list")
    };
    let Confirmation { challenge, signature } =
        header.to_str().ok().and_then(Confirmation::parse).ok_or_else(refused)?;
    let request = GuardedRequest {
        org: caller.org,
        credential: caller.credential,
        method: parts.method.as_str(),
        path: parts.uri.path_and_query().map_or("", |target| target.as_str()),
        body: extension::<BodyDigest>(parts)?.0,
    };
    let signer = Signer::of(&request.statement(&challenge), &signature).ok_or_else(refused)?;
    let select = "SELECT FROM ssh_key WHERE org = $1 AND person = $2 AND fingerprint = $3";
    let ([org, person], client) = (caller.person_key(), extension::<Store>(parts)?.client().await?);
    let is_theirs = client.query_opt(select, &[&org, &person, &signer.fingerprint]).await?.is_some();
    if is_theirs && extension::<Challenges>(parts)?.spend(&challenge, Instant::now()) {
        return Ok(true);
    }
    Err(refused())
}

pub fn confirmation_needed() -> Error {
    Error::new(Code::NeedsConfirmation, "This must be confirmed with your SSH key.")
}
