//! What every route shares: authentication, limits, the error envelope and the description.

mod accept;
mod auth;
mod challenges;
mod confirmation;
mod description;
mod envelope;
mod extract;
mod guard;
mod limits;
mod rates;
mod seats;
mod strict;
mod unreadable;

pub use accept::serve;
pub use auth::{Allowed, Caller, bearer, can, secret_hash, unauthenticated};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
pub use challenges::{Challenges, Signer};
pub use confirmation::confirmation_needed;
use description::Description;
pub use extract::{Body, Path, Query, checked_name};
use guard::Guard;
pub use guard::well_formed;
use recant_shared::api::Health;
use recant_shared::problem::Code;
pub use seats::offer_seat;
pub use strict::{quoted, read as read_body};
use tokio_util::io::ReaderStream;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::store::Store;

pub fn router(store: Store, features: impl IntoIterator<Item = OpenApiRouter>) -> Result<Router> {
    let base = OpenApiRouter::with_openapi(Description::openapi()).routes(routes!(health));
    let (router, mut description) = features.into_iter().fold(base, OpenApiRouter::merge).split_for_parts();
    let guard = Guard::new(description::finish(&mut description));
    let description = description.to_json()?;
    Ok(router
        .route(
            "/openapi.json",
            get(async move || ([(CONTENT_TYPE, "application/json")], description.clone())),
        )
        .fallback(async || Error::new(Code::NotFound, "There is no such route. /openapi.json lists them."))
        .method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "This route does not take that method.")
        })
        .layer(middleware::from_fn_with_state(guard, guard::guard))
        .layer(Extension(Challenges::new()))
        .layer(Extension(store)))
}

/// Whether the server and its store are up.
#[utoipa::path(get, path = "/v1/health", security(()), responses((status = OK, body = Health)))]
async fn health(Extension(store): Extension<Store>) -> Result<Json<Health>> {
    store.client().await?.batch_execute("SELECT").await?;
    Ok(Json(Health { version: env!("CARGO_PKG_VERSION").to_owned() }))
}

/// A handler is dropped when its caller hangs up. Work with several steps must not be.
pub async fn to_completion<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await?
}

/// Sends a file, which must be at its start, without holding it in memory.
pub fn download(file: std::fs::File, content_type: &str) -> Result<Response> {
    let headers =
        [(CONTENT_TYPE, content_type.to_owned()), (CONTENT_LENGTH, file.metadata()?.len().to_string())];
    let stream = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 << 10);
    Ok((headers, axum::body::Body::from_stream(stream)).into_response())
}
