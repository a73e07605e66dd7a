//! Lets the server say what may run and what may commit.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use recant_shared::chunk::Statement;
use recant_shared::gate::{Facts, Ruling};
use recant_shared::id::{ApprovalId, Digest, Xid};

use crate::protocol::message::Refusal;
use crate::sql::Reading;

/// One for each pass.
pub trait Gate: Send + Sync {
    fn judge(self: Arc<Self>) -> Box<dyn Judge>;

    /// Whether its transactions are to be read-only unless they ask otherwise.
    fn is_read_only(&self) -> bool;
}

/// One for each connection.
pub trait Judge: Send + Sync {
    /// Whether a transaction could be held at its commit.
    fn may_hold(&self) -> bool;

    /// Asked of every call, before it is known whether Postgres will run it. So it has no effect.
    fn rule(&self, facts: Vec<Facts>) -> BoxFuture<'_, Ruled>;

    /// For a call that was not cleared by its ruling. The backend has answered all earlier ones.
    fn clear<'a>(&'a self, call: Judged<'a>, is_rerun: bool) -> BoxFuture<'a, Result<(), Stopped>>;

    fn hear(&self, news: News<'_>);

    /// The database asks whether a transaction may commit. The judge answers it by another way, and
    /// an error here is what the client gets in place of the database's.
    fn weigh(&self, question: Vec<u8>) -> BoxFuture<'_, Result<(), Stopped>>;

    /// Succeeds if a person approves in time. The wait began `since`. It is safe to drop.
    fn wait<'a>(&'a self, hold: &'a Hold, since: Instant) -> BoxFuture<'a, Result<(), Refusal>>;
}

pub struct Ruled {
    pub ruling: Arc<Ruling>,
    pub is_cleared: bool,
}

#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub statement: &'a Statement,
    pub ruling: &'a Arc<Ruling>,
    pub(crate) reading: &'a Reading,
}

impl Judged<'_> {
    /// The same for calls that differ only in their values.
    pub fn shape(&self) -> Digest {
        self.reading.shape()
    }

    /// The same only for the same text and values.
    pub fn identity(&self) -> Digest {
        Digest::of(format!("{}\0{:?}", self.reading.text, self.statement.parameters).as_bytes())
    }
}

/// What the backend has said, in order.
pub enum News<'a> {
    /// It comes once for each command and transaction.
    Wrote(Xid, Judged<'a>),
    /// What a trigger has counted, during that call if it was in one.
    Tallied(&'a [u8], Option<Judged<'a>>),
    /// It is outside a transaction.
    Idle,
}

pub enum Stopped {
    Refused(Refusal),
    Held(Hold),
}

pub struct Hold {
    pub approval: ApprovalId,
    /// For a client that is about to wait.
    pub notice: String,
    /// For one that cannot.
    pub retry: Refusal,
}

impl From<Refusal> for Stopped {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Stopped {
    pub(crate) fn refusal(&self) -> &Refusal {
        match self {
            Self::Refused(refusal) | Self::Held(Hold { retry: refusal, .. }) => refusal,
        }
    }
}
