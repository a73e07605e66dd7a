//! The governor of one MCP conversation. It knows JSON-RPC and no transport: give it each message of
//! either side as it comes, and deliver what it sends to the [`Outlet`]. What it does not govern it
//! relays as the text that came.

mod calls;
mod catalogue;
mod message;
mod open;
mod paused;
pub mod pipe;
pub mod remote;
mod server_requests;

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use recant_shared::api::{McpTerms, server_name};
use recant_shared::tool::{
    Fault, Heading, INTERNAL_ERROR, MAX_MESSAGE_BYTES, Offer, Outline, Side, Told, rpc_error,
};
use tokio::sync::{mpsc, watch};

use self::catalogue::Catalogue;
use self::message::{Failure, Message, Rpc};
use self::open::{Open, Slot};
use self::paused::Paused;
use crate::error::Result;
use crate::mutex::lock;
use crate::pins::{Board, Pins};
use crate::remotes::Remotes;
use crate::tools::json::Json;
use crate::tools::{Actor, Tools};

const REVISION_WITH_BATCHES: &str = "2025-03-26";

/// Where the messages that follow from one message are to go.
pub type Outlet = mpsc::Sender<Told>;

#[derive(Clone)]
pub struct Governors {
    tools: Tools,
    pins: Pins,
    remotes: Remotes,
    paused: Paused,
}

pub struct Governor {
    tools: Tools,
    pins: Pins,
    actor: Actor,
    terms: McpTerms,
    board: watch::Receiver<Arc<Board>>,
    open: Open,
    catalogue: Catalogue,
    /// As `initialize` settled it. The newest revisions have no such step.
    revision: Mutex<Option<String>>,
    paused: Paused,
    /// Taken in order, so that nothing of the server's overtakes a message that waits for the vault.
    turn: tokio::sync::Mutex<()>,
}

impl Governors {
    pub fn new(tools: Tools, pins: Pins, remotes: Remotes) -> Self {
        Self { tools, pins, remotes, paused: Paused::default() }
    }

    pub async fn open(&self, actor: Actor, terms: McpTerms) -> Result<Governor> {
        server_name(&terms.server)?;
        Ok(Governor {
            tools: self.tools.clone(),
            pins: self.pins.clone(),
            board: self.pins.watch(actor.org).await?,
            actor,
            terms,
            open: Open::default(),
            catalogue: Catalogue::default(),
            revision: Mutex::default(),
            paused: self.paused.clone(),
            turn: tokio::sync::Mutex::default(),
        })
    }
}

impl Governor {
    /// For a request this lasts until it is answered, so run many side by side, and start them in
    /// the order of their messages. Dropping it abandons the request.
    pub async fn hear(&self, from: Side, text: &str, out: &Outlet) {
        let json = match self.read(from, text).await {
            Ok(json) => json,
            Err(fault) => {
                return self.unreadable(from, fault, Outline::of(text.as_bytes()).heading(), out).await;
            }
        };
        let reply = match json.items() {
            None => self.take(from, json, out).await,
            Some([]) => self.reject(from, Fault::NotJsonRpc, None, out).await,
            Some(batch) if !self.has_batches(batch) => self.reject(from, Fault::Batch, None, out).await,
            Some(batch) => {
                let replies = join_all(batch.iter().map(|json| self.take(from, json.clone(), out))).await;
                let replies: Vec<String> = replies.into_iter().flatten().collect();
                (!replies.is_empty()).then(|| format!("[{}]", replies.join(",")))
            }
        };
        if let Some(reply) = reply {
            send(out, from, &reply).await;
        }
    }

    /// For a message that the transport gave up on.
    pub async fn unreadable(&self, from: Side, fault: Fault, heading: Option<Heading>, out: &Outlet) {
        if let Some(reply) = self.reject(from, fault, heading, out).await {
            send(out, from, &reply).await;
        }
    }

    /// Fails what waits for that side, and returns once nothing more of its own will be passed on.
    pub async fn ended(&self, side: Side) {
        self.actor.leave();
        drop(self.turn.lock().await);
        self.open.end(side).await;
    }

    /// Secrets are taken out first, so that neither the client nor a pin nor the log ever has one.
    async fn read(&self, from: Side, text: &str) -> Result<Json, Fault> {
        if from == Side::Client || text.len() > MAX_MESSAGE_BYTES {
            return Json::parse(text.as_bytes());
        }
        let _turn = self.turn.lock().await;
        let scrubber = self.tools.vault.scrubber(self.actor.org).await.map_err(|_| Fault::Unchecked)?;
        Json::parse(scrubber.scrub(text).as_bytes())
    }

    fn has_batches(&self, batch: &[Json]) -> bool {
        lock(&self.revision).as_deref().is_none_or(|revision| revision == REVISION_WITH_BATCHES)
            && !batch.iter().any(message::is_stateless)
    }

