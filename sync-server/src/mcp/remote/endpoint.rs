//! Where an MCP client reaches a remote server through the gate, by streamable HTTP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use recant_shared::problem::Code;
use recant_shared::tool::{Fault, INTERNAL_ERROR, Outline, Side, Told, rpc_error};
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::{Host, Url};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::table::{Key, Table};
use super::{Conversation, Front, Manner, SESSION_ID, ToClient, mirror};
use crate::error::{Error, Result};
use crate::http::{self, Path};
use crate::mcp::message::{Message, is_stateless};
use crate::mcp::{Governors, send};
use crate::mutex::lock;
use crate::root_key::random_secret;
use crate::tools::Credential;
use crate::tools::json::Json;

const UNSENT_MESSAGES: usize = 4;
/// After this long with nothing to say, the answer becomes a stream, which can be kept alive.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const CUT_SHORT: &str = "The session, its key or the server's settings in Recant ended before the answer came. The call may have had its effect.";
const HEADER_MISMATCH: i32 = -32020;

#[derive(Clone)]
struct Endpoint {
    governors: Governors,
    table: Table,
}

pub fn router(governors: Governors) -> OpenApiRouter {
    let routes = routes!(post_to_remote, listen_to_remote, leave_remote);
    OpenApiRouter::new().routes(routes).with_state(Endpoint { governors, table: Table::default() })
}

/// MCP's streamable HTTP, to a remote server through the gate. It also takes a session's key.
#[utoipa::path(
    post, path = "/v1/mcp/remotes/{name}/mcp", params(("name" = String, Path)),
    request_body(content = Object, description = "JSON-RPC"),
    responses((status = OK, description = "JSON-RPC, or a stream of it"), (status = ACCEPTED))
)]
async fn post_to_remote(
    State(endpoint): State<Endpoint>,
    credential: Credential,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let json = json_rpc(&http::read_body(body).await?)
        .map_err(|fault| Error::new(Code::InvalidInput, format!("The body {fault}.")))?;
    if let Some(header) = mirror::mismatch(&json, &headers) {
        let (id, message) =
            (json.get("id").map_or("null", Json::text), format!("{header} differs from the body."));
        return Ok(whole(StatusCode::BAD_REQUEST, rpc_error(id, HEADER_MISMATCH, &message)));
    }
    let (org, greets) =
        (credential.org(), json.get("method").and_then(Json::string).as_deref() == Some("initialize"));
    let known = key(&credential, &headers).filter(|_| !greets && !is_stateless(&json));
    let minted = greets.then(|| (credential.holder(), random_secret()));
    let conversation = endpoint.conversation(credential, &name, &headers, known.as_ref()).await?;
    if let Some(key) = &minted {
        endpoint.table.insert(org, key.clone(), conversation.clone())?;
    }

    let (out, told) = mpsc::channel(UNSENT_MESSAGES);
    let to = ToClient::new(out);
    let manner = to.manner.clone();
    tokio::spawn(async move {
        if !while_wanted(&conversation, &to, conversation.hear(json.text(), &to)).await
            && let Ok(Message::Request(rpc)) = Message::of(&json)
        {
            send(&to.out, Side::Client, &rpc_error(&rpc.id, INTERNAL_ERROR, CUT_SHORT)).await;
        }
    });
    let mut messages = Box::pin(messages(told));
    let first = timeout(LONGEST_SILENCE, messages.next()).await;
    let Manner { status, streams } = *lock(&manner);
    if let Some(key) = known.filter(|_| status == StatusCode::NOT_FOUND) {
        endpoint.table.remove(org, &key);
    }
    let mut response = match first {
        Ok(None) if status.is_success() => StatusCode::ACCEPTED.into_response(),
        Ok(None) => relayed(status).unwrap_or(StatusCode::BAD_GATEWAY).into_response(),
        Ok(Some(answer)) if !streams && is_answer(&answer) => {
            whole(relayed(status).unwrap_or_default(), answer)
        }
        first => events(stream::iter(first.ok().flatten()).chain(messages)),
    };
    if let Some((_, id)) = minted {
        response.headers_mut().insert(SESSION_ID, id.parse().map_err(Error::internal)?);
    }
    Ok(response)
}

