//! Reads one database's stream into the log. The position in the stream is stored with the
//! entries, and confirmed to Postgres only afterwards, so a restart loses and doubles nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recant_shared::id::{Lsn, SessionId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Gap, Point, UnsavedTable, Writer};
use tokio::sync::{Mutex, watch};

use super::assemble::{Assembler, Commit, OpenSession};
use super::learnt::Learnt;
use super::position::{Position, restarting};
use super::stream::{Break, Frame, Stream};
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::passes::{self, Pass, SessionStage};
use crate::watched::Slot;

const SLOT_DROPPED: &str =
    "the replication slot was dropped: by hand, in a failover, or for holding too much WAL";
/// How often the position is stored when there is nothing else to store.
const ADVANCE_EVERY: Duration = Duration::from_secs(1);
/// Lets a busy application's transactions share one signature and one commit in the store.
const STORE_EVERY: Duration = Duration::from_millis(40);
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
    pub arming: Arc<Mutex<()>>,
}

/// What has been read and not yet stored.
struct Batch {
    events: Vec<Event>,
    gaps: Vec<(SessionId, Gap)>,
    learnt: Learnt,
    /// Its time is that of the last commit read.
    read_up_to: Point,
    stored: Point,
    stored_at: Instant,
}

impl Decoder {
    /// Runs until it is dropped.
    pub async fn run(self) {
        loop {
            let Err(broken) = self.follow().await;
            let outcome = match broken {
                Break::Passing(error) => Err(error),
                Break::Lost(cause) => self.start_afresh(&cause).await.inspect(|()| {
                    tracing::error!(database = %self.database.id, ?cause, "the change stream was lost, and has started afresh");
                }),
            };
            if let Err(error) = outcome
                && self.status.borrow().stalled.as_ref() != Some(&error.problem)
            {
                tracing::warn!(database = %self.database.id, error = ?error.to_string(), "capture is stalled");
                self.status.send_modify(|status| status.stalled = Some(error.problem));
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn follow(&self) -> Result<Infallible, Break> {
        let (store, database, slot) = (&self.ledger.store, &self.database, Slot::of(self.database.id));
        let Position { stream, stored, .. } =
            Position::load(store, database).await?.ok_or_else(restarting)?;
        let mut assembler = Assembler::new(stream.map_err(Break::Lost)?);
        let state = database.connect().await?.slot_state(&slot).await?;
        if let Some(cause) = state.map_or(Some(SLOT_DROPPED), |state| state.why_unusable(stored.lsn)) {
            return Err(Break::Lost(cause.to_owned()));
        }
        for (session, pass) in passes::sessions_at(store, database, SessionStage::Open).await? {
            self.admit(&mut assembler, session, pass).await?;
        }
        for table in Learnt::load(&store.client().await?, database).await? {
            assembler.shapes.learn(table);
        }
        let stream = Stream::start(&database.logins.setup, &slot, stored.lsn).await?;
        let mut batch = Batch {
            events: Vec::new(),
            gaps: Vec::new(),
            learnt: Learnt::default(),
            read_up_to: stored,
            stored,
            stored_at: Instant::now(),
        };
        let Err(broken) = self.read(stream, &mut assembler, &mut batch).await;
        // What came before the break cannot be asked for again.
        if matches!(broken, Break::Lost(_)) {
            self.store(&mut assembler, &mut batch, None).await?;
        }
        Err(broken)
    }

    async fn read(
        &self,
        mut stream: Stream,
        assembler: &mut Assembler,
        batch: &mut Batch,
    ) -> Result<Infallible, Break> {
        loop {
            let mut frames = Some(stream.next().await?);
            while let Some(arrived) = frames {
                self.take_frames(arrived, assembler, batch).await?;
                let chunk_bytes: usize = assembler.packed.iter().map(|(_, packed)| packed.len()).sum();
                let is_full = batch.events.len() >= BATCH_TRANSACTIONS || chunk_bytes >= BATCH_CHUNK_BYTES;
                frames = if is_full { None } else { stream.next_by(batch.stored_at + STORE_EVERY).await? };
            }
            let had_entries = !batch.events.is_empty();
            self.store(assembler, batch, None).await?;
            stream.confirm(batch.stored.lsn);
            self.status.send_if_modified(|status| {
                status.stored = batch.read_up_to.lsn;
                status.rows_in_progress = assembler.rows_in_progress().unwrap_or(0);
                // Reading proves nothing about a full disk: the next entry may fail as the last did.
                status.stalled.take_if(|problem| had_entries || problem.code != Code::DiskFull).is_some()
            });
        }
    }

    async fn take_frames(
        &self,
        frames: Vec<Frame>,
        assembler: &mut Assembler,
        batch: &mut Batch,
    ) -> Result<(), Break> {
        for frame in frames {
            match frame {
                Frame::Data(data) => {
                    if let Some(commit) = assembler.read(data)? {
                        self.take(commit, assembler, batch).await?;
                    }
                }
                // This is what lets the slot of an idle database keep up with a busy server.
                Frame::SentUpTo(lsn) if assembler.rows_in_progress().is_none() => {
                    batch.read_up_to.lsn = batch.read_up_to.lsn.max(lsn)
                }
                Frame::SentUpTo(_) => {}
            }
        }
        Ok(())
    }

    async fn take(&self, mut commit: Commit, assembler: &mut Assembler, batch: &mut Batch) -> Result<()> {
        batch.read_up_to = Point { lsn: commit.end, at: commit.at };
        batch.learnt.extend(std::mem::take(&mut commit.learnt));
        for session in &assembler.open {
            batch.gaps.extend(commit.gaps.iter().map(|gap| (session.id, gap.clone())));
        }
        let Some(fence) = commit.fence else {
            // What another writer destroyed unsaved is no hole in the record of the agent's work.
            for session in &assembler.open {
                let own = commit
                    .transaction
                    .iter()
                    .filter(|transaction| transaction.writer(session.pass) == Writer::Agent);
                let unsaved = own.flat_map(|transaction| &transaction.schema).flat_map(|work| &work.unsaved);
                let gap = |lost: &UnsavedTable| Gap::NotSaved {
                    table: lost.table.clone(),
                    reason: lost.reason.clone(),
                };
                batch.gaps.extend(unsaved.map(|lost| (session.id, gap(lost))));
            }
            batch.events.extend(commit.transaction.map(Event::Transaction));
            return Ok(());
        };
        // A fence may be sent twice. The second finds its session already open.
        let (store, org) = (&self.ledger.store, self.database.org);
        let is_at = async |session, stage| -> Result<bool> {
            Ok(passes::session(store, org, session).await?.is_some_and(|session| session.stage == stage))
        };
        if let Some(opens) = fence.opens
            && !is_at(opens, SessionStage::Pending).await?
        {
            return Ok(());
        }
        let Some(pass) = Pass::load(store, org, fence.pass).await? else { return Ok(()) };
        if let Some(opens) = fence.opens {
            let tables = passes::baseline(store, org, opens).await?.tables;
            batch.learnt.extend(tables.into_iter().filter(|table| !assembler.shapes.knows(table)));
            batch.learnt.starts_over = assembler.open.iter().all(|session| session.pass == pass.id);
        }
        self.store(assembler, batch, Some((&pass, fence.opens, &commit))).await?;
        assembler.open.retain(|session| session.pass != pass.id);
        // An opening that was given up meanwhile is void.
        if let Some(opens) = fence.opens
            && is_at(opens, SessionStage::Open).await?
        {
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
        let has_entries = !batch.events.is_empty()
            || !batch.gaps.is_empty()
            || !batch.learnt.tables.is_empty()
            || fence.is_some();
        let is_due = batch.read_up_to != batch.stored && batch.stored_at.elapsed() >= ADVANCE_EVERY;
        if chunks.is_empty() && !has_entries && !is_due {
            return Ok(());
        }
        let (mut client, org) = (self.ledger.store.client().await?, self.database.org);
        if has_entries {
            let mut log = self.ledger.begin(&mut client, org).await?;
            Position::advance(&log.store, &self.database, batch.stored, batch.read_up_to).await?;
            self.ledger.put_chunks(&log.store, org, &chunks).await?;
            for event in batch.events.drain(..) {
                log.append(event).await?;
            }
            passes::add_gaps(&log.store, org, &std::mem::take(&mut batch.gaps)).await?;
            std::mem::take(&mut batch.learnt).store(&log.store, &self.database).await?;
            if let Some((pass, opens, commit)) = fence {
                pass.cross_fence(&mut log, opens, commit.at, commit.end).await?;
            }
            log.commit().await?;
        } else {
            self.ledger.put_chunks(&client, org, &chunks).await?;
            Position::advance(&client, &self.database, batch.stored, batch.read_up_to).await?;
        }
        (batch.stored, batch.stored_at) = (batch.read_up_to, Instant::now());
        Ok(())
    }
}