    /// Gives the reply that the sender is owed.
    async fn take(&self, from: Side, json: Json, out: &Outlet) -> Option<String> {
        match Message::of(&json) {
            Err(fault) => {
                return self.reject(from, fault, Outline::of(json.text().as_bytes()).heading(), out).await;
            }
            Ok(Message::Request(rpc)) => return self.answer(from, &rpc, out).await,
            Ok(Message::Response(id)) => self.open.settle(from.other(), &id, Ok(json)),
            Ok(Message::Complaint) => send(out, from.other(), json.text()).await,
            Ok(Message::Notification(method)) => {
                if self.is_passed_on(from, &method, &json) {
                    send(out, from.other(), json.text()).await;
                }
            }
        }
        None
    }

    fn is_passed_on(&self, from: Side, method: &str, json: &Json) -> bool {
        match (from, method) {
            // The other side never heard of a request that is still held.
            (_, "notifications/cancelled") => {
                json.at(&["params", "requestId"]).is_none_or(|id| self.open.cancel(from, &id.canonical()))
            }
            // Without an id, a lenient peer would act on it ungoverned.
            (Side::Client, method) => !calls::is_call(method),
            (Side::Server, method) => {
                self.overhear(method, json);
                !server_requests::is_governed(method)
            }
        }
    }

    /// `None` if it was cancelled.
    async fn answer(&self, from: Side, rpc: &Rpc, out: &Outlet) -> Option<String> {
        let answered = match self.open.begin(from, &rpc.key, rpc.json.text().len()) {
            Ok(slot) => tokio::select! {
                biased;
                () = slot.cancelled.cancelled() => return None,
                answered = self.route(&slot, rpc, out) => answered,
            },
            Err(failure) => Err(failure),
        };
        Some(answered.unwrap_or_else(|failure| rpc.failed(&failure)))
    }

    async fn route(&self, slot: &Slot<'_>, rpc: &Rpc, out: &Outlet) -> Result<String, Failure> {
        let method = rpc.method.as_str();
        match slot.from {
            Side::Client if calls::is_call(method) => return self.call(slot, rpc, out).await,
            Side::Server if server_requests::is_governed(method) => {
                return self.ask_client(slot, rpc, out).await;
            }
            Side::Server => return Ok(slot.forward(rpc.json.text(), out).await?.text().to_owned()),
            Side::Client => {}
        }
        let reply = slot.forward(rpc.json.text(), out).await?;
        match method {
            "initialize" | "server/discover" => self.greeting(&reply, out).await,
            "tools/list" => self.filter(slot, &reply, Offer::Tool, "tools", out).await,
            "prompts/list" => self.filter(slot, &reply, Offer::Prompt, "prompts", out).await,
            "resources/list" => self.filter(slot, &reply, Offer::Resource, "resources", out).await,
            "resources/templates/list" => {
                self.filter(slot, &reply, Offer::Resource, "resourceTemplates", out).await
            }
            // A task's result is a tool's, fetched later.
            "tasks/result" | "tasks/get" => {
                self.vet(&self.request(method, false, rpc.json.get("params")), &reply).await?;
                Ok(reply.text().to_owned())
            }
            _ => Ok(reply.text().to_owned()),
        }
    }

    /// Nobody is left waiting for a message that cannot be passed on.
    async fn reject(
        &self,
        from: Side,
        fault: Fault,
        heading: Option<Heading>,
        out: &Outlet,
    ) -> Option<String> {
        let whose = if from == Side::Client { "client" } else { "server" };
        let complaint = format!("Recant refused a message from the MCP {whose}, as it {fault}.");
        let failure =
            || Failure::Broken(INTERNAL_ERROR, format!("{complaint} The call may have had its effect."));
        notify(out, complaint.clone()).await;
        let id = heading.as_ref().and_then(|heading| Json::parse(heading.id.as_ref()?.as_bytes()).ok());
        match (heading, id.filter(message::is_id)) {
            (Some(Heading { has_method: true, .. }), id) => {
                return Some(rpc_error(id?.text(), message::code_of(fault), &complaint));
            }
            (_, Some(id)) => self.open.settle(from.other(), &id.canonical(), Err(failure())),
            _ if from == Side::Client => return Some(rpc_error("null", message::code_of(fault), &complaint)),
            // Servers do print banners, which answer nothing.
            _ if matches!(fault, Fault::NotJson | Fault::NotJsonRpc) => {}
            _ => self.open.settle_all(Side::Client, failure),
        }
        None
    }
}

/// JSON takes a line end for a space, but a peer that reads lines would find a second message after it.
async fn send(out: &Outlet, to: Side, json: &str) {
    let line = if json.contains('\r') || json.contains('\n') {
        json.replace(['\r', '\n'], " ")
    } else {
        json.into()
    };
    let _transport_gone = out.send(Told::Message(to, line)).await;
}

async fn notify(out: &Outlet, notice: String) {
    let _transport_gone = out.send(Told::Notice(notice)).await;
}
