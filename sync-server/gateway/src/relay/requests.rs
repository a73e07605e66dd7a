//! From the client to Postgres.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use recant_connect::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use super::clearance::{Bracket, stand_in};
use super::{Relay, recycle};
use crate::lock;
use crate::protocol::frame::{Frame, Framer, client_need};
use crate::protocol::message::{Fatal, message};
use crate::sql::Reading;
use crate::tracker::Mode;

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
    server: WriteHalf<Box<dyn Stream>>,
    /// How much of the client's buffer has been dealt with.
    passed: usize,
    /// Whether the last message may have ended a transaction.
    may_go_idle: bool,
}

pub async fn carry(relay: &Relay, client: ReadHalf<Box<dyn Stream>>, server: WriteHalf<Box<dyn Stream>>) {
    let mut requests = Requests { relay, server, passed: 0, may_go_idle: false };
    tokio::select! {
        biased;
        () = relay.dismissed.cancelled() => {}
        Err(stop) = requests.forward(client) => if let Stop::Dismissed(reason) = stop { relay.dismiss(reason) },
    }
    // The backend finishes what it has been sent, and then finds that its client has gone.
    let _ = requests.server.shutdown().await;
}

impl Requests<'_> {
    async fn forward(&mut self, mut client: ReadHalf<Box<dyn Stream>>) -> Result<(), Stop> {
        let (mut framer, mut buffer) = (Framer::new(client_need), Vec::new());
        loop {
            recycle(&mut buffer, std::mem::take(&mut self.passed));
            if client.read_buf(&mut buffer).await? == 0 {
                return Err(Stop::Disconnected);
            }
            while lock(&self.relay.tracker).is_backlogged() {
                self.relay.answered.notified().await;
            }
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

    /// Whether `frame` may go on. Every message passes here before Postgres sees it.
    async fn admit(&mut self, frame: Frame<'_>, earlier: &[u8]) -> Result<bool, Stop> {
        let relay = self.relay;
        let reading = relay.read(frame).await;
        let needs_clearance = match frame.tag {
            b'Q' => reading.as_deref().is_some_and(Reading::needs_clearance),
            b'E' => lock(&relay.tracker).may_need_clearance(frame),
            _ => false,
        };
        if needs_clearance || (self.may_go_idle && *lock(&relay.bracket) != Bracket::Closed) {
            self.settle(earlier).await?;
        }
        let is_admitted = !needs_clearance || self.clear(frame, reading.clone()).await?;

        let _gate = relay.gate.lock().await;
        lock(&relay.tracker).client_sent(frame, Timestamp::now(), reading);
        self.may_go_idle = matches!(frame.tag, b'Q' | b'S' | b'F' | b'c' | b'f');
        Ok(is_admitted)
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

    async fn clear(&mut self, frame: Frame<'_>, own: Option<Arc<Reading>>) -> Result<bool, Stop> {
        let (mode, reading) = {
            let tracker = lock(&self.relay.tracker);
            (tracker.mode(), own.or_else(|| tracker.portal_reading(frame)))
        };
        let Some(reading) = reading.filter(|reading| reading.needs_clearance()) else { return Ok(true) };
        match mode {
            Mode::Answering => {
                let refusal = self.relay.clear(&reading).await.err();
                let is_cleared = refusal.is_none();
                *lock(&self.relay.refusal) = refusal;
                Ok(is_cleared)
            }
            // Postgres will discard it, and the stand-in too.
            Mode::SkippingToSync => Ok(false),
            Mode::Copying => Err(Stop::Dismissed(Fatal::violation("a statement arrived during COPY"))),
        }
    }

    /// Sends what is left of the client's `bytes`, and then the gateway's `own`.
    async fn pass_on(&mut self, bytes: &[u8], own: &[u8]) -> io::Result<()> {
        self.server.write_all(&bytes[self.passed..]).await?;
        self.passed = bytes.len();
        self.server.write_all(own).await?;
        self.server.flush().await
    }
}
