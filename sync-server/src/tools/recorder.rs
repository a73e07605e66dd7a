//! Writes calls to the log: one that writes before it runs, and every call just after it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use recant_shared::id::{Digest, OrgId, PassId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use recant_shared::tool::{Exchange, Fate, ToolChunk, ToolRecord};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Answer, Refusal};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::passes::Pass;
use crate::store::TextColumns;

/// Calls that are under way or wait for the store. Past this, new ones wait too.
const BACKLOG: usize = 2048;
const BATCH_CALLS: usize = 256;
/// Lets a burst of calls share one entry, unless someone is waiting for it.
const GATHER_FOR: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_AT_CLOSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Recorders {
    ledger: Ledger,
    by_org: Arc<Mutex<HashMap<OrgId, Recorder>>>,
}

#[derive(Clone)]
pub struct Recorder(mpsc::Sender<Note>);

struct Note {
    call: Option<Noted>,
    stored: Option<oneshot::Sender<()>>,
}

struct Noted {
    pass: Option<Arc<Pass>>,
    record: ToolRecord,
    exchange: Exchange,
}

/// A call's record, which is logged as it stands when this is dropped, however that comes about.
pub struct Draft {
    pub record: ToolRecord,
    exchange: Exchange,
    pass: Option<Arc<Pass>>,
    recorder: Recorder,
    place: Option<mpsc::OwnedPermit<Note>>,
}

impl Noted {
    fn pass_id(&self) -> Option<PassId> {
        self.pass.as_ref().map(|pass| pass.id)
    }
}

impl Recorders {
    pub async fn start(ledger: Ledger) -> Result<Self> {
        let mut client = ledger.store.client().await?;
        for row in client.query("SELECT org FROM tool_recorder", &[]).await? {
            let mut log = ledger.begin(&mut client, row.parsed("org")?).await?;
            log.store.execute("DELETE FROM tool_recorder WHERE org = $1", &[&log.org.to_string()]).await?;
            log.append(Event::ToolCallsLost).await?;
            log.commit().await?;
        }
        Ok(Self { ledger, by_org: Arc::default() })
    }

    pub async fn of(&self, org: OrgId) -> Result<Recorder> {
        let mut by_org = self.by_org.lock().await;
        if let Some(recorder) = by_org.get(&org) {
            return Ok(recorder.clone());
        }
        let insert = "INSERT INTO tool_recorder VALUES ($1) ON CONFLICT DO NOTHING";
        self.ledger.store.client().await?.execute(insert, &[&org.to_string()]).await?;
        let (sender, notes) = mpsc::channel(BACKLOG);
        tokio::spawn(record(self.ledger.clone(), org, notes));
        Ok(by_org.entry(org).or_insert(Recorder(sender)).clone())
    }

    pub async fn flush(&self, org: OrgId) {
        let recorder = self.by_org.lock().await.get(&org).cloned();
        if let Some(recorder) = recorder {
            recorder.store(None).await;
        }
    }

    pub async fn close(&self, is_whole: bool) {
        let close = async {
            let by_org = self.by_org.lock().await;
            join_all(by_org.values().map(|recorder| recorder.store(None))).await;
            if is_whole {
                self.ledger.store.client().await?.execute("DELETE FROM tool_recorder", &[]).await?;
            }
            Ok::<_, Error>(())
        };
        let _or_a_gap_at_the_next_start = timeout(PATIENCE_AT_CLOSE, close).await;
    }
}

impl Recorder {
    /// Takes its place in the queue now, so that no call is made that could not be recorded.
    pub async fn draft(&self, pass: Option<Arc<Pass>>, record: ToolRecord, arguments: &str) -> Result<Draft> {
        let place = timeout(PATIENCE, self.0.clone().reserve_owned()).await.ok().and_then(Result::ok);
        let place = Some(place.ok_or_else(behind)?);
        let exchange = Exchange { arguments: Exchange::cut(arguments), answer: String::new() };
        Ok(Draft { record, exchange, pass, recorder: self.clone(), place })
    }

