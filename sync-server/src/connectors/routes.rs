//! Connectors over HTTP.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{Called, Connector, ConnectorChecked, ConnectorText, NewCall};
use recant_shared::text::plain_lines;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Connectors;
use crate::error::Result;
use crate::http::{Allowed, Body, Path, can};
use crate::tools::Credential;

pub fn router(connectors: Connectors) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_connectors, add_connector))
        .routes(routes!(connector_text, remove_connector))
        .routes(routes!(check_connector))
        .routes(routes!(offered_connectors, call_connector))
        .with_state(connectors)
}

/// The connectors and their operations.
#[utoipa::path(get, path = "/v1/connectors", responses((status = OK, body = Vec<Connector>)))]
async fn list_connectors(
    State(connectors): State<Connectors>,
    caller: Allowed<can::View>,
) -> Result<Json<Vec<Connector>>> {
    connectors.list(caller.org).await.map(Json)
}

/// Adds a connector, in place of any other of its name.
#[utoipa::path(post, path = "/v1/connectors", request_body = ConnectorText, responses((status = OK, body = ConnectorChecked)))]
async fn add_connector(
    State(connectors): State<Connectors>,
    caller: Allowed<can::Configure>,
    Body(file): Body<ConnectorText>,
) -> Result<Json<ConnectorChecked>> {
    connectors.add(caller.org, &file.text, &caller.name).await.map(Json)
}

/// The file that declares a connector.
#[utoipa::path(
    get, path = "/v1/connectors/{name}", params(("name" = String, Path)),
    responses((status = OK, body = ConnectorText)),
)]
async fn connector_text(
    State(connectors): State<Connectors>,
    caller: Allowed<can::View>,
    Path(name): Path<String>,
) -> Result<Json<ConnectorText>> {
    Ok(Json(ConnectorText { text: connectors.text(caller.org, &name).await? }))
}

/// Removes a connector. Its secret stays in the vault.
#[utoipa::path(delete, path = "/v1/connectors/{name}", params(("name" = String, Path)), responses((status = OK)))]
async fn remove_connector(
    State(connectors): State<Connectors>,
    caller: Allowed<can::Configure>,
    Path(name): Path<String>,
) -> Result<()> {
    connectors.remove(caller.org, &name, &caller.name).await
}

/// Finds what is wrong in a connector's file, and adds nothing.
#[utoipa::path(
    post, path = "/v1/connector-checks", request_body = ConnectorText, responses((status = OK, body = ConnectorChecked)),
)]
async fn check_connector(
    State(connectors): State<Connectors>,
    caller: Allowed<can::Administer>,
    Body(file): Body<ConnectorText>,
) -> Result<Json<ConnectorChecked>> {
    connectors.check(caller.org, &plain_lines(&file.text)).await.map(Json)
}

/// What can be called, for an agent's key or a session's too.
#[utoipa::path(get, path = "/v1/connector-calls", responses((status = OK, body = Vec<Connector>)))]
async fn offered_connectors(
    State(connectors): State<Connectors>,
    credential: Credential,
) -> Result<Json<Vec<Connector>>> {
    let actor = connectors.tools.actor(credential, None).await?;
    connectors.list(actor.org).await.map(Json)
}

/// Calls an operation, as far as the rules, approvals, budgets and stops allow. The answer says how it went.
#[utoipa::path(post, path = "/v1/connector-calls", request_body = NewCall, responses((status = OK, body = Called)))]
async fn call_connector(
    State(connectors): State<Connectors>,
    credential: Credential,
    Body(new): Body<NewCall>,
) -> Result<Json<Called>> {
    let actor = connectors.tools.actor(credential, new.agent.as_deref()).await?;
    connectors.call(&actor, &new.connector, &new.operation, new.arguments).await.map(Json)
}
