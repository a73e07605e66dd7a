//! From Postgres to the client, with each call recorded before its last reply goes out.

use std::time::Duration;

use recant_connect::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc::Sender;
use tokio::time::{sleep, timeout};

use super::{Relay, recycle};
use crate::lock;
use crate::protocol::frame::{Frame, Framer, HEADER_BYTES, server_need};
use crate::protocol::message::Fatal;
use crate::protocol::reader::Report;
use crate::tracker::{Recorded, Route};

/// Replies that nobody will read are followed this far, to learn how the calls ended.
const MAX_UNHEARD_BYTES: usize = 16 << 20;
/// How long a client that has asked to cancel is still kept waiting for the recorder.
const CANCEL_PATIENCE: Duration = Duration::from_secs(1);
const FAREWELL_PATIENCE: Duration = Duration::from_millis(200);

pub struct Replies<'a> {
    relay: &'a Relay,
    calls: &'a Sender<Recorded>,
    client: Option<WriteHalf<Box<dyn Stream>>>,
    /// Whether a message of the gateway's own would land between two of Postgres's.
    may_interject: bool,
    framer: Framer,
    /// For the message now passing.
    route: Route,
    outgoing: Vec<u8>,
    /// Whether `outgoing` says that the backend is outside a transaction.
    went_idle: bool,
    unheard: usize,
}

impl<'a> Replies<'a> {
    pub fn new(relay: &'a Relay, client: WriteHalf<Box<dyn Stream>>, calls: &'a Sender<Recorded>) -> Self {
        Self {
            relay,
            calls,
            client: Some(client),
            may_interject: true,
            framer: Framer::new(server_need),
            route: Route::Forward,
            outgoing: Vec::new(),
            went_idle: false,
            unheard: 0,
        }
    }

    /// Runs until Postgres hangs up, or nothing more can be learnt from it.
    pub async fn carry(&mut self, mut server: ReadHalf<Box<dyn Stream>>, mut buffer: Vec<u8>) {
        loop {
            match self.sift(&buffer) {
                Ok(used) => recycle(&mut buffer, used),
                Err(reason) => return self.relay.dismiss(reason),
            }
            if std::mem::take(&mut self.went_idle) {
                self.relay.close_bracket().await;
            }
            self.record().await;
            self.send().await;
            if self.unheard > MAX_UNHEARD_BYTES {
                return;
            }
            tokio::select! {
                biased;
                read = server.read_buf(&mut buffer) => if !matches!(read, Ok(1..)) { return },
                () = self.relay.dismissed.cancelled(), if self.client.is_some() => self.hang_up().await,
                () = self.relay.abandoned.cancelled(), if self.client.is_none() => return,
            }
        }
    }

    pub async fn finish(mut self) {
        self.record().await;
        self.hang_up().await;
    }

    /// Moves what is for the client to `outgoing`, and returns how much of `input` was used.
    fn sift(&mut self, input: &[u8]) -> Result<usize, Fatal> {
        let mut tracker = lock(&self.relay.tracker);
        let mut used = 0;
        while let Some(piece) = self.framer.next(&input[used..])? {
            if let Some(frame) = piece.frame {
                self.went_idle |= frame == Frame { tag: b'Z', body: b"I" };
                let is_error = frame.tag == b'E' && Report::read(frame.body).severity == b"ERROR";
                self.route = match is_error.then(|| lock(&self.relay.refusal).take()).flatten() {
                    Some(refusal) => {
                        let error = refusal.encode();
                        tracker.server_sent(Frame { tag: b'E', body: &error[HEADER_BYTES..] })?;
                        self.outgoing.extend(error);
                        Route::Swallow
                    }
                    None => tracker.server_sent(frame)?,
                };
            }
            if self.route == Route::Forward {
                self.outgoing.extend_from_slice(piece.bytes);
            }
            used += piece.bytes.len();
        }
        self.relay.answered.notify_one();
        Ok(used)
    }

    async fn record(&mut self) {
        let (relay, calls) = (self.relay, self.calls);
        let mut ended = lock(&relay.tracker).take_recorded();
        ended.iter_mut().for_each(|call| relay.pass.databases.follow(&mut call.effects));
        for call in ended {
            let cancelled = async {
                relay.cancel_asked.notified().await;
                sleep(CANCEL_PATIENCE).await;
                let message = "canceled while waiting for Recant to record the statement";
                relay.dismiss(Fatal::new("57014", message, "It has already run, and may have committed."));
            };
            // The client may be let go early, but the call is recorded all the same.
            let let_go = async {
                relay.dismissed.run_until_cancelled(cancelled).await;
                self.hang_up().await;
            };
            let mut sending = std::pin::pin!(calls.send(call));
            let sent = tokio::select! {
                biased;
                sent = &mut sending => sent,
                () = let_go => sending.await,
            };
            if sent.is_err() {
                let message = "Recant has stopped recording this session";
                relay.dismiss(Fatal::new("58000", message, "The last statement may have committed."));
            }
        }
    }

    async fn send(&mut self) {
        if self.outgoing.is_empty() {
            return;
        }
        if self.relay.dismissed.is_cancelled() {
            self.hang_up().await;
        }
        if let Some(client) = &mut self.client {
            let write = async {
                client.write_all(&self.outgoing).await?;
                client.flush().await
            };
            if let Some(Ok(())) = self.relay.dismissed.run_until_cancelled(write).await {
                self.may_interject = self.framer.is_between_messages() || self.route == Route::Swallow;
            } else {
                self.may_interject = false;
                self.relay.dismissed.cancel();
                self.hang_up().await;
            }
        } else {
            self.unheard += self.outgoing.len();
        }
        self.outgoing.clear();
    }

    /// Closes the client's side, saying why if that was the gateway's doing.
    async fn hang_up(&mut self) {
        let Some(mut client) = self.client.take() else { return };
        let ended = || Fatal::new("57P01", "the Recant session has ended", "Start another to connect again.");
        let reason = (self.may_interject && self.relay.dismissed.is_cancelled())
            .then(|| self.relay.reason.get_or_init(ended).encode());
        let farewell = async {
            client.write_all(&reason.unwrap_or_default()).await?;
            client.shutdown().await
        };
        let _ = timeout(FAREWELL_PATIENCE, farewell).await;
    }
}
