//! Sorts Postgres's replies into those for the client, those for the judge, and those that must
//! wait for a commit.

use std::mem;

use super::Relay;
use super::attempt::{Attempt, Reply};
use crate::judge::{News, Stopped};
use crate::lock;
use crate::protocol::frame::{Frame, Framer, HEADER_BYTES, server_need};
use crate::protocol::message::{Fatal, Refusal};
use crate::protocol::reader::Report;
use crate::protocol::signal::Signal;
use crate::tracker::Tracker;

/// A statement that returns more is passed on as it comes, and so is not tried again.
const MAX_WITHHELD_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Forward,
    Withhold,
    Swallow,
}

pub struct Sifter<'a> {
    relay: &'a Relay,
    framer: Framer,
    /// For the message now passing.
    route: Route,
    withheld: Vec<u8>,
    /// Whether the client is to hear nothing more of this try.
    is_held: bool,
    pub outgoing: Vec<u8>,
    /// Whether the backend has said that it is outside a transaction.
    pub went_idle: bool,
    /// Sifting stops at one, as the backend waits for its answer.
    pub question: Option<Vec<u8>>,
    /// Why the last question was answered with no.
    pub stopped: Option<Stopped>,
}

impl<'a> Sifter<'a> {
    pub fn new(relay: &'a Relay) -> Self {
        Self {
            relay,
            framer: Framer::new(server_need),
            route: Route::Forward,
            withheld: Vec::new(),
            is_held: false,
            outgoing: Vec::new(),
            went_idle: false,
            question: None,
            stopped: None,
        }
    }

    /// Whether a message of the gateway's own would land between two of Postgres's.
    pub fn may_interject(&self) -> bool {
        self.framer.is_between_messages() || self.route != Route::Forward
    }

    /// Returns how much of `input` was used.
    pub fn sift(&mut self, input: &[u8]) -> Result<usize, Fatal> {
        let mut tracker = lock(&self.relay.tracker);
        let mut used = 0;
        while self.question.is_none()
            && let Some(piece) = self.framer.next(&input[used..])?
        {
            if let Some(frame) = piece.frame {
                self.route = self.follow(frame, &mut tracker)?;
            }
            if self.route == Route::Withhold && self.withheld.len() > MAX_WITHHELD_BYTES {
                *lock(&self.relay.attempt) = Attempt::None;
                self.route = self.release();
            }
            match self.route {
                Route::Forward => self.outgoing.extend_from_slice(piece.bytes),
                Route::Withhold => self.withheld.extend_from_slice(piece.bytes),
                Route::Swallow => {}
            }
            used += piece.bytes.len();
        }
        self.relay.answered.notify_one();
        Ok(used)
    }

    fn follow(&mut self, frame: Frame, tracker: &mut Tracker) -> Result<Route, Fatal> {
        let relay = self.relay;
        let report = matches!(frame.tag, b'E' | b'N').then(|| Report::read(frame.body)).unwrap_or_default();
        match Signal::of(&report) {
            Some(Signal::Stamp(write)) => {
                if let Some(call) = tracker.stamp(write) {
                    relay.judge.hear(News::Wrote(write.xid, call));
                }
                return Ok(Route::Swallow);
            }
            Some(Signal::Tally(body)) => {
                relay.judge.hear(News::Tallied(body, tracker.judged()));
                return Ok(Route::Swallow);
            }
            Some(Signal::Question(body)) => {
                self.question = Some(body.to_vec());
                return Ok(Route::Swallow);
            }
            Some(Signal::Refused) => {
                if let Some(stopped) = self.stopped.take() {
                    return self.stop(stopped, tracker);
                }
            }
            None => {}
        }
        if report.severity == b"ERROR"
            && let Some(refusal) = lock(&relay.refusal).take()
        {
            return self.stop(refusal.into(), tracker);
        }

        tracker.server_sent(frame)?;
        if frame == (Frame { tag: b'Z', body: b"I" }) {
            self.went_idle = true;
            relay.judge.hear(News::Idle);
        }
        let was_bound_again =
            matches!(frame.tag, b'2' | b'Z') && mem::take(&mut *lock(&relay.is_bound_again));
        Ok(match frame.tag {
            b'2' if was_bound_again => Route::Swallow,
            b'Z' if mem::take(&mut self.is_held) => Route::Swallow,
            // It ends something that came before the statement, such as a driver's Close.
            b'Z' if !tracker.is_settled() && self.withheld.is_empty() => Route::Forward,
            // Some drivers take this for success, and never see an error at the Sync that commits.
            b'C' if tracker.is_syncing() && relay.judge.may_hold() => Route::Withhold,
            tag => {
                let reply = lock(&relay.attempt).replied(tag);
                match reply {
                    Reply::Pass => Route::Forward,
                    Reply::Withhold => Route::Withhold,
                    Reply::Release => self.release(),
                }
            }
        })
    }

    /// Exchanges Postgres's error for the gateway's own, or for a second try.
    fn stop(&mut self, stopped: Stopped, tracker: &mut Tracker) -> Result<Route, Fatal> {
        let error = Refusal::encode(stopped.refusal());
        tracker.refused(Frame { tag: b'E', body: &error[HEADER_BYTES..] })?;
        // Rows that never came to be are not the client's to see.
        self.withheld.clear();
        self.is_held = match stopped {
            Stopped::Held(hold) => lock(&self.relay.attempt).hold(hold),
            Stopped::Refused(_) => false,
        };
        if self.is_held {
            self.relay.held.notify_one();
        } else {
            self.outgoing.extend(error);
        }
        Ok(Route::Swallow)
    }

    fn release(&mut self) -> Route {
        self.outgoing.extend(mem::take(&mut self.withheld));
        Route::Forward
    }
}
