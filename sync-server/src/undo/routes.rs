//! Undo over HTTP.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use recant_shared::api::{NewUndo, UndoOptions, UndoReport};
use recant_shared::id::{SessionId, UndoId};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Undos;
use crate::error::Result;
use crate::http::{Allowed, Body, Path, can, download, to_completion};

pub fn router(undos: Undos) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(preview_undo))
        .routes(routes!(undo_script))
        .routes(routes!(apply_undo))
        .routes(routes!(undo_outcome))
        .with_state(undos)
}

/// What an undo would write, and its conflicts. Changes nothing.
#[utoipa::path(
    post, path = "/v1/sessions/{id}/undo-preview", params(("id" = SessionId, Path)),
    request_body = UndoOptions, responses((status = OK, body = UndoReport))
)]
async fn preview_undo(
    State(undos): State<Undos>,
    caller: Allowed<can::Review>,
    Path(id): Path<SessionId>,
    Body(options): Body<UndoOptions>,
) -> Result<Json<UndoReport>> {
    let report = undos.preview(caller.org, id, options).await?;
    if !report.conflicts.is_empty() {
        undos.sessions.ledger.note_reader(&caller).await?;
    }
    Ok(Json(report))
}

/// The undo as a script for psql. Changes nothing.
#[utoipa::path(
    post, path = "/v1/sessions/{id}/undo-script", params(("id" = SessionId, Path)),
    request_body = UndoOptions, responses((status = OK, body = String, content_type = "application/sql"))
)]
async fn undo_script(
    State(undos): State<Undos>,
    caller: Allowed<can::Review>,
    Path(id): Path<SessionId>,
    Body(options): Body<UndoOptions>,
) -> Result<impl IntoResponse> {
    let file = undos.script(caller.org, id, options).await?;
    undos.sessions.ledger.note_reader(&caller).await?;
    download(file, "application/sql")
}

/// Applies an undo wholly, or refuses it. Sending the same id again gives the first outcome.
#[utoipa::path(
    post, path = "/v1/sessions/{id}/undos", params(("id" = SessionId, Path)),
    request_body = NewUndo, responses((status = OK, body = UndoReport))
)]
async fn apply_undo(
    State(undos): State<Undos>,
    caller: Allowed<can::Undo>,
    Path(id): Path<SessionId>,
    Body(request): Body<NewUndo>,
) -> Result<Json<UndoReport>> {
    to_completion(async move { undos.apply(&caller, id, &request).await.map(Json) }).await
}

/// What became of an undo.
#[utoipa::path(get, path = "/v1/undos/{id}", params(("id" = UndoId, Path)), responses((status = OK, body = UndoReport)))]
async fn undo_outcome(
    State(undos): State<Undos>,
    caller: Allowed<can::View>,
    Path(id): Path<UndoId>,
) -> Result<Json<UndoReport>> {
    let report = undos.outcome(caller.org, id).await?;
    if !report.conflicts.is_empty() {
        undos.sessions.ledger.note_reader(&caller).await?;
    }
    Ok(Json(report))
}
