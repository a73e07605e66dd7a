//! Follows one connection's messages and says which calls they amount to. It does no I/O.
//!
//! Postgres answers in order, so requests wait in a queue, and each takes effect only when its
//! answer arrives.

mod call;
mod display;
mod names;
mod outlook;
mod request;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use recant_shared::chunk::Statement;
use recant_shared::gate::Ruling;
use recant_shared::session::Write;

use self::call::OpenCall;
pub use self::call::Recorded;
use self::names::Names;
use self::outlook::Outlook;
pub use self::outlook::Runs;
pub use self::request::{Name, name};
use self::request::{Request, Target};
use crate::judge::Judged;
use crate::protocol::frame::{Frame, Framer, server_need};
use crate::protocol::message::Fatal;
use crate::protocol::reader::{Reader, Report};
use crate::sql::{Dialect, Reading};

/// Far more answers than Postgres's 8 KB output buffer can hold back, so waiting for the queue to
/// shorten never waits on a Sync that has not been read yet.
const BACKLOG: usize = 10_000;

/// What Postgres will do with the next message that the client sends.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Answering,
    /// After an error in the extended protocol.
    SkippingToSync,
    /// During COPY FROM STDIN, when Sync is ignored.
    Copying,
}

#[derive(Default)]
pub struct Tracker {
    connection: u32,
    unwatched: Option<String>,
    waiting: VecDeque<Request>,
    outlook: Outlook,
    /// Whether a statement has been sent since the backend was last outside a transaction.
    is_in_transaction: bool,
    dialect: Dialect,
    mode: Mode,
    names: Names,
    last_sent: Timestamp,
    backend_exiting: bool,
    out_of_step: bool,
    is_repeating: bool,
    recorded: Vec<Recorded>,
}

impl Tracker {
    /// `greeting` holds the messages that came with the login.
    pub fn new(connection: u32, unwatched: Option<String>, mut greeting: &[u8]) -> Self {
        let (mut tracker, mut framer) =
            (Self { connection, unwatched, ..Self::default() }, Framer::new(server_need));
        while let Ok(Some(piece)) = framer.next(greeting) {
            greeting = &greeting[piece.bytes.len()..];
            piece.frame.into_iter().for_each(|frame| drop(tracker.server_sent(frame)));
        }
        tracker
    }

    /// Whether the backend has, or may have, work in hand. If not, it cannot commit unprompted.
    pub fn is_busy(&self) -> bool {
        self.out_of_step || (!self.waiting.is_empty() && !self.backend_exiting)
    }

    pub fn is_backlogged(&self) -> bool {
        self.waiting.len() >= BACKLOG
    }

