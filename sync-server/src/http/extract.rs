//! Axum's extractors, with their rejections in the envelope.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use recant_shared::api::MAX_BODY_BYTES;
use recant_shared::problem::Code;
use recant_shared::text::Shown;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const MAX_NAME_CHARS: usize = 100;

pub struct Body<T>(pub T);
pub struct Path<T>(pub T);
pub struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        match axum::Json::from_request(request, state).await {
            Ok(axum::Json(body)) => Ok(Self(body)),
            Err(rejection) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(Error::new(
                Code::TooLarge,
                format!("A request body holds at most {MAX_BODY_BYTES} bytes."),
            )),
            Err(rejection) => Err(invalid(&rejection.body_text())),
        }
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
        query.map(|query| Self(query.0)).map_err(|rejection| invalid(&rejection.body_text()))
    }
}

/// The name of a database, an agent or a key.
pub fn checked_name<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    if fits && name.trim() == name && Shown::line(name).as_str() == name {
        return Ok(name);
    }
    Err(invalid(&format!(
        "The {what}'s name needs 1 to {MAX_NAME_CHARS} visible characters, with no space at either end."
    )))
}

/// The text may quote the caller's input.
fn invalid(text: &str) -> Error {
    let start: String = text.chars().take(300).collect();
    Error::new(Code::InvalidInput, Shown::line(&start).fit(250))
}
