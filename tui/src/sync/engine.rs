//! One round of sync. It prints nothing, so that commands and the UI share it.

use jiff::Timestamp;
use recant_shared::api::{Receipt, SuggestionDecisions};
use recant_shared::id::{DecisionId, Digest};
use recant_shared::problem::{Code, Problem};
use serde::Serialize;

use crate::remote::Remote;
use crate::store::{self, Fetched, Store};

const BUNDLE_BYTES: usize = 256 << 10;
const BUNDLE_CHUNKS: u32 = 500;

/// Which chunks to fetch without being asked for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetch {
    /// Statements, and the rows that agents and undos wrote.
    Agents,
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Synced {
    pub pulled: u64,
    pub pushed: u64,
    pub chunks: u64,
    /// Chunks that the log names and the server does not have.
    pub chunks_lost: u64,
}

pub fn run(store: &Store, remote: &Remote, fetch: Fetch) -> Result<Synced, Problem> {
    let round = || {
        // The log is verified first, so that no decision goes to a server that has forked.
        let pulled = pull(store, remote)?;
        let mut synced = Synced { pulled, pushed: push(store, remote)?, ..Synced::default() };
        if synced.pushed > 0 {
            synced.pulled += pull(store, remote)?;
        }
        let writers: &[bool] = match fetch {
            Fetch::Agents => &[true],
            Fetch::All => &[true, false],
        };
        for &agents in writers {
            fetch_wanted(store, remote, agents, &mut synced)?;
        }
        store.drop_old_chunks(Timestamp::now())?;
        store.mark_synced(Timestamp::now())?;
        Ok(synced)
    };
    round().inspect_err(|problem| remember(store, problem))
}

/// Fetches one chunk that a reviewer has opened.
pub fn fetch_chunk(store: &Store, remote: &Remote, digest: Digest) -> Result<(), Problem> {
    match download(remote, digest).inspect_err(|problem| remember(store, problem))? {
        Fetched::Lost => {
            Err(Problem::new(Code::NotFound, format!("The server has lost chunk {}.", digest.short()))
                .hint("Its store is damaged. Tell whoever runs it."))
        }
        fetched => Ok(store.keep(&[(digest, fetched)], Timestamp::now())?),
    }
}

fn remember(store: &Store, problem: &Problem) {
    if problem.code == Code::VerificationFailed {
        // The failed verification is what the caller must hear of, even if it cannot be stored.
        let _ = store.raise_alarm(problem);
    }
}

/// Only the log, and none of its chunks.
pub fn pull(store: &Store, remote: &Remote) -> Result<u64, Problem> {
    let size = || -> Result<u64, Problem> {
        let unpinned = || {
            Problem::new(Code::Unauthenticated, "The local store has no log key pinned.")
                .hint("Sign in again: `recant up` for a local server, or `recant login URL`.")
        };
        Ok(store.witness()?.ok_or_else(unpinned)?.size())
    };
    let start = size()?;
    let mut from = start;
    loop {
        let page = remote.log(from)?;
        store.take(from, &page)?;
        // Another process may have stored fewer entries than this page had, or more.
        from = size()?;
        if (!page.more || page.entries.is_empty()) && from >= page.checkpoint.size {
            return Ok(from - start);
        }
    }
}

fn push(store: &Store, remote: &Remote) -> Result<u64, Problem> {
    let mut pushed = 0;
    for batch in store.pending_batches()? {
        let answer = remote.decide(batch.clone());
        pushed += settle(&batch, |sent| sent.id, answer, |sent, why| store.reject(sent, why))?;
    }
    for batch in store.pending_answers()?.chunks(SuggestionDecisions::MOST) {
        let answer = remote.decide_suggestions(batch.to_vec());
        pushed += settle(batch, |sent| sent.id, answer, |sent, why| store.park_answer(sent.id, why))?;
    }
    Ok(pushed)
}

/// Parks the decisions that the server refused, and counts the rest.
fn settle<T>(
    batch: &[T],
    id: fn(&T) -> DecisionId,
    answer: Result<Vec<Receipt>, Problem>,
    park: impl Fn(&T, &Problem) -> store::Result<()>,
) -> Result<u64, Problem> {
    let receipts = match answer {
        Ok(receipts) => receipts,
        // A viewer's decisions must not hold up every later sync.
        Err(problem) if problem.code == Code::Forbidden => {
            batch.iter().map(|sent| Receipt { id: id(sent), rejected: Some(problem.clone()) }).collect()
        }
        // Sending a decision twice is harmless, so its fate is never in doubt.
        Err(problem) if problem.code == Code::OutcomeUnknown => {
            return Err(Problem::new(Code::ServerUnreachable, problem.message)
                .hint("The decisions are still queued. Send them with: recant sync"));
        }
        Err(problem) => return Err(problem),
    };
    let mut taken = 0;
    for (sent, receipt) in batch.iter().zip(receipts).filter(|(sent, receipt)| id(sent) == receipt.id) {
        match receipt.rejected {
            Some(why) => park(sent, &why)?,
            None => taken += 1,
        }
    }
    Ok(taken)
}

fn fetch_wanted(store: &Store, remote: &Remote, agents: bool, synced: &mut Synced) -> Result<(), Problem> {
    loop {
        let (mut bundle, mut bytes) = (Vec::new(), 0);
        for digest in store.wanted(agents, BUNDLE_CHUNKS)? {
            let fetched = download(remote, digest)?;
            match &fetched {
                Fetched::Packed(packed) => {
                    bytes += packed.len();
                    synced.chunks += 1;
                }
                Fetched::Lost => synced.chunks_lost += 1,
                Fetched::Expired => {}
            }
            bundle.push((digest, fetched));
            if bytes >= BUNDLE_BYTES {
                break;
            }
        }
        if bundle.is_empty() {
            return Ok(());
        }
        store.keep(&bundle, Timestamp::now())?;
    }
}

fn download(remote: &Remote, digest: Digest) -> Result<Fetched, Problem> {
    match remote.chunk(digest) {
        Ok(packed) if Digest::of(&packed) == digest => Ok(Fetched::Packed(packed)),
        Ok(_) => {
            let message =
                format!("The server sent something else for chunk {}, which the log names.", digest.short());
            Err(Problem::new(Code::VerificationFailed, message)
                .hint("The server's store is damaged or was tampered with. Tell whoever runs it."))
        }
        Err(problem) if problem.code == Code::Expired => Ok(Fetched::Expired),
        Err(problem) if problem.code == Code::NotFound => Ok(Fetched::Lost),
        Err(problem) => Err(problem),
    }
}
