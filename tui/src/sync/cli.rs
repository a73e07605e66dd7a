//! `recant sync`.

use recant_shared::ledger::Doubted;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Serialize;

use super::{Fetch, Synced, run};
use crate::context::Context;
use crate::store::Store;

#[derive(clap::Args)]
pub struct SyncArgs {
    /// Fetch other writers' row values too
    #[arg(long)]
    all: bool,
    /// First derive the local tables afresh from the verified log
    #[arg(long)]
    rebuild: bool,
    /// First forget the decisions that the server rejected
    #[arg(long)]
    discard_rejected: bool,
    /// Carry on with a server that was restored from a backup, and lacks records that were verified here
    #[arg(long)]
    accept_restore: bool,
}

pub fn sync(context: &Context, args: &SyncArgs) -> Result<(), Problem> {
    #[derive(Serialize)]
    struct Report {
        #[serde(flatten)]
        synced: Synced,
        entries: u64,
        unknown_entries: u64,
        pending: u64,
        rejected: u64,
        open_conflicts: u64,
        doubted: Vec<Doubted>,
    }

    let (store, console) = (context.store()?, context.console);
    if args.rebuild {
        store.rebuild()?;
    }
    if args.discard_rejected {
        store.discard_rejected(None)?;
        store.forget_refusals(None)?;
    }
    if args.accept_restore {
        super::restore::accept(context, &store, &context.remote()?)?;
    }
    let synced = run(&store, &context.remote()?, if args.all { Fetch::All } else { Fetch::Agents })?;
    let (status, sessions) = (store.status()?, store.summaries_of(&store.disputed()?)?);
    for session in &sessions {
        let id = session.id.short();
        if session.open_conflicts > 0 {
            console.warn(format!(
                "Reviewers' decisions conflict in session {id}. See: recant session show {id}"
            ));
        }
        if session.rejected > 0 {
            let rejected = counted(session.rejected, "decision");
            console.warn(format!("The server rejected {rejected}. See: recant session show {id}"));
        }
    }
    for offered in store.suggestions()? {
        if let Some(refusal) = offered.refusal {
            console.warn(format!(
                "The server rejected a decision on suggestion {}. {}",
                offered.id.short(),
                refusal.why
            ));
        }
    }
    if synced.chunks_lost > 0 {
        console.warn(format!(
            "The server has lost {} that its log names.",
            counted(synced.chunks_lost, "chunk")
        ));
    }
    for doubted in &status.doubted {
        console.warn(format!("{doubted}\n{}", Doubted::ADVICE));
    }
    if status.unknown > 0 {
        console.warn(format!(
            "The log holds {} that only a newer Recant can show.",
            counted(status.unknown, "record")
        ));
    }
    let text = format!(
        "Verified {} ({} new), fetched {}, sent {}.",
        counted(status.entries, "log record"),
        synced.pulled,
        counted(synced.chunks, "chunk"),
        counted(synced.pushed, "decision"),
    );
    let report = Report {
        synced,
        entries: status.entries,
        unknown_entries: status.unknown,
        pending: status.pending,
        rejected: status.rejected,
        open_conflicts: sessions.iter().map(|session| session.open_conflicts).sum(),
        doubted: status.doubted,
    };
    console.print(&report, text)
}

impl Context {
    /// The store, synced first if that can be done. If not, what it already holds will do.
    pub fn refreshed(&self) -> Result<Store, Problem> {
        let store = self.store()?;
        match self.remote().and_then(|remote| run(&store, &remote, Fetch::Agents)) {
            // `repeat_alarm` reports a failed verification.
            Err(problem) if problem.code != Code::VerificationFailed => {
                self.console.note(format!("Working offline, from what this machine holds.\n{problem}"));
            }
            _ => {}
        }
        Ok(store)
    }
}
