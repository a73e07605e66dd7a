//! Writes what the gateway saw to the log, just behind the agent.

use std::time::Duration;

use recant_gateway::Recorded;
use recant_shared::chunk::{Chunk, StatementChunk};
use recant_shared::id::Digest;
use recant_shared::ledger::Event;
use tokio::sync::{mpsc, oneshot};

use super::scratch;
use crate::error::Result;
use crate::ledger::{Appender, Ledger};
use crate::passes::{Pass, SessionStage};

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

impl Recorder {
    /// It runs until the gateway drops the sender.
    pub fn start(ledger: Ledger, pass: Pass) -> (Self, mpsc::Sender<Recorded>) {
        let (sender, calls) = mpsc::channel(BACKLOG);
        let (flushes, requests) = mpsc::channel(1);
        tokio::spawn(record(ledger, pass, calls, requests));
        (Self { flushes }, sender)
    }

    /// Returns once every call answered so far is in the log.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.flushes.send(done).await.is_ok() {
            let _or_finished = flushed.await;
        }
    }
}

async fn record(
    ledger: Ledger,
    pass: Pass,
    mut calls: mpsc::Receiver<Recorded>,
    mut requests: mpsc::Receiver<oneshot::Sender<()>>,
) {
    loop {
        let mut batch = Vec::new();
        let flush = tokio::select! {
            count = calls.recv_many(&mut batch, BATCH_CALLS) => if count == 0 { return } else { None },
            Some(done) = requests.recv() => Some(done),
        };
        if flush.is_none() && batch.len() < BATCH_CALLS {
            tokio::time::sleep(GATHER_FOR).await;
        }
        batch.extend((0..calls.len()).map_while(|_| calls.try_recv().ok()));
        while let Err(error) = store(&ledger, &pass, &batch).await {
            tracing::warn!(pass = %pass.id, error = ?error.to_string(), "calls are waiting for the store");
            tokio::time::sleep(RETRY_AFTER).await;
        }
        if let Some(done) = flush {
            let _asker_gone = done.send(());
        }
    }
}

async fn store(ledger: &Ledger, pass: &Pass, batch: &[Recorded]) -> Result<()> {
    if batch.is_empty() {
        return Ok(());
    }
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, pass.org).await?;
    append_calls(ledger, &mut log, pass, batch).await?;
    log.commit().await
}

/// The log's lock also guards seals, so the session found open here is still open at the commit.
pub async fn append_calls(
    ledger: &Ledger,
    log: &mut Appender<'_>,
    pass: &Pass,
    batch: &[Recorded],
) -> Result<()> {
    let sessions = pass.sessions(&log.store).await?;
    let Some(session) =
        sessions.iter().find(|session| session.stage == SessionStage::Open).map(|session| session.id)
    else {
        return Ok(());
    };
    let packed =
        StatementChunk { statements: batch.iter().map(|recorded| recorded.statement.clone()).collect() }
            .pack()?;
    let statements = Digest::of(&packed);
    ledger.put_chunks(&log.store, pass.org, &[(statements, packed)]).await?;

    let calls = batch.iter().map(|recorded| recorded.call.clone()).collect();
    log.append(Event::Calls { session, pass: pass.id, calls, statements }).await?;
    scratch::record(log, pass, session, batch).await
}
