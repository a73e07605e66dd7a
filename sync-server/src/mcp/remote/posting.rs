//! Posts a message to the remote server, and gives the governor what comes back.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use recant_shared::api::RemoteServer;
use recant_shared::tool::{Fault, INTERNAL_ERROR, Side};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Conversation, Front, Manner, SESSION_ID, ToClient, mirror};
use crate::egress::{self, Arriving};
use crate::mcp::message::{Failure, Message, Rpc, cancellation};
use crate::mcp::{Outlet, notify};
use crate::mutex::lock;
use crate::remotes::Trouble;
use crate::tools::json::Json;

const LONGEST_CALL: Duration = Duration::from_secs(30 * 60);
pub const LONGEST_STREAM: Duration = Duration::from_secs(24 * 60 * 60);
/// For what the server only has to accept.
const BRIEFLY: Duration = Duration::from_secs(15);
const INITIALIZE: &str = "initialize";
const INITIALIZED: &str = "notifications/initialized";

/// Cancels a request whose exchange is dropped halfway.
struct Abandoned<'a> {
    conversation: &'a Conversation,
    id: Option<&'a str>,
}

impl Conversation {
    pub(super) async fn deliver(&self, line: String, out: Option<Outlet>, to: &ToClient) {
        let Ok(json) = Json::parse(line.as_bytes()) else { return };
        let Ok(Message::Request(rpc)) = Message::of(&json) else { return self.tell(&json, to).await };
        let open = &self.governor.open;
        let Some((out, over)) = out.zip(open.over(Side::Client, &rpc.key)) else { return };
        let mut abandoned = Abandoned { conversation: self, id: Some(&rpc.id) };
        let asked = self.ask(&rpc, &over, &out, to).await;
        abandoned.id = None;
        if let (Err(failure), false) = (asked, over.is_cancelled()) {
            open.settle(Side::Client, &rpc.key, Err(failure));
        }
    }

    /// Without a greeting, hanging up on a request is what cancels it.
    fn cancel(&self, notification: String) {
        if lock(&self.governor.revision).is_some() {
            self.send_unheeded(Method::POST, with_json(self.session_headers()), Some(notification));
        }
    }

