//! Axum's extractors, with their rejections in the envelope.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use recant_shared::text::Shown;
use serde::de::DeserializeOwned;

use super::strict::{self, complaint};
use crate::error::{Error, Result, invalid};

const MAX_NAME_CHARS: usize = 100;

pub struct Body<T>(pub T);
pub struct Path<T>(pub T);
pub struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            return Err(invalid("The body needs the header Content-Type: application/json."));
        }
        Ok(Self(strict::parse(&strict::read(request.into_body()).await?)?))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|_| invalid("The id in the path is malformed."))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| {
            let cause = std::error::Error::source(&rejection).map(ToString::to_string).unwrap_or_default();
            invalid(format!("The query is wrong: {}.", complaint(&cause)))
        })
    }
}

/// The name of a database, an agent or a key.
pub fn checked_name<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    if fits && name.trim() == name && Shown::line(name).as_str() == name {
        return Ok(name);
    }
    Err(invalid(format!(
        "The {what}'s name needs 1 to {MAX_NAME_CHARS} visible characters, with no space at either end."
    )))
}
