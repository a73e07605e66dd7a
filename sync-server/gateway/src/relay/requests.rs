//! From the client to Postgres.

use std::io;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use recant_connect::Stream;
use recant_shared::gate::Ruling;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use super::clearance::{Bracket, cancelled, stand_in};
use super::understanding::Understanding;
use super::{Relay, recycle};
use crate::judge::{Hold, Judged, Ruled, Stopped};
use crate::lock;
use crate::protocol::frame::{Frame, Framer, client_need};
use crate::protocol::message::{Fatal, Refusal, message};
use crate::sql::{Memory, Reading};
use crate::tracker::{Mode, Runs};

/// A client that waits is read on, to learn if it goes away. Past this, its held statement fails.
const MAX_READ_AHEAD: usize = 1 << 20;

enum Stop {
    Disconnected,
    Dismissed(Fatal),
}

impl From<io::Error> for Stop {
    fn from(_: io::Error) -> Self {
        Self::Disconnected
    }
}

struct Requests<'a> {
    relay: &'a Relay,
    client: ReadHalf<Box<dyn Stream>>,
    server: WriteHalf<Box<dyn Stream>>,
    /// How much of the client's buffer has been dealt with.
    passed: usize,
    read_ahead: Vec<u8>,
    /// Whether the last message may have ended a transaction.
    may_go_idle: bool,
    memory: Memory,
    understanding: Understanding,
    /// When the present call first waited for a person.
    held_since: Option<Instant>,
    /// What they decided, if the next call is the second try of one that was held at its commit.
    decided: Option<Result<(), Refusal>>,
}

/// How a Query, an Execute or a FunctionCall goes on.
#[derive(Default)]
struct Admission {
    is_refused: bool,
    may_repeat: bool,
    ruling: Option<Arc<Ruling>>,
}

pub async fn carry(relay: &Relay, client: ReadHalf<Box<dyn Stream>>, server: WriteHalf<Box<dyn Stream>>) {
    let mut requests = Requests {
        relay,
        client,
        server,
        passed: 0,
        read_ahead: Vec::new(),
        may_go_idle: false,
        memory: Memory::default(),
        understanding: Understanding::new(relay.pass.databases.place(relay.unwatched.as_deref())),
        held_since: None,
        decided: None,
    };
    tokio::select! {
        biased;
        () = relay.dismissed.cancelled() => {}
        Err(stop) = requests.forward() => if let Stop::Dismissed(reason) = stop { relay.dismiss(reason) },
    }
    relay.deserted.cancel();
    // The backend finishes what it has been sent, and then finds that its client has gone.
    let _ = requests.server.shutdown().await;
}