    /// It outlasts the conversation, so nobody is left to tell if it fails.
    fn send_unheeded(&self, method: Method, headers: HeaderMap, body: Option<String>) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (remotes, org, server) = (self.remotes.clone(), self.governor.actor.org, self.server.clone());
        runtime.spawn(async move {
            drop(remotes.send(org, &server, (method, headers, body.as_deref()), BRIEFLY).await)
        });
    }

    /// For a notification, or the answer to a request of the server's.
    async fn tell(&self, json: &Json, to: &ToClient) {
        let method = json.get("method").and_then(Json::string);
        if method.as_deref() == Some("notifications/cancelled") {
            return self.cancel(json.text().to_owned());
        }
        let _its_turn = self.in_order.lock().await;
        let status = match self.post(json, self.session_headers(), BRIEFLY).await {
            Ok(reply) => reply.status,
            Err(failure) => {
                notify(&to.out, failure.text().to_owned()).await;
                StatusCode::BAD_GATEWAY
            }
        };
        *lock(&to.manner) = Manner { status, streams: false };
        if method.as_deref() == Some(INITIALIZED) {
            self.greeted.notify_one();
        }
    }

    /// Hangs up once the request is `over`. An error stands in for an answer that has not come.
    async fn ask(
        &self,
        rpc: &Rpc,
        over: &CancellationToken,
        out: &Outlet,
        to: &ToClient,
    ) -> Result<(), Failure> {
        let patience = if rpc.method == "subscriptions/listen" { LONGEST_STREAM } else { LONGEST_CALL };
        let Some(reply) = over.run_until_cancelled(self.open(rpc, patience, out)).await.transpose()? else {
            return Ok(());
        };
        let (status, streams) = (reply.status, reply.status.is_success() && reply.is_event_stream());
        *lock(&to.manner) = Manner { status, streams };
        if streams {
            return self.follow(reply.events(), patience, over, out).await;
        }
        let Some(whole) = over.run_until_cancelled(reply.whole()).await else { return Ok(()) };
        let body = whole.map_err(|failure| self.broken(&failure))?.body;
        let unanswered = || {
            self.failed(
                &format!("it answered {status}, with no answer to the request"),
                !status.is_client_error(),
            )
        };
        let text = match Json::parse(&body) {
            Ok(json) if status.is_success() => json.text().to_owned(),
            // A server that refuses a request as a whole often leaves out the id.
            Ok(json) => {
                let error =
                    json.get("error").filter(|error| error.get("code").is_some()).ok_or_else(unanswered)?;
                format!(r#"{{"jsonrpc":"2.0","id":{},"error":{}}}"#, rpc.id, error.text())
            }
            Err(Fault::NotJson) => return Err(unanswered()),
            Err(fault) => return Err(self.failed(&format!("its answer {fault}"), true)),
        };
        over.run_until_cancelled(self.governor.hear(Side::Server, &text, out)).await;
        Err(unanswered())
    }

    async fn open(&self, rpc: &Rpc, patience: Duration, out: &Outlet) -> Result<Arriving, Failure> {
        drop(self.in_order.lock().await);
        if rpc.method == INITIALIZE {
            let reply = self.post(&rpc.json, HeaderMap::new(), patience).await?;
            if reply.status.is_success() {
                let mut session = lock(&self.session);
                (session.id, session.is_lost) = (reply.headers.get(SESSION_ID).cloned(), false);
                session.greeting = Some(rpc.json.text().to_owned());
            }
            return Ok(reply);
        }
        self.greet_if_lost().await;
        let headers = self.session_headers();
        let used = headers.get(SESSION_ID).cloned();
        let reply = self.post(&rpc.json, headers, patience).await?;
        if reply.status != StatusCode::NOT_FOUND || used.is_none() || self.front == Front::Http {
            return Ok(reply);
        }
        // The server does not know the session, and so has not acted.
        {
            let mut session = lock(&self.session);
            session.is_lost |= session.id == used;
        }
        self.greet_if_lost().await;
        // It may have come back with other tools than the one that was judged.
        if let Some(name) =
            rpc.json.at(&["params", "name"]).filter(|_| rpc.method == "tools/call").and_then(Json::string)
        {
            self.governor.writes(&name, None, out).await?.map_err(|hidden| Failure::Unsent(hidden.text))?;
        }
        self.post(&rpc.json, self.session_headers(), patience).await
    }

    /// Boxed, as it comes back to [`Self::open`].
    fn greet_if_lost(&self) -> BoxFuture<'_, ()> {
        async move {
            let _alone = self.greeting.lock().await;
            let greeting = Some(lock(&self.session))
                .filter(|session| session.is_lost)
                .and_then(|lost| lost.greeting.clone());
            let Some(Ok(greeting)) = greeting.map(|text| Json::parse(text.as_bytes())) else { return };
            // The client may be using its first id again, for the request that found the session lost.
            let Some(greeting) = greeting.get("id").map(|id| greeting.with(id, r#""recant-greeting""#))
            else {
                return;
            };
            self.governor.open.generation.fetch_add(1, Ordering::Relaxed);
            let (nobody, ready) = (
                ToClient::new(mpsc::channel(1).0),
                format!(r#"{{"jsonrpc":"2.0","method":"{INITIALIZED}"}}"#),
            );
            for message in [greeting, ready] {
                let _the_request_will_show = timeout(BRIEFLY, self.hear(&message, &nobody)).await;
            }
        }
        .boxed()
    }

    async fn post(
        &self,
        json: &Json,
        mut headers: HeaderMap,
        patience: Duration,
    ) -> Result<Arriving, Failure> {
        headers.extend(mirror::headers(json, self.governor.tool_called_by(json).as_ref()));
        self.send((Method::POST, with_json(headers), Some(json.text())), patience).await
    }

    pub(super) async fn send(
        &self,
        request: (Method, HeaderMap, Option<&str>),
        patience: Duration,
    ) -> Result<Arriving, Failure> {
        let sent = self.remotes.send(self.governor.actor.org, &self.server, request, patience).await;
        sent.map_err(|trouble| match trouble {
            Trouble::Exchange(failure) => self.broken(&failure),
            Trouble::Unsent(error) => {
                let (name, hint) = (&self.server.name, error.problem.hint.as_deref().unwrap_or_default());
                Failure::Unsent(
                    format!("Recant cannot use the MCP server {name}. {} {hint}", error.problem)
                        .trim_end()
                        .to_owned(),
                )
            }
        })
    }

    pub(super) fn session_headers(&self) -> HeaderMap {
        let revision = lock(&self.governor.revision).as_deref().and_then(|revision| revision.parse().ok());
        let headers = [(SESSION_ID, lock(&self.session).id.clone()), (mirror::REVISION, revision)];
        headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    pub(super) fn broken(&self, failure: &egress::Failure) -> Failure {
        self.failed(&failure.to_string(), failure.may_have_arrived())
    }

    pub(super) fn failed(&self, why: &str, may_have_acted: bool) -> Failure {
        let RemoteServer { name, .. } = &self.server;
        let message = format!("Recant's request to the MCP server {name} failed: {why}.");
        match may_have_acted {
            true => Failure::Broken(INTERNAL_ERROR, format!("{message} The call may have had its effect.")),
            false => Failure::Unsent(format!("{message} Nothing was done.")),
        }
    }
}

fn with_json(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers
}

impl Drop for Abandoned<'_> {
    fn drop(&mut self) {
        self.id.inspect(|id| self.conversation.cancel(cancellation(id)));
    }
}

/// Lets the server free the session.
impl Drop for Conversation {
    fn drop(&mut self) {
        let headers = self.session_headers();
        if headers.contains_key(SESSION_ID) {
            self.send_unheeded(Method::DELETE, headers, None);
        }
    }
}