    /// Whether no more answers will come until the client sends more.
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty() || self.mode == Mode::Copying
    }

    /// Whether the next answer is to a Sync.
    pub fn is_syncing(&self) -> bool {
        matches!(self.waiting.front(), Some(Request::Sync))
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether the next statement will be the first of its transaction.
    pub fn is_at_rest(&self) -> bool {
        !self.is_in_transaction && self.mode == Mode::Answering
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn runs(&self, execute: Frame) -> Runs {
        let portal = request::name(&mut Reader(execute.body));
        if self.waiting.is_empty() { self.names.runs(&portal) } else { self.outlook.of(&portal, &self.names) }
    }

    /// This is certain only once settled.
    pub fn statement_reading(&self, name: &str) -> Option<&Arc<Reading>> {
        self.names.prepared_reading(name.as_bytes())
    }

    /// This is certain only once settled.
    pub fn portal_reading(&self, portal: &Name) -> Option<&Arc<Reading>> {
        self.names.portal_reading(portal)
    }

    /// What `call` would be recorded as. This is certain only once settled.
    pub fn statement(&self, call: Frame) -> Statement {
        match call.tag {
            b'E' => self.names.bound(&request::name(&mut Reader(call.body))),
            _ => request::simple_statement(call),
        }
    }

    /// The call that is running.
    pub fn judged(&mut self) -> Option<Judged<'_>> {
        self.running()?.judged()
    }

    /// Gives the call that is running, if this is its command's first write in that transaction.
    pub fn stamp(&mut self, write: Write) -> Option<Judged<'_>> {
        let call = self.running()?;
        call.stamp(write).then(|| call.judged()).flatten()
    }

    /// The next call is the gateway's second try of the last.
    pub fn repeat(&mut self) {
        self.is_repeating = true;
    }

    /// The calls that have ended since this was last asked.
    pub fn take_recorded(&mut self) -> Vec<Recorded> {
        mem::take(&mut self.recorded)
    }

    pub fn client_sent(
        &mut self,
        frame: Frame,
        now: Timestamp,
        reading: Option<Arc<Reading>>,
        ruling: Option<Arc<Ruling>>,
    ) {
        let Some(request) = Request::read(frame, self.unique(now), reading, ruling) else { return };
        if self.waiting.is_empty() {
            self.outlook.clear();
        }
        self.outlook.sent(&request, &self.names);
        self.is_in_transaction |= request.is_call();
        match (self.mode, &request) {
            (Mode::Copying, Request::CopyEnd) => self.mode = Mode::Answering,
            (Mode::Copying, Request::Sync) => {}
            (Mode::SkippingToSync, Request::Sync) => {
                self.mode = Mode::Answering;
                self.waiting.push_back(request);
            }
            (Mode::SkippingToSync, _) => {}
            (_, Request::CopyEnd) if self.waiting.is_empty() => {}
            _ => self.waiting.push_back(request),
        }
    }

    /// Fails if `frame` answers nothing that was asked: going on would record falsehoods.
    pub fn server_sent(&mut self, frame: Frame) -> Result<(), Fatal> {
        self.follow(frame).inspect_err(|_| self.out_of_step = true)
    }

    /// Like `server_sent`, for an error of the gateway's own. At a Sync it belongs to no call, and the
    /// calls before it have been recorded as done, so it becomes one.
    pub fn refused(&mut self, error: Frame) -> Result<(), Fatal> {
        if self.is_syncing() {
            let statement = Statement { sql: "COMMIT -- implicit".to_owned(), ..Statement::default() };
            let mut call = OpenCall::new(self.unique(self.last_sent), statement, None);
            call.fail(&Report::read(error.body));
            self.record([call]);
        }
        self.server_sent(error)
    }

    /// No two calls share a time, so sorting by it gives the order in which they began.
    fn unique(&mut self, now: Timestamp) -> Timestamp {
        self.last_sent = now.max(self.last_sent.checked_add(SignedDuration::from_nanos(1)).unwrap_or(now));
        self.last_sent
    }

    fn follow(&mut self, frame: Frame) -> Result<(), Fatal> {
        let mut reader = Reader(frame.body);
        match frame.tag {
            b'S' => self.dialect.set(reader.string(), reader.string()),
            b'E' => self.error(&Report::read(frame.body)),
            b'Z' => self.ready(reader.u8()),
            b'G' => self.copy_in(),
            b'C' => self.complete(Some(&String::from_utf8_lossy(reader.string())))?,
            b'V' => self.complete(Some("FUNCTION CALL"))?,
            b'I' => self.complete(None)?,
            b't' => {
                if let Some(Request::Describe(Target::Statement(name))) = self.waiting.front() {
                    self.names.describe(name, display::types(&mut reader));
                }
            }
            b'T' | b'n' => drop(self.waiting.pop_front_if(|request| matches!(request, Request::Describe(_)))),
            b'1' | b'2' | b'3' | b's' => match (frame.tag, self.waiting.pop_front()) {
                (b'1', Some(request @ Request::Parse { .. }))
                | (b'2', Some(request @ Request::Bind { .. }))
                | (b'3', Some(request @ Request::Close(_))) => self.apply(request),
                (b's', Some(Request::Execute { portal, max_rows, ruling, at })) => {
                    self.names.running(&portal, at, &ruling).rows_fetched += u64::from(max_rows);
                }
                (_, request) => {
                    request.into_iter().for_each(|request| self.waiting.push_front(request));
                    return Err(out_of_step());
                }
            },
            _ => {}
        }
        while self.waiting.pop_front_if(|request| matches!(request, Request::CopyEnd)).is_some() {}
        Ok(())
    }

    /// Records whatever was sent and not answered, since any of it may have run.
    pub fn disconnect(&mut self) {
        while let Some(request) = self.waiting.pop_front() {
            self.apply(request);
        }
        self.close_portals();
    }

    /// Takes `request` as carried out, with nothing more to be heard of it.
    fn apply(&mut self, request: Request) {
        let unfinished = match request {
            Request::Parse { name, prepared, .. } => return self.names.prepare(name, prepared),
            Request::Bind { portal, statement, values, .. } => self.names.bind(portal, &statement, values),
            Request::Close(target) => self.names.close(&target),
            Request::Simple { call, .. } => Some(call),
            Request::Execute { portal, ruling, at, .. } => {
                self.names.running(&portal, at, &ruling);
                None
            }
            Request::Describe(_) | Request::Sync | Request::CopyEnd => None,
        };
        self.record(unfinished.map(OpenCall::cut_off));
    }

    fn record(&mut self, calls: impl IntoIterator<Item = OpenCall>) {
        for call in calls {
            let mut recorded = call.record(self.connection, self.unwatched.clone());
            recorded.call.repeats = mem::take(&mut self.is_repeating);
            self.recorded.push(recorded);
        }
    }

    fn close_portals(&mut self) {
        let mut suspended: Vec<_> = self.names.close_portals().map(OpenCall::cut_off).collect();
        suspended.sort_by_key(|call| call.at);
        self.record(suspended);
    }

    fn running(&mut self) -> Option<&mut OpenCall> {
        match self.waiting.front_mut()? {
            Request::Simple { call, .. } => Some(call),
            Request::Execute { portal, ruling, at, .. } => Some(self.names.running(portal, *at, ruling)),
            _ => None,
        }
    }

    /// An empty query has no tag.
    fn complete(&mut self, tag: Option<&str>) -> Result<(), Fatal> {
        let call = self.running().ok_or_else(out_of_step)?;
        if let Some(tag) = tag {
            call.complete(tag);
            if matches!(tag, "DEALLOCATE" | "DEALLOCATE ALL" | "DISCARD ALL") {
                let sql = call.statement.sql.clone();
                self.names.deallocate(tag, &sql);
            }
        }
        self.end_command();
        Ok(())
    }

    /// An Execute ends with its one command, whereas a Query goes on until ReadyForQuery.
    fn end_command(&mut self) {
        if let Some(Request::Simple { answered, .. }) = self.waiting.front_mut() {
            *answered = true;
        } else if let Some(Request::Execute { portal, .. }) = self.waiting.pop_front() {
            let call = self.names.take_call(&portal);
            self.record(call);
        }
    }

    fn error(&mut self, error: &Report) {
        self.backend_exiting |= matches!(error.severity, b"FATAL" | b"PANIC");
        if self.mode == Mode::Copying {
            self.mode = Mode::Answering;
        }
        let skips = !matches!(self.waiting.front(), None | Some(Request::Sync | Request::Simple { .. }));
        if let Some(call) = self.running() {
            call.fail(error);
            self.end_command();
        } else if skips && let Some(mut call) = self.take_refused() {
            call.fail(error);
            self.record([call]);
        }
        if skips {
            while self.waiting.pop_front_if(|request| !matches!(request, Request::Sync)).is_some() {}
            if self.waiting.is_empty() {
                self.mode = Mode::SkippingToSync;
            }
        }
    }

    /// A statement refused at Parse or Bind never reaches its Execute, but it was still attempted.
    fn take_refused(&mut self) -> Option<OpenCall> {
        match self.waiting.pop_front()? {
            Request::Parse { prepared, at, .. } => {
                Some(OpenCall::new(at, Statement { sql: prepared.sql, ..Statement::default() }, None))
            }
            Request::Bind { statement, values, at, .. } => {
                Some(OpenCall::new(at, self.names.statement(&statement, values), None))
            }
            _ => None,
        }
    }

    fn copy_in(&mut self) {
        while matches!(self.waiting.get(1), Some(Request::Sync)) {
            self.waiting.remove(1);
        }
        if matches!(self.waiting.get(1), Some(Request::CopyEnd)) {
            self.waiting.remove(1);
        } else {
            self.mode = Mode::Copying;
        }
    }

    fn ready(&mut self, status: u8) {
        let is_over =
            |request: &mut Request| matches!(request, Request::Sync | Request::Simple { answered: true, .. });
        let over = self.waiting.pop_front_if(is_over);
        // A COPY that fails before it reads anything answers the Sync that it would have ignored.
        if over.is_none() && self.mode == Mode::SkippingToSync {
            self.mode = Mode::Answering;
        }
        if status == b'I' {
            self.is_in_transaction = self.waiting.iter().any(Request::is_call);
            self.close_portals();
        }
        if let Some(Request::Simple { call, .. }) = over {
            self.record([call]);
        }
    }
}

fn out_of_step() -> Fatal {
    Fatal::new("08P01", "Recant cannot tell which request Postgres is answering", "Connect again.")
}
