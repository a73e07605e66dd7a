//! A conversation with a remote server, in which Recant is that server's client over streamable HTTP.

pub mod endpoint;
mod listening;
mod mirror;
mod posting;
mod table;

use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, StreamExt, stream};
use recant_shared::api::{McpTerms, RemoteServer};
use recant_shared::tool::{Side, Told};
use reqwest::StatusCode;
use reqwest::header::{HeaderName, HeaderValue};
use tokio::sync::{Notify, mpsc};

use super::{Governor, Governors, Outlet};
use crate::error::Result;
use crate::mutex::lock;
use crate::remotes::Remotes;
use crate::tools::Actor;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const UNSORTED_MESSAGES: usize = 4;

pub struct Conversation {
    pub governor: Governor,
    remotes: Remotes,
    server: RemoteServer,
    front: Front,
    session: Mutex<Session>,
    /// A request waits for the notifications before it, as it would in a pipe.
    in_order: tokio::sync::Mutex<()>,
    greeting: tokio::sync::Mutex<()>,
    greeted: Notify,
    retired: Shared<BoxFuture<'static, ()>>,
}

/// How the agent's client is connected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Front {
    Http,
    /// Such a client greets only once, so Recant greets again for it when the server forgets it.
    Stdio,
}

#[derive(Default)]
struct Session {
    id: Option<HeaderValue>,
    /// The client's `initialize`.
    greeting: Option<String>,
    is_lost: bool,
}

/// Where all that follows from one message of the client's goes.
pub struct ToClient {
    pub out: Outlet,
    manner: Arc<Mutex<Manner>>,
}

/// How the server last answered, which an HTTP client is answered like.
#[derive(Clone, Copy, Default)]
struct Manner {
    status: StatusCode,
    streams: bool,
}

impl ToClient {
    pub fn new(out: Outlet) -> Self {
        Self { out, manner: Arc::default() }
    }
}

impl Governors {
    pub async fn converse(&self, actor: Actor, server: RemoteServer, front: Front) -> Result<Conversation> {
        let RemoteServer { strict, allow_server_requests, .. } = server;
        let terms = McpTerms {
            server: server.name.clone(),
            agent: None,
            strict,
            allow_server_requests,
            remote: true,
        };
        Ok(Conversation {
            retired: self.remotes.retirement(actor.org, server.clone()).boxed().shared(),
            governor: self.open(actor, terms).await?,
            remotes: self.remotes.clone(),
            server,
            front,
            session: Mutex::default(),
            in_order: tokio::sync::Mutex::default(),
            greeting: tokio::sync::Mutex::default(),
            greeted: Notify::new(),
        })
    }
}

impl Conversation {
    /// Lasts until all that follows from this message of the client's is over. Dropping it abandons that.
    pub async fn hear(&self, text: &str, to: &ToClient) {
        self.carry(|out| async move { self.governor.hear(Side::Client, text, &out).await }, to).await;
    }

    /// Resolves once an admin has changed or removed the server.
    pub async fn retired(&self) {
        self.retired.clone().await;
    }

    /// The client greeted the server in a conversation that has since been lost.
    pub fn recall(&self, greeting: String) {
        *lock(&self.session) = Session { id: None, greeting: Some(greeting), is_lost: true };
    }

    /// Takes each message that `work` gets from the governor to its side.
    async fn carry<F: Future<Output = ()>>(&self, work: impl FnOnce(Outlet) -> F, to: &ToClient) {
        let (out, told) = mpsc::channel(UNSORTED_MESSAGES);
        // Weak, so that the channel closes once nothing is under way.
        let replies = out.downgrade();
        let for_server = stream::unfold(told, |mut told| async move {
            loop {
                match told.recv().await? {
                    Told::Message(Side::Server, line) => return Some((line, told)),
                    for_client => drop(to.out.send(for_client).await),
                }
            }
        });
        let deliveries =
            for_server.for_each_concurrent(None, |line| self.deliver(line, replies.upgrade(), to)).boxed();
        tokio::join!(work(out), deliveries);
    }
}
