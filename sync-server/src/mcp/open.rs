//! The requests that wait for an answer. A response reaches its peer only through one of them, so a
//! server cannot answer a call that is still held, or slip a list past under another id.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use recant_shared::tool::{INTERNAL_ERROR, Side};
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::message::{Failure, INVALID_REQUEST};
use super::{Outlet, send};
use crate::mutex::lock;
use crate::tools::json::Json;

/// For each side.
const MOST_OPEN: usize = 256;
const MOST_OPEN_BYTES: usize = 64 << 20;

type Reply = Result<Json, Failure>;

#[derive(Default)]
pub struct Open {
    state: Mutex<State>,
    /// A request was forwarded, or has ended.
    moved: Notify,
    /// How often the server has said that its tools changed.
    pub generation: AtomicU64,
}

#[derive(Default)]
struct State {
    requests: HashMap<(Side, String), Waiting>,
    ended: Vec<Side>,
}

struct Waiting {
    bytes: usize,
    cancelled: CancellationToken,
    /// It is answered, or nobody waits for its answer.
    over: CancellationToken,
    is_forwarded: bool,
    reply: Option<oneshot::Sender<Reply>>,
}

/// One request's place, which it gives up when this is dropped.
pub struct Slot<'a> {
    open: &'a Open,
    key: String,
    pub from: Side,
    pub cancelled: CancellationToken,
    /// As it was when the request came.
    pub generation: u64,
}

impl Open {
    pub fn begin(&self, from: Side, key: &str, bytes: usize) -> Result<Slot<'_>, Failure> {
        let mut state = lock(&self.state);
        let others = state.requests.iter().filter(|((side, _), _)| *side == from);
        let (count, total) =
            others.fold((0, bytes), |(count, total), (_, other)| (count + 1, total + other.bytes));
        if count >= MOST_OPEN || total > MOST_OPEN_BYTES {
            let limit = format!("{MOST_OPEN} requests, of {} MiB in all", MOST_OPEN_BYTES >> 20);
            let message =
                format!("Recant keeps at most {limit}, open at once. Wait for an answer, then try again.");
            return Err(Failure::Broken(INTERNAL_ERROR, message));
        }
        let Entry::Vacant(place) = state.requests.entry((from, key.to_owned())) else {
            return Err(Failure::Broken(INVALID_REQUEST, "A request with this id is still open.".to_owned()));
        };
        let cancelled = CancellationToken::new();
        let over = cancelled.child_token();
        place.insert(Waiting { bytes, cancelled: cancelled.clone(), over, is_forwarded: false, reply: None });
        let generation = self.generation.load(Ordering::Relaxed);
        Ok(Slot { open: self, key: key.to_owned(), from, cancelled, generation })
    }

    /// An answer that nothing waits for is dropped.
    pub fn settle(&self, asker: Side, key: &str, reply: Reply) {
        let mut state = lock(&self.state);
        if let Some(waiting) = state.requests.get_mut(&(asker, key.to_owned()))
            && let Some(sender) = waiting.reply.take()
        {
            waiting.over.cancel();
            let _abandoned_meanwhile = sender.send(reply);
        }
    }

    /// Tells a transport when to stop waiting for that request's answer.
    pub fn over(&self, asker: Side, key: &str) -> Option<CancellationToken> {
        lock(&self.state).requests.get(&(asker, key.to_owned())).map(|waiting| waiting.over.clone())
    }

    pub fn settle_all(&self, asker: Side, failure: impl Fn() -> Failure) {
        let mut state = lock(&self.state);
        let asked = state.requests.iter_mut().filter(|((side, _), _)| *side == asker);
        for sender in asked.filter_map(|(_, waiting)| waiting.reply.take()) {
            let _abandoned_meanwhile = sender.send(Err(failure()));
        }
    }

    /// Says whether the other side may know of the request.
    pub fn cancel(&self, asker: Side, key: &str) -> bool {
        lock(&self.state).requests.get(&(asker, key.to_owned())).is_none_or(|waiting| {
            waiting.cancelled.cancel();
            waiting.is_forwarded
        })
    }

    /// Returns once the other side's requests are answered, and this side's are forwarded or refused.
    pub async fn end(&self, side: Side) {
        lock(&self.state).ended.push(side);
        self.settle_all(side.other(), || gone(side));
        let is_done = |state: &State| {
            state.requests.iter().all(|((asker, _), waiting)| *asker == side && waiting.is_forwarded)
        };
        loop {
            let moved = self.moved.notified();
            if is_done(&lock(&self.state)) {
                return;
            }
            moved.await;
        }
    }
}

impl Slot<'_> {
    /// Sends the request on, and waits for its answer.
    pub async fn forward(&self, request: &str, out: &Outlet) -> Reply {
        let (to, (sender, reply)) = (self.from.other(), oneshot::channel());
        if self.change(|waiting| waiting.reply = Some(sender)).contains(&to) {
            return Err(gone(to));
        }
        send(out, to, request).await;
        self.change(|waiting| waiting.is_forwarded = true);
        self.open.moved.notify_waiters();
        reply.await.unwrap_or_else(|_| Err(gone(to)))
    }

    pub fn is_unanswered(&self) -> bool {
        let mut is_unanswered = false;
        self.change(|waiting| is_unanswered = waiting.is_forwarded && waiting.reply.is_some());
        is_unanswered
    }

    /// Gives the sides that have ended.
    fn change(&self, change: impl FnOnce(&mut Waiting)) -> Vec<Side> {
        let mut state = lock(&self.open.state);
        if let Some(waiting) = state.requests.get_mut(&(self.from, self.key.clone())) {
            change(waiting);
        }
        state.ended.clone()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        lock(&self.open.state).requests.remove(&(self.from, std::mem::take(&mut self.key)));
        self.cancelled.cancel();
        self.open.moved.notify_waiters();
    }
}

fn gone(side: Side) -> Failure {
    let who = if side == Side::Client { "client" } else { "server" };
    Failure::Broken(INTERNAL_ERROR, format!("The MCP {who} ended before it answered."))
}
