//! Follows one connection's messages and says which calls they amount to. It does no I/O.
//!
//! Postgres answers in order, so requests wait in a queue, and each takes effect only when its
//! answer arrives.

mod call;
mod display;
mod names;
mod request;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use recant_shared::chunk::Statement;

use self::call::OpenCall;
pub use self::call::Recorded;
use self::names::Names;
use self::request::{Request, Target};
use crate::protocol::frame::Frame;
use crate::protocol::message::Fatal;
use crate::protocol::reader::{Reader, Report};
use crate::sql::Reading;

/// Far more answers than Postgres's 8 KB output buffer can hold back, so waiting for the queue to
/// shorten never waits on a Sync that has not been read yet.
const BACKLOG: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Forward,
    Swallow,
}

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
    /// Whether a waiting Parse or Bind may give a portal a statement that needs clearance.
    clearance_pending: bool,
    mode: Mode,
    names: Names,
    last_sent: Timestamp,
    backend_exiting: bool,
    out_of_step: bool,
    recorded: Vec<Recorded>,
}

impl Tracker {
    pub fn new(connection: u32, unwatched: Option<String>) -> Self {
        Self { connection, unwatched, ..Self::default() }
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

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// What `execute` would run. This is certain only once settled.
    pub fn portal_reading(&self, execute: Frame) -> Option<Arc<Reading>> {
        self.names.portal_reading(&request::name(&mut Reader(execute.body))).cloned()
    }

    /// Whether `execute` could need clearance, however the waiting requests turn out.
    pub fn may_need_clearance(&self, execute: Frame) -> bool {
        self.clearance_pending
            || self.portal_reading(execute).is_some_and(|reading| reading.needs_clearance())
    }

    /// The calls that have ended since this was last asked.
    pub fn take_recorded(&mut self) -> Vec<Recorded> {
        mem::take(&mut self.recorded)
    }

    pub fn client_sent(&mut self, frame: Frame, now: Timestamp, reading: Option<Arc<Reading>>) {
        // No two calls share a time, so sorting by it gives the order in which they began.
        let at = now.max(self.last_sent.checked_add(SignedDuration::from_nanos(1)).unwrap_or(now));
        let Some(request) = Request::read(frame, at, reading) else { return };
        self.last_sent = at;
        let pending = match &request {
            Request::Parse { prepared, .. } => prepared.reading.as_ref(),
            Request::Bind { statement, .. } => self.names.statement_reading(statement),
            _ => None,
        };
        self.clearance_pending &= !self.waiting.is_empty();
        self.clearance_pending |= pending.is_some_and(|reading| reading.needs_clearance());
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
    pub fn server_sent(&mut self, frame: Frame) -> Result<Route, Fatal> {
        self.follow(frame).inspect_err(|_| self.out_of_step = true)
    }

    fn follow(&mut self, frame: Frame) -> Result<Route, Fatal> {
        let mut reader = Reader(frame.body);
        match frame.tag {
            b'N' => return Ok(self.notice(&Report::read(frame.body))),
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
                (b's', Some(Request::Execute { portal, max_rows, at })) => {
                    self.names.running(&portal, at).rows_fetched += u64::from(max_rows);
                }
                (_, request) => {
                    request.into_iter().for_each(|request| self.waiting.push_front(request));
                    return Err(out_of_step());
                }
            },
            _ => {}
        }
        while self.waiting.pop_front_if(|request| matches!(request, Request::CopyEnd)).is_some() {}
        Ok(Route::Forward)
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
            Request::Execute { portal, at, .. } => {
                self.names.running(&portal, at);
                None
            }
            Request::Describe(_) | Request::Sync | Request::CopyEnd => None,
        };
        self.record(unfinished.map(OpenCall::cut_off));
    }

    fn record(&mut self, calls: impl IntoIterator<Item = OpenCall>) {
        self.recorded
            .extend(calls.into_iter().map(|call| call.record(self.connection, self.unwatched.clone())));
    }

    fn close_portals(&mut self) {
        let mut suspended: Vec<_> = self.names.close_portals().map(OpenCall::cut_off).collect();
        suspended.sort_by_key(|call| call.at);
        self.record(suspended);
    }

    fn running(&mut self) -> Option<&mut OpenCall> {
        match self.waiting.front_mut()? {
            Request::Simple { call, .. } => Some(call),
            Request::Execute { portal, at, .. } => Some(self.names.running(portal, *at)),
            _ => None,
        }
    }

    fn notice(&mut self, notice: &Report) -> Route {
        let Some(write) = call::stamp(notice) else { return Route::Forward };
        if let Some(call) = self.running() {
            call.stamp(write);
        }
        Route::Swallow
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
