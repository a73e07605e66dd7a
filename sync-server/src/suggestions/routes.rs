//! Suggestions over HTTP. They are read from the log, so no route lists them.

use axum::Json;
use axum::extract::State;
use recant_shared::api::{Moved, Promotion, Receipt, Refreshed, SuggestionDecisions, Trial};
use recant_shared::id::SuggestionId;
use recant_shared::problem::Code;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Suggestions;
use super::promote::Proving;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Path, can, to_completion};

pub fn router(suggestions: Suggestions) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(refresh_suggestions))
        .routes(routes!(decide_suggestions))
        .routes(routes!(suggestion_trial))
        .routes(routes!(promote_suggestion))
        .routes(routes!(roll_suggestion_back))
        .with_state(suggestions)
}

/// Looks for suggestions now. What it finds goes to the log.
#[utoipa::path(post, path = "/v1/suggestions/refresh", responses((status = OK, body = Refreshed)))]
async fn refresh_suggestions(
    State(suggestions): State<Suggestions>,
    caller: Allowed<can::Review>,
) -> Result<Json<Refreshed>> {
    to_completion(async move { suggestions.refresh(caller.org).await }).await.map(Json)
}

/// Accepts, rejects and snoozes. Accepting a change takes an admin. A decision may be sent twice.
#[utoipa::path(
    post, path = "/v1/suggestions/decisions", request_body = SuggestionDecisions,
    responses((status = OK, body = Vec<Receipt>)),
)]
async fn decide_suggestions(
    State(suggestions): State<Suggestions>,
    caller: Allowed<can::Review>,
    Body(SuggestionDecisions { decisions }): Body<SuggestionDecisions>,
) -> Result<Json<Vec<Receipt>>> {
    if decisions.len() > SuggestionDecisions::MOST {
        let message = format!("A request holds at most {} decisions.", SuggestionDecisions::MOST);
        return Err(Error::new(Code::TooLarge, message));
    }
    to_completion(async move { suggestions.decide(&caller, decisions).await }).await.map(Json)
}

/// What promoting an accepted suggestion would change, and how it has done since it was accepted.
#[utoipa::path(
    get, path = "/v1/suggestions/{id}/trial", params(("id" = SuggestionId, Path)), responses((status = OK, body = Trial)),
)]
async fn suggestion_trial(
    State(suggestions): State<Suggestions>,
    caller: Allowed<can::View>,
    Path(id): Path<SuggestionId>,
) -> Result<Json<Trial>> {
    let (ledger, org) = (suggestions.ledger.clone(), caller.org);
    let trial = to_completion(async move { suggestions.trial(org, id, Proving::Wanted).await }).await?;
    if trial.replay.quotes_sql() {
        ledger.note_reader(&caller).await?;
    }
    Ok(Json(trial))
}

/// Puts it in force, with the others in its shadow, unless that frees what a person denied or undid.
#[utoipa::path(
    post, path = "/v1/suggestions/{id}/promote", params(("id" = SuggestionId, Path)), request_body = Promotion,
    responses((status = OK, body = Moved)),
)]
async fn promote_suggestion(
    State(suggestions): State<Suggestions>,
    caller: Allowed<can::ChangeRules>,
    Path(id): Path<SuggestionId>,
    Body(seen): Body<Promotion>,
) -> Result<Json<Moved>> {
    to_completion(async move { suggestions.promote(&caller, id, seen).await }).await.map(Json)
}

/// Puts back what was in force before it was promoted, if nothing has changed since.
#[utoipa::path(
    post, path = "/v1/suggestions/{id}/rollback", params(("id" = SuggestionId, Path)), responses((status = OK, body = Moved)),
)]
async fn roll_suggestion_back(
    State(suggestions): State<Suggestions>,
    caller: Allowed<can::ChangeRules>,
    Path(id): Path<SuggestionId>,
) -> Result<Json<Moved>> {
    to_completion(async move { suggestions.roll_back(&caller, id).await }).await.map(Json)
}
