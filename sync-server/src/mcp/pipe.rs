//! The server's end of `recant mcp wrap` and `mcp connect`: one request that stays open, with frames in
//! both its bodies.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, FuturesUnordered};
use futures_util::{Stream, StreamExt, TryStreamExt};
use recant_shared::api::McpTerms;
use recant_shared::problem::Code;
use recant_shared::tool::{BEAT_EVERY, Frame, Heard, MAX_FRAME_BYTES, PIPE_PATIENCE, PIPE_TYPE, Side, Told};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::StreamReader;
use tokio_util::task::TaskTracker;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::remote::{Conversation, Front, ToClient};
use super::{Governor, Governors, Outlet};
use crate::error::{Error, Result};
use crate::http::Query;
use crate::tools::Credential;

/// While this many frames wait for the wrapper, none is read from it.
const UNSENT_FRAMES: usize = 8;
/// For what a remote server still owes a client that has closed its end.
const LAST_ANSWERS: Duration = Duration::from_secs(30);

pub fn router(governors: Governors) -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(govern_wrapped_server)).with_state(governors)
}

/// Governs one MCP conversation for as long as the request lasts. It also takes a session's key.
#[utoipa::path(
    post, path = "/v1/mcp/pipe", params(McpTerms),
    request_body(content = Vec<u8>, content_type = "application/vnd.recant.pipe.v1"),
    responses((status = OK, body = Vec<u8>, content_type = "application/vnd.recant.pipe.v1"))
)]
async fn govern_wrapped_server(
    State(governors): State<Governors>,
    credential: Credential,
    Query(terms): Query<McpTerms>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    if headers.get(CONTENT_TYPE).is_none_or(|given| given != PIPE_TYPE) {
        return Err(Error::new(Code::InvalidInput, format!("This route takes only {PIPE_TYPE}."))
            .hint("Check that this Recant and the server are the same version."));
    }
    let actor = governors.tools.actor(credential, terms.agent.as_deref()).await?;

    let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    let frames = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_read(bytes);
    let heard = stream::unfold(frames, |mut frames| async move {
        let frame = timeout(PIPE_PATIENCE, frames.next()).await.ok()??.ok()?;
        Some((Heard::decode(&frame)?, frames))
    });
    let (out, told) = mpsc::channel(UNSENT_FRAMES);
    if terms.remote {
        let server = governors.remotes.named(actor.org, &terms.server).await?;
        tokio::spawn(attend_remote(governors.converse(actor, server, Front::Stdio).await?, heard, out));
    } else if governors.remotes.has(actor.org, &terms.server).await? {
        // The two would share their pins.
        return Err(Error::new(Code::Conflict, format!("A remote server is named {} too.", terms.server))
            .hint("Give the wrapper another --name."));
    } else {
        let governor = governors.open(actor, terms).await?;
        tokio::spawn(async move { governor.attend(heard, |frame| governor.handle(frame, &out), &out).await });
    }
    let told = stream::unfold(told, |mut told| async move {
        Some((timeout(BEAT_EVERY, told.recv()).await.unwrap_or(Some(Told::Beat))?.encode(), told))
    });
    // The second keeps nginx from holding frames back.
    Ok(([("content-type", PIPE_TYPE), ("x-accel-buffering", "no")], Body::from_stream(told)).into_response())
}

/// Only the client's side is heard, so that it cannot speak for the server.
async fn attend_remote(conversation: Conversation, heard: impl Stream<Item = Heard>, out: Outlet) {
    let (governor, to, exchanges) = (&conversation.governor, ToClient::new(out), TaskTracker::new());
    let (conversation, to, exchanges) = (&conversation, &to, &exchanges);
    let handle = |frame| async move {
        match frame {
            Heard::Message(Side::Client, text) => exchanges.track_future(conversation.hear(&text, to)).await,
            Heard::Unreadable(Side::Client, ..) => governor.handle(frame, &to.out).await,
            Heard::Greeted(greeting) => conversation.recall(greeting),
            Heard::Ended(Side::Client) => {
                exchanges.close();
                let last_answers = async { tokio::join!(governor.ended(Side::Client), exchanges.wait()) };
                let _abandoned_if_late = timeout(LAST_ANSWERS, last_answers).await;
                let _wrapper_gone = to.out.send(Told::Close(Side::Client)).await;
            }
            Heard::Message(..) | Heard::Unreadable(..) | Heard::Ended(_) | Heard::Beat => {}
        }
    };
    tokio::select! {
        () = governor.attend(heard, handle, &to.out) => {}
        () = conversation.keep_listening(to) => {}
        () = conversation.retired() => {}
    }
}

/// Each frame gets as far as it can before the next is read, which keeps their order.
async fn converse<F: Future<Output = ()>>(
    heard: impl Stream<Item = Heard>,
    handle: impl Fn(Heard) -> F,
    out: &Outlet,
) {
    let (mut heard, mut running) = (std::pin::pin!(heard), FuturesUnordered::new());
    loop {
        let next = async {
            drop(out.reserve().await);
            heard.next().await
        };
        tokio::select! {
            biased;
            Some(()) = running.next() => {}
            next = next => match next {
                Some(frame) => running.push(handle(frame)),
                None => return,
            },
        }
    }
}

impl Governor {
    async fn attend<F: Future<Output = ()>>(
        &self,
        heard: impl Stream<Item = Heard>,
        handle: impl Fn(Heard) -> F,
        out: &Outlet,
    ) {
        tokio::select! {
            biased;
            () = converse(heard, handle, out) => {}
            () = self.announce_reviews(out) => {}
            () = self.actor.lapsed() => {}
            () = out.closed() => {}
        }
    }

    async fn handle(&self, frame: Heard, out: &Outlet) {
        match frame {
            Heard::Message(from, text) => self.hear(from, &text, out).await,
            Heard::Unreadable(from, fault, heading) => self.unreadable(from, fault, heading, out).await,
            Heard::Ended(side) => {
                self.ended(side).await;
                let _wrapper_gone = out.send(Told::Close(Side::other(side))).await;
            }
            Heard::Greeted(_) | Heard::Beat => {}
        }
    }
}
