//! Managing remote MCP servers.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{NewRemoteLogin, RemoteInfo, RemoteLoginAnswer, RemoteLoginBegun, RemoteServer};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Remotes;
use crate::error::Result;
use crate::http::{Allowed, Body, Path, can, to_completion};

pub fn router(remotes: Remotes) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_remotes, add_remote))
        .routes(routes!(remove_remote))
        .routes(routes!(begin_remote_login))
        .routes(routes!(finish_remote_login))
        .with_state(remotes)
}

/// The remote MCP servers.
#[utoipa::path(get, path = "/v1/mcp/remotes", responses((status = OK, body = Vec<RemoteInfo>)))]
async fn list_remotes(
    State(remotes): State<Remotes>,
    caller: Allowed<can::View>,
) -> Result<Json<Vec<RemoteInfo>>> {
    remotes.list(caller.org).await.map(Json)
}

/// Adds a remote MCP server, in place of any other of its name.
#[utoipa::path(post, path = "/v1/mcp/remotes", request_body = RemoteServer, responses((status = OK, body = RemoteInfo)))]
async fn add_remote(
    State(remotes): State<Remotes>,
    caller: Allowed<can::Configure>,
    Body(server): Body<RemoteServer>,
) -> Result<Json<RemoteInfo>> {
    remotes.add(caller.org, server, &caller.name).await.map(Json)
}

/// Removes a remote MCP server and its OAuth tokens. Its pins stay.
#[utoipa::path(delete, path = "/v1/mcp/remotes/{name}", params(("name" = String, Path)), responses((status = OK)))]
async fn remove_remote(
    State(remotes): State<Remotes>,
    caller: Allowed<can::Configure>,
    Path(name): Path<String>,
) -> Result<()> {
    to_completion(async move { remotes.remove(caller.org, &name, &caller.name).await }).await
}

/// Gives the page at which a person signs in to a remote MCP server.
#[utoipa::path(
    post, path = "/v1/mcp/remotes/{name}/logins", params(("name" = String, Path)),
    request_body = NewRemoteLogin, responses((status = OK, body = RemoteLoginBegun)),
)]
async fn begin_remote_login(
    State(remotes): State<Remotes>,
    caller: Allowed<can::Configure>,
    Path(name): Path<String>,
    Body(new): Body<NewRemoteLogin>,
) -> Result<Json<RemoteLoginBegun>> {
    remotes.begin_login(&caller, &name, new).await.map(Json)
}

/// Ends that sign-in, and puts its tokens in the vault. Only the person who began it can.
#[utoipa::path(
    post, path = "/v1/mcp/remotes/{name}/grants", params(("name" = String, Path)),
    request_body = RemoteLoginAnswer, responses((status = OK, body = RemoteInfo)),
)]
async fn finish_remote_login(
    State(remotes): State<Remotes>,
    caller: Allowed<can::Administer>,
    Path(name): Path<String>,
    Body(answer): Body<RemoteLoginAnswer>,
) -> Result<Json<RemoteInfo>> {
    to_completion(async move { remotes.finish_login(&caller, &name, &answer.query).await.map(Json) }).await
}
