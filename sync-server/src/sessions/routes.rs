//! Sessions and decisions over HTTP.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{Decisions, NewSession, OpenedSession, Receipt, RetainedWal, SessionProgress};
use recant_shared::id::SessionId;
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::progress::no_such_session;
use super::{Sessions, decisions, holders};
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Path, can, checked_name, to_completion};
use crate::passes::PassStage;

/// Where agents are told to find the gateway.
#[derive(Clone)]
pub struct GatewayAddress {
    pub host: String,
    pub port: u16,
}

pub fn router(sessions: Sessions, gateway: GatewayAddress) -> OpenApiRouter {
    let opening = OpenApiRouter::new().routes(routes!(open_session)).with_state((sessions.clone(), gateway));
    OpenApiRouter::new()
        .routes(routes!(unsealed_sessions))
        .routes(routes!(session_progress))
        .routes(routes!(stop_session))
        .routes(routes!(cut_session))
        .routes(routes!(retained_wal))
        .routes(routes!(push_decisions))
        .with_state(sessions)
        .merge(opening)
}

/// Starts capture and gives an agent's login to the gateway.
#[utoipa::path(post, path = "/v1/sessions", request_body = NewSession, responses((status = OK, body = OpenedSession)))]
async fn open_session(
    State((sessions, gateway)): State<(Sessions, GatewayAddress)>,
    caller: Allowed<can::Watch>,
    Body(new): Body<NewSession>,
) -> Result<Json<OpenedSession>> {
    let database = Database::load(&sessions.ledger.store, caller.org, new.database).await?;
    let new = holders::within_reach(&caller, new)?;
    checked_name("agent", &new.agent)?;
    let (sender, answer) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let opened = sessions.open_for_agent(&caller, &new).await;
        // The caller gave up meanwhile, so nobody will ever stop this session.
        if let Err(Ok((pass, _))) = sender.send(opened) {
            let _left_to_expire = sessions.close(&pass).await;
        }
    });
    let (pass, session) = answer.await.map_err(Error::internal)??;
    Ok(Json(OpenedSession {
        session,
        pass: pass.id,
        host: gateway.host,
        port: gateway.port,
        database: database.logins.agent.database,
        user: recant_gateway::user_name(pass.id),
        tool_key: crate::tools::session_key(&pass),
        read_only: pass.read_only,
        password: pass.secrets.password,
    }))
}

/// The sessions that are open or sealing. An agent's key sees only its own.
#[utoipa::path(get, path = "/v1/sessions", responses((status = OK, body = Vec<SessionProgress>)))]
async fn unsealed_sessions(
    State(sessions): State<Sessions>,
    caller: Allowed<can::Identify>,
) -> Result<Json<Vec<SessionProgress>>> {
    sessions.unsealed_for(&caller).await.map(Json)
}

/// Whether a session is sealed, and if not, what it is waiting for.
#[utoipa::path(get, path = "/v1/sessions/{id}", params(("id" = SessionId, Path)), responses((status = OK, body = SessionProgress)))]
async fn session_progress(
    State(sessions): State<Sessions>,
    caller: Allowed<can::Identify>,
    Path(id): Path<SessionId>,
) -> Result<Json<SessionProgress>> {
    sessions.pass_for(&caller, id).await?;
    sessions.progress(caller.org, id).await.map(Json)
}

/// Ends the agent's connections and starts sealing. Safe to repeat.
#[utoipa::path(post, path = "/v1/sessions/{id}/stop", params(("id" = SessionId, Path)), responses((status = OK, body = SessionProgress)))]
async fn stop_session(
    State(sessions): State<Sessions>,
    caller: Allowed<can::Watch>,
    Path(id): Path<SessionId>,
) -> Result<Json<SessionProgress>> {
    to_completion(async move {
        let pass = sessions.pass_for(&caller, id).await?;
        // An undo closes its own session, once its transaction is over.
        if pass.has_agent() {
            sessions.close(&pass).await?;
        } else if pass.standing && pass.stage == PassStage::Live {
            sessions
                .pause_standing(&Database::load(&sessions.ledger.store, pass.org, pass.database).await?)
                .await?;
        }
        let pass = sessions.pass_for(&caller, id).await?;
        sessions.progress_of(&pass).await?.pop().map(Json).ok_or_else(no_such_session)
    })
    .await
}

/// Seals the work so far. The agent's connections go on in a new session.
#[utoipa::path(post, path = "/v1/sessions/{id}/cut", params(("id" = SessionId, Path)), responses((status = OK, body = SessionProgress)))]
async fn cut_session(
    State(sessions): State<Sessions>,
    caller: Allowed<can::Watch>,
    Path(id): Path<SessionId>,
) -> Result<Json<SessionProgress>> {
    to_completion(async move {
        let cut = sessions.cut(&sessions.pass_for(&caller, id).await?).await?;
        sessions.progress(caller.org, cut).await.map(Json)
    })
    .await
}

/// The write-ahead log that each of Recant's replication slots holds, asked of the databases now.
#[utoipa::path(get, path = "/v1/wal", responses((status = OK, body = Vec<RetainedWal>)))]
async fn retained_wal(
    State(sessions): State<Sessions>,
    caller: Allowed<can::View>,
) -> Result<Json<Vec<RetainedWal>>> {
    sessions.retained_wal(caller.org).await.map(Json)
}

const MAX_DECISIONS: usize = 1000;

/// Logs reviewers' decisions. Sending one again is harmless.
#[utoipa::path(post, path = "/v1/decisions", request_body = Decisions, responses((status = OK, body = Vec<Receipt>)))]
async fn push_decisions(
    State(sessions): State<Sessions>,
    caller: Allowed<can::Review>,
    Body(body): Body<Decisions>,
) -> Result<Json<Vec<Receipt>>> {
    if body.decisions.len() > MAX_DECISIONS {
        return Err(Error::new(Code::TooLarge, format!("Send at most {MAX_DECISIONS} decisions at a time.")));
    }
    decisions::take(&sessions.ledger, &caller, body.decisions).await.map(Json)
}
