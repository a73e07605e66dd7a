//! What every route shares: authentication, limits, the error envelope and the description.

mod auth;
mod envelope;
mod extract;

pub use auth::{Allowed, Caller, can, secret_hash};
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Extension, Json, Router};
pub use extract::{Body, Path, Query, checked_name};
use recant_shared::api::{ErrorEnvelope, Health, MAX_BODY_BYTES};
use recant_shared::problem::Code;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::store::Store;

#[derive(OpenApi)]
#[openapi(info(title = "Recant"), security(("key" = [])), components(schemas(ErrorEnvelope)))]
struct Description;

pub fn router(store: Store, features: impl IntoIterator<Item = OpenApiRouter>) -> Result<Router> {
    let base = OpenApiRouter::with_openapi(Description::openapi()).routes(routes!(health));
    let (router, description) = features.into_iter().fold(base, OpenApiRouter::merge).split_for_parts();
    let description = finished(description).to_json()?;
    Ok(router
        .route(
            "/openapi.json",
            get(async move || ([(CONTENT_TYPE, "application/json")], description.clone())),
        )
        .fallback(async || Error::new(Code::NotFound, "There is no such route. /openapi.json lists them."))
        .method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "This route does not take that method.")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(Extension(store)))
}

/// Adds what is true of every route.
fn finished(mut description: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("key", bearer);
    let envelope = Content::new(Some(Ref::from_schema_name("ErrorEnvelope")));
    let failure =
        ResponseBuilder::new().description("Any failure").content("application/json", envelope).build();
    for item in description.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
    description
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
