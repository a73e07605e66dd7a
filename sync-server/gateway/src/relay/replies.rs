//! From Postgres to the client, with each call recorded before its last reply goes out.

use std::time::Duration;

use recant_connect::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc::Sender;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::sifter::Sifter;
use super::{Relay, recycle};
use crate::lock;
use crate::protocol::message::Fatal;
use crate::tracker::Recorded;

/// Replies that nobody will read are followed this far, to learn how the calls ended.
const MAX_UNHEARD_BYTES: usize = 16 << 20;
/// How long a client that has asked to cancel is still kept waiting for the recorder.
const CANCEL_PATIENCE: Duration = Duration::from_secs(1);
const FAREWELL_PATIENCE: Duration = Duration::from_millis(200);

pub struct Replies<'a> {
    relay: &'a Relay,
    calls: &'a Sender<Recorded>,
    client: Option<WriteHalf<Box<dyn Stream>>>,
    /// Whether the client has been given only whole messages.
    may_interject: bool,
    sifter: Sifter<'a>,
    unheard: usize,
}

impl<'a> Replies<'a> {
    pub fn new(relay: &'a Relay, client: WriteHalf<Box<dyn Stream>>, calls: &'a Sender<Recorded>) -> Self {
        Self {
            relay,
            calls,
            client: Some(client),
            may_interject: true,
            sifter: Sifter::new(relay),
            unheard: 0,
        }
    }

    /// Runs until Postgres hangs up, or nothing more can be learnt from it.
    pub async fn carry(
        &mut self,
        mut server: ReadHalf<Box<dyn Stream>>,
        mut buffer: Vec<u8>,
        draining: &CancellationToken,
    ) {
        // A token of its own, so that connections do not queue for one lock at every message.
        let draining = draining.child_token();
        let mut drain_begun = std::pin::pin!(draining.cancelled());
        loop {
            match self.sifter.sift(&buffer) {
                Ok(used) => recycle(&mut buffer, used),
                Err(reason) => return self.relay.dismiss(reason),
            }
            if let Some(question) = self.sifter.question.take() {
                self.sifter.stopped = self.relay.judge.weigh(question).await.err();
                continue;
            }
            if self.sifter.may_interject() {
                self.sifter.outgoing.append(&mut lock(&self.relay.notices));
            }
            if std::mem::take(&mut self.sifter.went_idle) {
                self.relay.close_bracket().await;
            }
            self.record().await;
            self.send().await;
            if self.unheard > MAX_UNHEARD_BYTES {
                return;
            }
            // Here the client has been given every answer that has come, that of its commit too.
            let is_draining = draining.is_cancelled();
            if is_draining {
                self.relay.dismiss_if_between_transactions();
            }
            tokio::select! {
                biased;
                read = server.read_buf(&mut buffer) => if !matches!(read, Ok(1..)) { return },
                () = self.relay.has_notices.notified() => {}
                () = &mut drain_begun, if !is_draining => {}
                () = self.relay.dismissed.cancelled(), if self.client.is_some() => self.hang_up().await,
                () = self.relay.abandoned.cancelled(), if self.client.is_none() => return,
            }
        }
    }

    pub async fn finish(mut self) {
        self.record().await;
        self.hang_up().await;
    }

    async fn record(&mut self) {
        let (relay, calls) = (self.relay, self.calls);
        let mut ended = lock(&relay.tracker).take_recorded();
        ended.iter_mut().for_each(|call| relay.pass.databases.follow(&mut call.effects));
        for mut call in ended {
            call.call.unheard = relay.deserted.is_cancelled() || relay.dismissed.is_cancelled();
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
        if self.sifter.outgoing.is_empty() {
            return;
        }
        if self.relay.dismissed.is_cancelled() {
            self.hang_up().await;
        }
        if let Some(client) = &mut self.client {
            let write = async {
                client.write_all(&self.sifter.outgoing).await?;
                client.flush().await
            };
            if let Some(Ok(())) = self.relay.dismissed.run_until_cancelled(write).await {
                self.may_interject = self.sifter.may_interject();
            } else {
                self.may_interject = false;
                self.relay.dismissed.cancel();
                self.hang_up().await;
            }
        } else {
            self.unheard += self.sifter.outgoing.len();
        }
        self.sifter.outgoing.clear();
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
