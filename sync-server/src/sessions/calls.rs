//! Writes what the gateway saw to the log, just behind the agent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use recant_gateway::{Presence, Recorded};
use recant_shared::chunk::StatementChunk;
use recant_shared::gate::Ruling;
use recant_shared::id::{Digest, Fingerprint};
use recant_shared::ledger::Event;
use recant_shared::session::Call;
use sha2::Sha256;
use tokio::sync::{mpsc, oneshot};

use super::scratch;
use crate::error::{Error, Result};
use crate::ledger::{Appender, Ledger};
use crate::passes::Pass;

/// When this many calls wait for the store, the agent waits too.
const BACKLOG: usize = 1024;
const BATCH_CALLS: usize = 512;
/// Lets a burst of calls share one record.
const GATHER_FOR: Duration = Duration::from_millis(20);
const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Recorder {
    flushes: mpsc::Sender<oneshot::Sender<()>>,
}

/// The gateway's ends of a recorder's channels.
pub struct Inlets {
    pub calls: mpsc::Sender<Recorded>,
    pub presence: mpsc::UnboundedSender<Presence>,
}

struct Recording {
    ledger: Ledger,
    pass: Pass,
    calls: mpsc::Receiver<Recorded>,
    presence: mpsc::UnboundedReceiver<Presence>,
    flushes: mpsc::Receiver<oneshot::Sender<()>>,
}

impl Recorder {
    /// It runs until the gateway drops the sender of calls.
    pub fn start(ledger: Ledger, pass: Pass) -> (Self, Inlets) {
        let (calls, presence, flushes) =
            (mpsc::channel(BACKLOG), mpsc::unbounded_channel(), mpsc::channel(1));
        tokio::spawn(
            Recording { ledger, pass, calls: calls.1, presence: presence.1, flushes: flushes.1 }.run(),
        );
        (Self { flushes: flushes.0 }, Inlets { calls: calls.0, presence: presence.0 })
    }

    /// Returns once every call answered so far is in the log.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.flushes.send(done).await.is_ok() {
            self.answer_or_end(flushed).await;
        }
    }

    /// A request that is sent just as the recording ends stays in the channel, neither answered nor dropped.
    async fn answer_or_end(&self, flushed: oneshot::Receiver<()>) {
        tokio::select! {
            _ = flushed => {}
            () = self.flushes.closed() => {}
        }
    }
}

impl Recording {
    async fn run(mut self) {
        let mut is_over = false;
        while !is_over {
            let (mut calls, mut presence, mut flush) = (Vec::new(), Vec::new(), None);
            tokio::select! {
                count = self.calls.recv_many(&mut calls, BATCH_CALLS) => is_over = count == 0,
                Some(change) = self.presence.recv() => presence.push(change),
                Some(done) = self.flushes.recv() => flush = Some(done),
            }
            if (1..BATCH_CALLS).contains(&calls.len()) {
                tokio::time::sleep(GATHER_FOR).await;
            }
            // In this order, so that a backend is never forgotten before its last call is stored.
            presence.extend(std::iter::from_fn(|| self.presence.try_recv().ok()));
            calls.extend((0..self.calls.len()).map_while(|_| self.calls.try_recv().ok()));
            self.store(&calls, &presence).await;

            let waiting = presence.into_iter().filter_map(|change| match change {
                Presence::Arrived { noted, .. } => Some(noted),
                Presence::Left { .. } => None,
            });
            for waiter in waiting.chain(flush) {
                let _waiter_gone = waiter.send(());
            }
        }
    }

    async fn store(&self, calls: &[Recorded], presence: &[Presence]) {
        if calls.is_empty() && presence.is_empty() {
            return;
        }
        let mut attempted = None;
        while let Err(error) = self.try_storing(calls, presence, &mut attempted).await {
            tracing::warn!(pass = %self.pass.id, error = ?error.to_string(), "calls are waiting for the store");
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// A commit may work and its answer be lost. The chunk that was `attempted` shows whether it did.
    async fn try_storing(
        &self,
        calls: &[Recorded],
        presence: &[Presence],
        attempted: &mut Option<Digest>,
    ) -> Result<()> {
        let Self { ledger, pass, .. } = self;
        let mut client = ledger.store.client().await?;
        let mut log = ledger.begin(&mut client, pass.org).await?;
        if let Some(chunk) = *attempted
            && Ledger::has_chunk(&log.store, pass.org, chunk).await?
        {
            return Ok(());
        }
        if !calls.is_empty() {
            *attempted = append_calls(ledger, &mut log, pass, calls).await?;
        }
        for change in presence {
            pass.note_presence(&log.store, change).await?;
        }
        log.commit().await
    }
}

/// Gives the chunk of their statements. The log's lock also guards seals, so the session found
/// open here is still open at the commit.
pub async fn append_calls(
    ledger: &Ledger,
    log: &mut Appender<'_>,
    pass: &Pass,
    batch: &[Recorded],
) -> Result<Option<Digest>> {
    let Some(session) = pass.open_session(&log.store).await? else { return Ok(None) };
    let chunk =
        StatementChunk { statements: batch.iter().map(|recorded| recorded.statement.clone()).collect() };
    let statements = ledger.put_chunk(&log.store, pass.org, &chunk).await?;

    let (mut rulings, mut places) = (Vec::new(), HashMap::new());
    let mut place = |ruling: &Arc<Ruling>| {
        *places.entry(ruling.clone()).or_insert_with(|| {
            rulings.push(Ruling::clone(ruling));
            rulings.len() - 1
        })
    };
    let complete = |recorded: &Recorded| {
        let (ruling, fingerprint) = (recorded.ruling.as_ref().map(&mut place), fingerprint(pass, recorded)?);
        Ok(Call { ruling, fingerprint, ..recorded.call.clone() })
    };
    let calls = batch.iter().map(complete).collect::<Result<_>>()?;
    log.append(Event::Calls { session, pass: pass.id, calls, rulings, statements }).await?;
    scratch::record(log, pass, session, batch).await?;
    Ok(Some(statements))
}

/// Keyed by the pass's password, so that no reader of the log can test a guess at the statement.
fn fingerprint(pass: &Pass, Recorded { call, statement, .. }: &Recorded) -> Result<Option<Fingerprint>> {
    if !call.has_written() {
        return Ok(None);
    }
    let mut mac =
        Hmac::<Sha256>::new_from_slice(pass.secrets.password.as_bytes()).map_err(Error::internal)?;
    mac.update(&serde_json::to_vec(&(statement.sql.trim().trim_end_matches(';'), &statement.parameters))?);
    Ok(mac.finalize().into_bytes().first_chunk().copied().map(Fingerprint))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_flush_that_crosses_the_end_of_the_recording_returns() {
        let ((flushes, recording), (done, flushed)) = (mpsc::channel(1), oneshot::channel());
        let recorder = Recorder { flushes };
        let place = recorder.flushes.reserve().await.unwrap();
        drop(recording);
        place.send(done);
        assert_eq!(recorder.answer_or_end(flushed).now_or_never(), Some(()));
    }
}