impl Requests<'_> {
    async fn forward(&mut self) -> Result<(), Stop> {
        let (mut framer, mut buffer) = (Framer::new(client_need), Vec::new());
        loop {
            recycle(&mut buffer, mem::take(&mut self.passed));
            self.receive(&mut buffer).await?;
            let mut used = 0;
            let framed = loop {
                let piece = match framer.next(&buffer[used..]) {
                    Ok(Some(piece)) => piece,
                    rest => break rest,
                };
                let earlier = &buffer[..used];
                used += piece.bytes.len();
                if let Some(frame) = piece.frame
                    && !self.admit(frame, earlier).await?
                {
                    self.pass_on(earlier, &stand_in(frame)).await?;
                    self.passed = used;
                }
            };
            self.pass_on(&buffer[..used], &[]).await?;
            framed.map_err(Stop::Dismissed)?;
        }
    }

    /// Adds to `buffer` what is to be sent next. A statement whose commit was held goes first.
    async fn receive(&mut self, buffer: &mut Vec<u8>) -> Result<(), Stop> {
        let relay = self.relay;
        if self.read_ahead.is_empty() {
            tokio::select! {
                biased;
                read = self.client.read_buf(buffer) => if read? == 0 { return Err(Stop::Disconnected) },
                () = relay.held.notified() => {}
            }
        }
        while lock(&relay.tracker).is_backlogged() {
            relay.answered.notified().await;
        }
        let held = lock(&relay.attempt).take_held();
        if let Some((again, hold)) = held {
            self.settle(&[]).await?;
            self.decided = Some(self.wait(&hold).await?);
            lock(&relay.tracker).repeat();
            *lock(&relay.is_bound_again) = again.starts_with(b"B");
            buffer.splice(..0, again);
        }
        buffer.append(&mut self.read_ahead);
        Ok(())
    }

    /// Whether `frame` may go on. Every message passes here before Postgres sees it.
    async fn admit(&mut self, frame: Frame<'_>, earlier: &[u8]) -> Result<bool, Stop> {
        let relay = self.relay;
        lock(&relay.attempt).crowd();
        self.understanding.follow(frame);
        let reading = relay.read(frame, &mut self.memory).await;
        if self.may_go_idle && *lock(&relay.bracket) != Bracket::Closed {
            self.settle(earlier).await?;
        }
        let admission = match (frame.tag, &reading) {
            (b'Q' | b'F', Some(reading)) => self.judge(frame, reading, earlier).await?,
            (b'E', _) if lock(&relay.tracker).mode() == Mode::SkippingToSync => {
                Admission { is_refused: true, ..Admission::default() }
            }
            (b'E', _) => match self.portal_reading(frame, earlier).await? {
                Some(reading) => self.judge(frame, &reading, earlier).await?,
                None => Admission::default(),
            },
            _ => Admission::default(),
        };

        let _gate = relay.gate.lock().await;
        let mut tracker = lock(&relay.tracker);
        let may_begin = relay.judge.may_hold() && tracker.is_at_rest();
        let mut attempt = lock(&relay.attempt);
        *attempt = mem::take(&mut *attempt).then(frame, may_begin, admission.may_repeat);
        tracker.client_sent(frame, Timestamp::now(), reading, admission.ruling);
        self.may_go_idle = matches!(frame.tag, b'Q' | b'S' | b'F' | b'c' | b'f');
        Ok(!admission.is_refused)
    }

    /// Nothing for a call that has begun already.
    async fn portal_reading(
        &mut self,
        execute: Frame<'_>,
        earlier: &[u8],
    ) -> Result<Option<Arc<Reading>>, Stop> {
        let runs = || lock(&self.relay.tracker).runs(execute);
        if matches!(runs(), Runs::Uncertain) {
            self.settle(earlier).await?;
        }
        match lock(&self.relay.tracker).runs(execute) {
            Runs::Statement(reading) => Ok(Some(reading)),
            Runs::Remainder => Ok(None),
            Runs::Uncertain => Err(during_copy()),
        }
    }

    async fn judge(
        &mut self,
        frame: Frame<'_>,
        reading: &Reading,
        earlier: &[u8],
    ) -> Result<Admission, Stop> {
        let (relay, decided) = (self.relay, self.decided.take());
        if decided.is_none() {
            self.held_since = None;
        }
        if self.understanding.needs_answers(reading) {
            self.settle(earlier).await?;
        }
        let facts = self.understanding.facts(reading, &lock(&relay.tracker));
        let Ruled { ruling, is_cleared } = relay.judge.rule(facts).await;
        let mut is_refused = false;
        if !is_cleared || reading.needs_clearance() || decided.is_some() {
            self.settle(earlier).await?;
            let mode = lock(&relay.tracker).mode();
            is_refused = match mode {
                Mode::Answering => {
                    let refusal = match decided {
                        Some(Err(refusal)) => Some(refusal),
                        _ => self.clear(frame, reading, &ruling, decided.is_some()).await?.err(),
                    };
                    let mut next_error = lock(&relay.refusal);
                    *next_error = refusal;
                    next_error.is_some()
                }
                // Postgres will discard it, and the stand-in too.
                Mode::SkippingToSync => true,
                Mode::Copying => return Err(during_copy()),
            };
        }
        Ok(Admission { is_refused, may_repeat: !is_refused && reading.may_repeat(), ruling: Some(ruling) })
    }

    /// The backend must have answered everything sent so far.
    async fn clear(
        &mut self,
        frame: Frame<'_>,
        reading: &Reading,
        ruling: &Arc<Ruling>,
        is_rerun: bool,
    ) -> Result<Result<(), Refusal>, Stop> {
        let relay = self.relay;
        let statement = lock(&relay.tracker).statement(frame);
        loop {
            let clearing = relay.judge.clear(Judged { statement: &statement, ruling, reading }, is_rerun);
            let hold = match self.attend(clearing).await? {
                Ok(()) => return self.attend(relay.prepare_for(reading)).await,
                Err(Stopped::Refused(refusal)) => return Ok(Err(refusal)),
                Err(Stopped::Held(hold)) => hold,
            };
            // A transaction must not keep its locks while a person thinks.
            let is_at_rest = lock(&relay.tracker).is_at_rest();
            let decision = if is_at_rest { self.wait(&hold).await? } else { Err(hold.retry) };
            if decision.is_err() {
                return Ok(decision);
            }
        }
    }

    async fn wait(&mut self, hold: &Hold) -> Result<Result<(), Refusal>, Stop> {
        let relay = self.relay;
        let since = *self.held_since.get_or_insert_with(Instant::now);
        relay.tell(&hold.notice);
        let decision = self.attend(relay.judge.wait(hold, since)).await?;
        // It is no longer known whether the client is there.
        Ok(if self.read_ahead.len() < MAX_READ_AHEAD { decision } else { Err(hold.retry.clone()) })
    }

    /// Gives `work` up if the client cancels or goes away, since its statement must then not run.
    async fn attend<E: From<Refusal>>(
        &mut self,
        work: impl Future<Output = Result<(), E>>,
    ) -> Result<Result<(), E>, Stop> {
        let (mut work, mut cancel) = (pin!(work), pin!(self.relay.cancel_asked.notified()));
        loop {
            let has_room = self.read_ahead.len() < MAX_READ_AHEAD;
            tokio::select! {
                biased;
                read = self.client.read_buf(&mut self.read_ahead), if has_room => {
                    if read? == 0 {
                        return Err(Stop::Disconnected);
                    }
                }
                () = &mut cancel => return Ok(Err(cancelled().into())),
                outcome = &mut work => return Ok(outcome),
            }
        }
    }

    /// Waits for the answers to all earlier requests. Only they say which statement a portal
    /// holds, and whether the next request will run at all.
    async fn settle(&mut self, earlier: &[u8]) -> io::Result<()> {
        let relay = self.relay;
        let flush = if lock(&relay.tracker).is_settled() { Vec::new() } else { message(b'H', &[]) };
        self.pass_on(earlier, &flush).await?;
        while !lock(&relay.tracker).is_settled() || *lock(&relay.bracket) == Bracket::Closing {
            relay.answered.notified().await;
        }
        Ok(())
    }

    /// Sends what is left of the client's `bytes`, and then the gateway's `own`.
    async fn pass_on(&mut self, bytes: &[u8], own: &[u8]) -> io::Result<()> {
        self.server.write_all(&bytes[self.passed..]).await?;
        self.passed = bytes.len();
        self.server.write_all(own).await?;
        self.server.flush().await
    }
}

fn during_copy() -> Stop {
    Stop::Dismissed(Fatal::violation("a statement arrived during COPY"))
}
