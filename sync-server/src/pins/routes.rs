//! Pins over HTTP.

use axum::Json;
use axum::extract::State;
use recant_shared::api::PinReviews;
use recant_shared::team::Permission;
use recant_shared::tool::{Pin, Review};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Pins;
use crate::error::Result;
use crate::http::{Allowed, Body, can, to_completion};

pub fn router(pins: Pins) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(list_pins)).routes(routes!(review_pins)).with_state(pins)
}

/// Every tool that a server has offered, and whatever else of theirs was flagged.
#[utoipa::path(get, path = "/v1/pins", responses((status = OK, body = Vec<Pin>)))]
async fn list_pins(State(pins): State<Pins>, caller: Allowed<can::View>) -> Result<Json<Vec<Pin>>> {
    let board = pins.watch(caller.org).await?.borrow().clone();
    let mut listed: Vec<Pin> = board.values().map(|pin| Pin::clone(pin)).collect();
    listed.sort_by(|a, b| (&a.server, a.kind, &a.name).cmp(&(&b.server, b.kind, &b.name)));
    Ok(Json(listed))
}

/// Accepts definitions, overrules their flags, declares whether they write, or forgets them.
#[utoipa::path(post, path = "/v1/pins/reviews", request_body = PinReviews, responses((status = OK, body = Vec<Pin>)))]
async fn review_pins(
    State(pins): State<Pins>,
    caller: Allowed<can::Approve>,
    Body(PinReviews { reviews }): Body<PinReviews>,
) -> Result<Json<Vec<Pin>>> {
    // Either reaches further than one approval does, as a change of the rules would.
    if reviews.iter().any(|wanted| matches!(wanted.review, Review::ReadOnly | Review::Forget)) {
        caller.standing.check(Permission::ChangeRules)?;
    }
    to_completion(async move { pins.review(caller.org, &reviews, &caller.name).await }).await.map(Json)
}
