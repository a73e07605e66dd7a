//! Approvals over HTTP.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use recant_shared::api::{ApprovalDetail, NewVote};
use recant_shared::gate::{Approval, Vote};
use recant_shared::id::ApprovalId;
use recant_shared::problem::Code;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{Approvals, stored};
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Caller, Path, Query, can, to_completion};

const MOST_REASON_CHARS: usize = 500;

pub fn router(approvals: Approvals) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_approvals))
        .routes(routes!(read_approval))
        .routes(routes!(approve))
        .routes(routes!(deny))
        .with_state(approvals)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    /// Lists, newest first and in any state, those whose id starts with this. It may be empty.
    prefix: Option<String>,
}

/// The approvals that are waiting, oldest first. A list holds at most 500.
#[utoipa::path(get, path = "/v1/approvals", params(ListQuery), responses((status = OK, body = Vec<Approval>)))]
async fn list_approvals(
    State(approvals): State<Approvals>,
    caller: Allowed<can::View>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Approval>>> {
    let store = &approvals.ledger.store;
    match query.prefix {
        Some(prefix) => {
            stored::newest(&store.client().await?, &store.key, caller.org, &prefix).await.map(Json)
        }
        None => approvals.waiting(caller.org).await.map(Json),
    }
}

/// One approval, with its statements and sample rows.
#[utoipa::path(get, path = "/v1/approvals/{id}", params(("id" = ApprovalId, Path)), responses((status = OK, body = ApprovalDetail)))]
async fn read_approval(
    State(approvals): State<Approvals>,
    caller: Allowed<can::View>,
    Path(id): Path<ApprovalId>,
) -> Result<Json<ApprovalDetail>> {
    let store = &approvals.ledger.store;
    let (approval, held) = stored::with_contents(&store.client().await?, &store.key, caller.org, id).await?;
    approvals.ledger.note_reader(&caller).await?;
    Ok(Json(ApprovalDetail { approval, held }))
}

/// Votes for it, as the person behind the caller.
#[utoipa::path(
    post, path = "/v1/approvals/{id}/approve", params(("id" = ApprovalId, Path)), request_body = NewVote,
    responses((status = OK, body = Approval))
)]
async fn approve(
    State(approvals): State<Approvals>,
    caller: Allowed<can::Approve>,
    Path(id): Path<ApprovalId>,
    Body(vote): Body<NewVote>,
) -> Result<Json<Approval>> {
    cast(approvals, &caller, id, true, checked_reason(vote.reason)?).await
}

/// Denies it, however many have approved so far.
#[utoipa::path(
    post, path = "/v1/approvals/{id}/deny", params(("id" = ApprovalId, Path)), request_body = NewVote,
    responses((status = OK, body = Approval))
)]
async fn deny(
    State(approvals): State<Approvals>,
    caller: Allowed<can::Review>,
    Path(id): Path<ApprovalId>,
    Body(vote): Body<NewVote>,
) -> Result<Json<Approval>> {
    let Some(reason) = checked_reason(vote.reason)? else {
        stored::one(&approvals.ledger.store.client().await?, caller.org, id).await?;
        return Err(Error::new(Code::InvalidInput, "A denial needs a reason, which the agent is told."));
    };
    cast(approvals, &caller, id, false, Some(reason)).await
}

async fn cast(
    approvals: Approvals,
    caller: &Caller,
    id: ApprovalId,
    approves: bool,
    reason: Option<String>,
) -> Result<Json<Approval>> {
    let vote =
        Vote { person: caller.person, by: caller.name.clone(), approves, reason, at: Timestamp::now() };
    let org = caller.org;
    to_completion(async move { approvals.vote(org, id, vote).await }).await.map(Json)
}

/// A blank one is none.
pub fn checked_reason(reason: Option<String>) -> Result<Option<String>> {
    let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    if reason.is_some_and(|reason| reason.chars().count() > MOST_REASON_CHARS) {
        return Err(Error::new(
            Code::InvalidInput,
            format!("A reason holds at most {MOST_REASON_CHARS} characters."),
        ));
    }
    Ok(reason.map(str::to_owned))
}
