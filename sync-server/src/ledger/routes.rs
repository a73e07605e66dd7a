//! The log over HTTP.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use recant_shared::api::{LogSize, Loss};
use recant_shared::id::Digest;
use recant_shared::ledger::{Event, Page};
use recant_shared::problem::Code;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Ledger;
use crate::error::{Error, Result};
use crate::http::{Allowed, Body, Path, Query, can};

/// Less than a client waits for an answer.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub fn router(ledger: Ledger) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(read_log))
        .routes(routes!(await_log))
        .routes(routes!(read_chunk))
        .routes(routes!(note_loss))
        .with_state(ledger.clone())
        .merge(super::signing::router(ledger))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct LogQuery {
    /// The position of the first entry wanted.
    #[serde(default)]
    from: u64,
}

/// A page of the log, and the checkpoint that covers it.
#[utoipa::path(get, path = "/v1/log", params(LogQuery), responses((status = OK, body = Page)))]
async fn read_log(
    State(ledger): State<Ledger>,
    caller: Allowed<can::View>,
    Query(query): Query<LogQuery>,
) -> Result<Json<Page>> {
    ledger.page(caller.org, query.from).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct SizeQuery {
    /// While the log has this many entries, the answer waits, for up to 20 seconds.
    seen: Option<u64>,
}

/// How many entries the log has. It is not signed, and only says when to pull.
#[utoipa::path(get, path = "/v1/log/size", params(SizeQuery), responses((status = OK, body = LogSize)))]
async fn await_log(
    State(ledger): State<Ledger>,
    caller: Allowed<can::View>,
    Query(SizeQuery { seen }): Query<SizeQuery>,
) -> Result<Json<LogSize>> {
    let size = tokio::time::timeout(LONGEST_WAIT, ledger.size_after(caller.org, seen)).await;
    Ok(Json(LogSize { size: size.unwrap_or(Ok(seen.unwrap_or(0)))? }))
}

/// The packed chunk that the log names by this digest.
#[utoipa::path(
    get, path = "/v1/chunks/{digest}", params(("digest" = Digest, Path)),
    responses((status = OK, body = Vec<u8>, content_type = "application/octet-stream"))
)]
async fn read_chunk(
    State(ledger): State<Ledger>,
    caller: Allowed<can::View>,
    Path(digest): Path<Digest>,
) -> Result<Vec<u8>> {
    let chunk = ledger.chunk(&ledger.store.client().await?, caller.org, digest).await?;
    ledger.note_reader(&caller).await.map(|()| chunk)
}

/// Logs that the caller had verified records which a restore has lost, and carries on without them.
#[utoipa::path(post, path = "/v1/log/losses", request_body = Loss, responses((status = OK)))]
async fn note_loss(
    State(ledger): State<Ledger>,
    caller: Allowed<can::View>,
    Body(loss): Body<Loss>,
) -> Result<()> {
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    if loss.epoch >= log.epoch() || loss.kept >= loss.size {
        return Err(Error::new(Code::Conflict, "No restore of this log has lost those records."));
    }
    log.append(Event::RestoreAccepted { loss, by: caller.name.clone() }).await?;
    log.commit().await
}
