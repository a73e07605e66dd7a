//! The vault over HTTP. Values go in, and never come out.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{NewSecret, SecretInfo, VaultKey, VaultListing};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Vault;
use crate::error::Result;
use crate::http::{Allowed, Body, Path, can};

pub fn router(vault: Vault) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_secrets))
        .routes(routes!(set_secret))
        .routes(routes!(remove_secret))
        .routes(routes!(rotate_vault_key))
        .with_state(vault)
}

/// The secrets' names, and where each may be sent.
#[utoipa::path(get, path = "/v1/vault", responses((status = OK, body = VaultListing)))]
async fn list_secrets(
    State(vault): State<Vault>,
    caller: Allowed<can::Administer>,
) -> Result<Json<VaultListing>> {
    Ok(Json(vault.open(caller.org).await?.listing()))
}

/// Keeps a secret, in place of any other of that name.
#[utoipa::path(post, path = "/v1/vault/secrets", request_body = NewSecret, responses((status = OK, body = SecretInfo)))]
async fn set_secret(
    State(vault): State<Vault>,
    caller: Allowed<can::Configure>,
    Body(new): Body<NewSecret>,
) -> Result<Json<SecretInfo>> {
    vault.set(caller.org, new, &caller.name).await.map(Json)
}

/// Forgets a secret, which is then no longer hidden from agents either.
#[utoipa::path(
    delete, path = "/v1/vault/secrets/{name}", params(("name" = String, Path)),
    responses((status = OK, body = SecretInfo)),
)]
async fn remove_secret(
    State(vault): State<Vault>,
    caller: Allowed<can::Configure>,
    Path(name): Path<String>,
) -> Result<Json<SecretInfo>> {
    vault.remove(caller.org, &name, &caller.name).await.map(Json)
}

/// Encrypts every secret to a new key, and drops the old one.
#[utoipa::path(post, path = "/v1/vault/rotate", responses((status = OK, body = VaultKey)))]
async fn rotate_vault_key(
    State(vault): State<Vault>,
    caller: Allowed<can::Configure>,
) -> Result<Json<VaultKey>> {
    vault.rotate(caller.org, &caller.name).await.map(Json)
}
