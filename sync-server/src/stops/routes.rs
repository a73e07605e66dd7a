//! Stop over HTTP, and the long poll that tells reviewers of stops and approvals.

use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use jiff::Timestamp;
use recant_shared::api::{LIVE_WAIT_SECONDS, Live, NewStop, Resume};
use recant_shared::id::Digest;
use serde::Deserialize;
use tokio::time::Instant;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Stop, Stopped, Stops};
use crate::approvals::routes::checked_reason;
use crate::approvals::time_left;
use crate::error::Result;
use crate::http::{Allowed, Body, Query, can, checked_name, to_completion};

pub fn router(stops: Stops) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(stop)).routes(routes!(resume)).routes(routes!(live)).with_state(stops)
}

/// Cancels what one agent or all are running, refuses what they send next, and denies their approvals.
#[utoipa::path(post, path = "/v1/stop", request_body = NewStop, responses((status = OK, body = Stopped)))]
async fn stop(
    State(stops): State<Stops>,
    caller: Allowed<can::Stop>,
    Body(new): Body<NewStop>,
) -> Result<Json<Stopped>> {
    new.agent.as_deref().map(|agent| checked_name("agent", agent)).transpose()?;
    let reason = checked_reason(new.reason)?;
    let stop = Stop {
        agent: new.agent,
        person: caller.person,
        by: caller.name.clone(),
        reason,
        at: Timestamp::now(),
    };
    to_completion(async move { stops.stop(caller.org, stop).await }).await.map(Json)
}

/// Lifts one agent's stop, or every stop, and answers with those that it lifted.
#[utoipa::path(post, path = "/v1/resume", request_body = Resume, responses((status = OK, body = Stopped)))]
async fn resume(
    State(stops): State<Stops>,
    caller: Allowed<can::Resume>,
    Body(Resume { agent }): Body<Resume>,
) -> Result<Json<Stopped>> {
    agent.as_deref().map(|agent| checked_name("agent", agent)).transpose()?;
    to_completion(async move { stops.resume(caller.org, agent.as_deref(), &caller.name).await })
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LiveQuery {
    /// The `version` of the last answer. This one then waits, for at most 20 seconds, until it differs.
    seen: Option<Digest>,
}

/// The approvals that are waiting, and the agents that are stopped.
#[utoipa::path(get, path = "/v1/live", params(LiveQuery), responses((status = OK, body = Live)))]
async fn live(
    State(stops): State<Stops>,
    caller: Allowed<can::View>,
    Query(query): Query<LiveQuery>,
    mut request: Parts,
) -> Result<Json<Live>> {
    let deadline = Instant::now() + Duration::from_secs(LIVE_WAIT_SECONDS);
    let (mut stop_changes, mut approval_changes) =
        (stops.watch(caller.org).await?, stops.approvals.changes(caller.org));
    loop {
        let stopped = Stopped::clone(&stop_changes.borrow_and_update());
        let waiting = stops.approvals.waiting(caller.org).await?;
        let version = Digest::of(&serde_json::to_vec(&(&waiting, &stopped))?);
        if query.seen != Some(version) || Instant::now() >= deadline {
            return Ok(Json(Live { waiting, stopped, version }));
        }
        let wake =
            waiting.iter().map(|approval| Instant::now() + time_left(approval)).fold(deadline, Instant::min);
        tokio::select! {
            _ = stop_changes.changed() => {}
            _ = approval_changes.changed() => {}
            () = tokio::time::sleep_until(wake) => {}
        }
        // A key that was revoked meanwhile hears nothing new.
        Allowed::<can::View>::from_request_parts(&mut request, &()).await?;
    }
}
