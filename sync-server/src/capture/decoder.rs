//! Reads one database's stream into the log. The position in the stream is stored with the
//! entries, and confirmed to Postgres only afterwards, so a restart loses and doubles nothing.

use std::convert::Infallible;
use std::time::Duration;

use recant_shared::id::{Lsn, SessionId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Gap;
use tokio::sync::watch;

use super::assemble::{Assembler, Commit, OpenSession};
use super::stream::{Break, Frame, Stream};
use super::{Position, start_afresh};
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::passes::{self, Pass, SessionStage};
use crate::watched::{Fence, Slot};

const RETRY_AFTER: Duration = Duration::from_millis(500);
const BATCH_TRANSACTIONS: usize = 1000;
const BATCH_CHUNK_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub stored: Lsn,
    pub rows_in_progress: u64,
    pub stalled: Option<Problem>,
    /// Goes up whenever a session opens or seals.
    pub fences: u64,
}

pub struct Decoder {
    pub ledger: Ledger,
    pub database: Database,
    pub status: watch::Sender<Status>,
}

/// What has been read and not yet stored.
#[derive(Default)]
struct Batch {
    events: Vec<Event>,
    gaps: Vec<(SessionId, Gap)>,
    read_up_to: Lsn,
}

impl Decoder {
    /// Runs until it is dropped.
    pub async fn run(self) {
        loop {
            let Err(broken) = self.follow().await;
            let outcome = match broken {
                Break::Passing(error) => Err(error),
                Break::Lost(cause) => self.repair(cause).await,
            };
            if let Err(error) = outcome {
                if self.status.borrow().stalled.as_ref() != Some(&error.problem) {
                    tracing::warn!(database = %self.database.id, error = ?error.to_string(), "capture is stalled");
                    self.status.send_modify(|status| status.stalled = Some(error.problem));
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }

    async fn follow(&self) -> Result<Infallible, Break> {
        let (store, database) = (&self.ledger.store, &self.database);
        let Some(Position { keys, lsn }) = Position::load(store, database).await? else {
            return Err(Break::Lost("capture had not finished starting".to_owned()));
        };
        let mut assembler = Assembler::new(keys);
        for (session, pass) in passes::sessions_at(store, database, SessionStage::Open).await? {
            self.admit(&mut assembler, session, pass).await?;
        }
        let mut stream = Stream::start(&database.logins.setup, &Slot::of(database.id), lsn).await?;
        let mut batch = Batch { read_up_to: lsn, ..Batch::default() };
        loop {
            for frame in stream.next().await? {
                match frame {
                    Frame::Data(data) => {
                        if let Some(commit) = assembler.read(data)? {
                            self.take(commit, &mut assembler, &mut batch).await?;
                        }
                    }
                    // This is what lets the slot of an idle database keep up with a busy server.
                    Frame::SentUpTo(lsn) if assembler.rows_in_progress().is_none() => {
                        batch.read_up_to = batch.read_up_to.max(lsn)
                    }
                    Frame::SentUpTo(_) => {}
                }
            }
            let chunk_bytes: usize = assembler.packed.iter().map(|(_, packed)| packed.len()).sum();
            if stream.is_drained()
                || batch.events.len() >= BATCH_TRANSACTIONS
                || chunk_bytes >= BATCH_CHUNK_BYTES
            {
                let had_entries = !batch.events.is_empty();
                self.store(&mut assembler, &mut batch, None).await?;
                stream.confirm(batch.read_up_to);
                self.status.send_if_modified(|status| {
                    status.stored = batch.read_up_to;
                    status.rows_in_progress = assembler.rows_in_progress().unwrap_or(0);
                    // Reading proves nothing about a full disk: the next entry may fail as the last did.
                    status.stalled.take_if(|problem| had_entries || problem.code != Code::DiskFull).is_some()
                });
            }
        }
    }

    async fn take(&self, commit: Commit, assembler: &mut Assembler, batch: &mut Batch) -> Result<()> {
        batch.read_up_to = commit.end;
        for session in &assembler.open {
            batch.gaps.extend(commit.gaps.iter().map(|gap| (session.id, gap.clone())));
        }
        let Some(fence) = commit.fence else {
            batch.events.extend(commit.transaction.map(Event::Transaction));
            return Ok(());
        };
        // A fence may be sent twice. The second finds its session already open.
        let (store, org) = (&self.ledger.store, self.database.org);
        if let Some(opens) = fence.opens
            && passes::session(store, org, opens)
                .await?
                .is_none_or(|session| session.stage != SessionStage::Pending)
        {
            return Ok(());
        }
        let Some(pass) = Pass::load(store, org, fence.pass).await? else { return Ok(()) };
        self.store(assembler, batch, Some((&pass, fence.opens, &commit))).await?;
        assembler.open.retain(|session| session.pass != pass.id);
        if let Some(opens) = fence.opens {
            self.admit(assembler, opens, pass).await?;
        }
        self.status.send_modify(|status| {
            status.fences += 1;
            status.stalled = None;
        });
        Ok(())
    }

    async fn admit(&self, assembler: &mut Assembler, id: SessionId, pass: Pass) -> Result<()> {
        assembler.shapes.set_catalog(passes::baseline(&self.ledger.store, pass.org, id).await?.tables);
        assembler.open.push(OpenSession { id, pass: pass.id, tag: pass.secrets.tag });
        Ok(())
    }

    async fn store(
        &self,
        assembler: &mut Assembler,
        batch: &mut Batch,
        fence: Option<(&Pass, Option<SessionId>, &Commit)>,
    ) -> Result<()> {
        let chunks = std::mem::take(&mut assembler.packed);
        let has_entries = !batch.events.is_empty() || !batch.gaps.is_empty() || fence.is_some();
        if chunks.is_empty() && !has_entries {
            return Ok(());
        }
        let (mut client, org) = (self.ledger.store.client().await?, self.database.org);
        if !has_entries {
            return self.ledger.put_chunks(&client, org, &chunks).await;
        }
        let mut log = self.ledger.begin(&mut client, org).await?;
        self.ledger.put_chunks(&log.store, org, &chunks).await?;
        for event in batch.events.drain(..) {
            log.append(event).await?;
        }
        passes::add_gaps(&log.store, org, &std::mem::take(&mut batch.gaps)).await?;
        if let Some((pass, opens, commit)) = fence {
            pass.cross_fence(&mut log, opens, commit.at, commit.end).await?;
        }
        Position::advance(&log.store, &self.database, batch.read_up_to).await?;
        log.commit().await
    }

    /// Every unsealed session gets a gap, and the fences that were lost with the stream are sent again.
    async fn repair(&self, cause: String) -> Result<()> {
        let (store, database) = (&self.ledger.store, &self.database);
        tracing::error!(database = %database.id, ?cause, "the change stream is lost; starting afresh");
        let mark_unsealed = async || {
            let gap = Gap::CaptureLost { cause: cause.clone() };
            let mut gaps = Vec::new();
            for stage in [SessionStage::Pending, SessionStage::Open] {
                gaps.extend(
                    passes::sessions_at(store, database, stage)
                        .await?
                        .into_iter()
                        .map(|(id, _)| (id, gap.clone())),
                );
            }
            passes::add_gaps(&store.client().await?, database.org, &gaps).await
        };
        // Before, in case of a crash; and after, for a session that began in between.
        mark_unsealed().await?;
        let connection = database.connect().await?;
        let keys = start_afresh(store, database, &connection, super::Arming::BestEffort).await?;
        mark_unsealed().await?;
        for (session, pass) in passes::sessions_at(store, database, SessionStage::Pending).await? {
            connection.fence(&keys.fence, Fence { pass: pass.id, opens: Some(session) }).await?;
        }
        for pass in Pass::unfinished(store, database).await? {
            if pass.stage == passes::PassStage::Fenced {
                connection.fence(&keys.fence, Fence { pass: pass.id, opens: None }).await?;
            }
        }
        Ok(())
    }
}
