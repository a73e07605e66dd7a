//! Reads an organisation's log into a history, and decides its calls again.

use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use recant_hindsight::{Decided, History, Reader, Reading, Terms};
use recant_shared::chunk::{Chunk, StatementChunk};
use recant_shared::gate::Replay;
use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::Code;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::block_in_place;

use crate::error::{Error, Result};
use crate::ledger::Ledger;

/// Each keeps a connection to the store and a core busy, which live calls need more.
static TURNS: Semaphore = Semaphore::const_new(2);
const MOST_CALLS: usize = 5_000_000;
const MOST_ARGUMENT_BYTES: usize = 256 << 20;

/// It keeps its turn for as long as it is held.
pub struct Recalled {
    pub history: History,
    _turn: SemaphorePermit<'static>,
}

pub struct Comparison<'a> {
    pub base: Terms<'a>,
    /// The version of the base's rules.
    pub against: u32,
    pub draft: Terms<'a>,
    pub since: Timestamp,
}

pub fn ago(seconds: u64) -> Timestamp {
    let length = SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX));
    Timestamp::now().checked_sub(length).unwrap_or(Timestamp::MIN)
}

impl Comparison<'_> {
    pub async fn run(&self, ledger: &Ledger, org: OrgId) -> Result<Replay> {
        let needs_arguments = self.base.rules.reads_arguments() || self.draft.rules.reads_arguments();
        let recalled = recall(ledger, org, self.since, needs_arguments).await?;
        let decide = |terms| Decided::new(&recalled.history, terms);
        let mut replay = block_in_place(|| decide(self.base).compare(&decide(self.draft), self.against));
        for sample in replay.samples_mut().filter(|sample| sample.tool.is_none()) {
            let chunk: Option<StatementChunk> = unless_expired(ledger, org, sample.source.chunk).await?;
            if let Some(statement) =
                chunk.as_ref().and_then(|chunk| chunk.statements.get(sample.source.index))
            {
                sample.show(&statement.sql);
            }
        }
        Ok(replay)
    }
}

pub async fn recall(
    ledger: &Ledger,
    org: OrgId,
    since: Timestamp,
    needs_arguments: bool,
) -> Result<Recalled> {
    let turn = TURNS.acquire().await.map_err(Error::internal)?;
    let (undos, mut pages) = ledger.agents_records(org).await?;
    let mut reader = Reader::new(Reading { since, undos: &undos, needs_arguments });
    while let Some(records) = pages.try_next().await? {
        for record in records {
            let chunk = match reader.wants(&record) {
                Some(digest) => unless_expired(ledger, org, digest).await?,
                None => None,
            };
            reader.add(record, chunk.as_ref());
        }
        let (calls, argument_bytes) = reader.size();
        if calls > MOST_CALLS || argument_bytes > MOST_ARGUMENT_BYTES {
            let megabytes = MOST_ARGUMENT_BYTES >> 20;
            let message =
                format!("A replay takes at most {MOST_CALLS} calls and {megabytes} MB of their arguments.");
            return Err(
                Error::new(Code::TooLarge, message).hint("Take fewer: recant rules replay FILE --last 7d")
            );
        }
    }
    Ok(Recalled { history: block_in_place(|| reader.finish()), _turn: turn })
}

async fn unless_expired<T: Chunk>(ledger: &Ledger, org: OrgId, digest: Digest) -> Result<Option<T>> {
    match ledger.open_chunk(&ledger.store.client().await?, org, digest).await {
        Err(error) if error.problem.code == Code::Expired => Ok(None),
        opened => opened.map(Some),
    }
}