    /// Says whether `call`, and all that was noted before it, is in the log.
    async fn store(&self, call: Option<Noted>) -> bool {
        let (stored, is_stored) = oneshot::channel();
        self.0.send(Note { call, stored: Some(stored) }).await.is_ok() && is_stored.await.is_ok()
    }
}

impl Draft {
    /// Returns once the log says that the call has started.
    pub async fn announce(&self) -> Result<()> {
        let record = ToolRecord { fate: Fate::Started, ..self.record.clone() };
        let noted = Noted { pass: self.pass.clone(), record, exchange: self.exchange.clone() };
        let is_stored = timeout(PATIENCE, self.recorder.store(Some(noted))).await;
        if is_stored == Ok(true) { Ok(()) } else { Err(behind()) }
    }

    pub fn end(mut self, Answer { fate, evidence, text }: Answer) {
        (self.record.fate, self.record.evidence, self.exchange.answer) = (fate, evidence, text);
    }

    pub fn refuse(self, refusal: Refusal) -> Refusal {
        self.end(Answer::claimed(Fate::Refused(refusal.obstacle), &refusal.text));
        refusal
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let exchange = std::mem::take(&mut self.exchange);
        let noted = Noted { pass: self.pass.take(), record: self.record.clone(), exchange };
        if let Some(place) = self.place.take() {
            place.send(Note { call: Some(noted), stored: None });
        }
    }
}

fn behind() -> Error {
    Error::new(Code::StoreUnavailable, "The server cannot write to its log.")
}

async fn record(ledger: Ledger, org: OrgId, mut queue: mpsc::Receiver<Note>) {
    while let Some(first) = queue.recv().await {
        let (mut notes, deadline) = (vec![first], Instant::now() + GATHER_FOR);
        while notes.len() < BATCH_CALLS && notes.last().is_some_and(|note| note.stored.is_none()) {
            let Ok(Some(note)) = timeout_at(deadline, queue.recv()).await else { break };
            notes.push(note);
        }
        notes.extend((notes.len()..BATCH_CALLS).map_while(|_| queue.try_recv().ok()));

        let mut calls: Vec<Noted> = notes.iter_mut().filter_map(|note| note.call.take()).collect();
        calls.sort_by_key(Noted::pass_id);
        let mut attempted = None;
        while let Err(error) = append(&ledger, org, &calls, &mut attempted).await {
            tracing::warn!(%org, error = ?error.to_string(), "tool calls are waiting for the store");
            tokio::time::sleep(RETRY_AFTER).await;
        }
        for stored in notes.into_iter().filter_map(|note| note.stored) {
            let _waiter_gone = stored.send(());
        }
    }
}

/// A commit may work and its answer be lost. The chunk that was `attempted` shows whether it did.
async fn append(ledger: &Ledger, org: OrgId, calls: &[Noted], attempted: &mut Option<Digest>) -> Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, org).await?;
    if let Some(chunk) = *attempted
        && Ledger::has_chunk(&log.store, org, chunk).await?
    {
        return Ok(());
    }
    for calls in calls.chunk_by(|a, b| a.pass_id() == b.pass_id()) {
        let session = match calls.first().and_then(|noted| noted.pass.as_ref()) {
            Some(pass) => pass.open_session(&log.store).await?,
            None => None,
        };
        let chunk = ToolChunk { exchanges: calls.iter().map(|noted| noted.exchange.clone()).collect() };
        let exchanges = *attempted.insert(ledger.put_chunk(&log.store, org, &chunk).await?);
        if session.is_none() {
            let insert = "INSERT INTO loose_chunk VALUES ($1, $2)";
            log.store.execute(insert, &[&org.to_string(), &exchanges.to_string()]).await?;
        }
        let calls = calls.iter().map(|noted| noted.record.clone()).collect();
        log.append(Event::ToolCalls { session, calls, exchanges }).await?;
    }
    log.commit().await
}