/// What a remote server says unasked, in an MCP session.
#[utoipa::path(
    get, path = "/v1/mcp/remotes/{name}/mcp", params(("name" = String, Path)),
    responses((status = OK, description = "A stream of JSON-RPC"))
)]
async fn listen_to_remote(
    State(endpoint): State<Endpoint>,
    credential: Credential,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response> {
    let (_, conversation) = endpoint.in_session(credential, &name, &headers).await?;
    let (out, told) = mpsc::channel(UNSENT_MESSAGES);
    tokio::spawn(async move {
        let to = ToClient::new(out);
        let listen = async { while conversation.listen(&to).await {} };
        let both = async { tokio::join!(listen, conversation.governor.announce_reviews(&to.out)).0 };
        while_wanted(&conversation, &to, both).await;
    });
    Ok(events(messages(told)))
}

/// Ends an MCP session with a remote server.
#[utoipa::path(delete, path = "/v1/mcp/remotes/{name}/mcp", params(("name" = String, Path)), responses((status = OK)))]
async fn leave_remote(
    State(endpoint): State<Endpoint>,
    credential: Credential,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<()> {
    let org = credential.org();
    endpoint.table.remove(org, &endpoint.in_session(credential, &name, &headers).await?.0);
    Ok(())
}

impl Endpoint {
    /// The one that is `known` by that key, or else a new one.
    async fn conversation(
        &self,
        credential: Credential,
        name: &str,
        headers: &HeaderMap,
        known: Option<&Key>,
    ) -> Result<Arc<Conversation>> {
        if headers.get(ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(is_on_this_machine)) {
            return Err(Error::new(Code::Forbidden, "A web page cannot use this route."));
        }
        let (org, Self { governors, table }) = (credential.org(), self);
        let server = governors.remotes.named(org, name).await?;
        let Some(key) = known else {
            let actor = governors.tools.actor(credential, None).await?;
            return Ok(Arc::new(governors.converse(actor, server, Front::Http).await?));
        };
        (table.get(org, key).filter(|conversation| conversation.server == server)).ok_or_else(|| {
            Error::new(Code::NotFound, "There is no such MCP session.").hint("Begin a new one.")
        })
    }

    async fn in_session(
        &self,
        credential: Credential,
        name: &str,
        headers: &HeaderMap,
    ) -> Result<(Key, Arc<Conversation>)> {
        let known = key(&credential, headers);
        let conversation = self.conversation(credential, name, headers, known.as_ref()).await?;
        let no_session =
            || Error::new(Code::MethodNotAllowed, "Outside an MCP session, this route takes only POST.");
        Ok((known.ok_or_else(no_session)?, conversation))
    }
}

/// Nothing runs after its client has gone. True if the work came to its end.
async fn while_wanted(conversation: &Conversation, to: &ToClient, work: impl Future<Output = ()>) -> bool {
    let actor = &conversation.governor.actor;
    tokio::select! {
        biased;
        () = to.out.closed() => false,
        () = work => true,
        () = actor.lapsed() => false,
        () = actor.left() => false,
        () = conversation.retired() => false,
    }
}

fn json_rpc(body: &[u8]) -> Result<Json, Fault> {
    let json = Json::parse(body)?;
    match json.items() {
        Some([]) => Err(Fault::NotJsonRpc),
        Some(batch) => batch.iter().try_for_each(|message| Message::of(message).map(drop)),
        None => Message::of(&json).map(drop),
    }
    .map(|()| json)
}

fn key(credential: &Credential, headers: &HeaderMap) -> Option<Key> {
    Some((credential.holder(), headers.get(SESSION_ID)?.to_str().ok()?.to_owned()))
}

fn is_on_this_machine(origin: &str) -> bool {
    Url::parse(origin).is_ok_and(|origin| match origin.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}

fn is_answer(message: &str) -> bool {
    Outline::of(message.as_bytes()).heading().is_none_or(|heading| !heading.has_method)
}

/// Clients tell revisions and lost sessions apart by these.
fn relayed(status: StatusCode) -> Option<StatusCode> {
    Some(status).filter(StatusCode::is_client_error)
}

fn messages(mut told: mpsc::Receiver<Told>) -> impl Stream<Item = String> {
    stream::poll_fn(move |context| told.poll_recv(context)).filter_map(|told| {
        std::future::ready(if let Told::Message(_, message) = told { Some(message) } else { None })
    })
}

fn whole(status: StatusCode, answer: String) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], answer).into_response()
}

fn events(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = messages.map(|message| Ok::<_, Infallible>(Event::default().event("message").data(message)));
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}
