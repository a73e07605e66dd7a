//! The server's part in `recant mcp serve`: SQL in a session, and what the agent has changed there.

mod changes;
mod query;

use std::net::SocketAddr;

use axum::Json;
use axum::extract::State;
use recant_shared::api::{AgentChanges, NewQuery, QueryAnswer};
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Error, Result};
use crate::http::Body;
use crate::passes::Pass;
use crate::sessions::Sessions;
use crate::tools::{Credential, Tools};

#[derive(Clone)]
pub struct OwnTools {
    pub sessions: Sessions,
    pub tools: Tools,
    /// Where the gateway listens.
    pub gateway: SocketAddr,
}

pub fn router(own: OwnTools) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(run_query)).routes(routes!(agent_changes)).with_state(own)
}

/// Runs SQL through the gateway, on a connection of its own. It takes only a session's key.
#[utoipa::path(post, path = "/v1/session-queries", request_body = NewQuery, responses((status = OK, body = QueryAnswer)))]
async fn run_query(
    State(own): State<OwnTools>,
    credential: Credential,
    Body(query): Body<NewQuery>,
) -> Result<Json<QueryAnswer>> {
    let pass = pass_of(&credential)?.clone();
    let actor = own.tools.actor(credential, None).await?;
    own.query(&actor, &pass, &query.sql).await.map(Json)
}

/// What the agent has committed in a session so far. It takes only that session's key.
#[utoipa::path(get, path = "/v1/session-changes", responses((status = OK, body = AgentChanges)))]
async fn agent_changes(State(own): State<OwnTools>, credential: Credential) -> Result<Json<AgentChanges>> {
    changes::of(&own.sessions, pass_of(&credential)?).await.map(Json)
}

fn pass_of(credential: &Credential) -> Result<&Pass> {
    match credential {
        Credential::Session(pass) => Ok(pass),
        Credential::Caller(_) => Err(Error::new(Code::Forbidden, "This route takes only a session's key.")),
    }
}
