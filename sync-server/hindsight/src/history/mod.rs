//! The recorded calls, reduced to what the gate decides on and to what people made of them.

mod reader;
mod transactions;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use jiff::Timestamp;
use recant_shared::gate::{Facts, Kind, Measured, Source, ToolCall};
use recant_shared::id::{Digest, SessionId};
use recant_shared::tool::Fate;

pub use self::reader::{Reader, Reading};

/// Agents repeat themselves, so each distinct act is kept once, and calls refer to it by number.
pub struct History {
    pub(crate) acts: IndexSet<Act>,
    batches: Vec<Batch>,
    /// The recent ones, oldest first.
    pub(crate) calls: Vec<Seen>,
    /// The recent ones that were answered.
    pub(crate) questions: Vec<Question>,
    /// The act of every call that a person denied or undid, however long ago.
    pub(crate) refused: Vec<usize>,
    /// By the name of the person or the key that opened the session.
    pub(crate) uses: BTreeMap<String, Use>,
    pub(crate) unrecorded: u64,
    pub(crate) digest: Digest,
}

/// All that the rules can see of a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Act {
    pub agent: Arc<str>,
    /// The name of the database, or of the tool's server.
    pub place: Arc<str>,
    pub deed: Deed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Deed {
    Sql { statements: Arc<[Facts]>, commits: Vec<Arc<Commit>> },
    Tool { call: Arc<ToolCall>, has_arguments: bool },
}

/// A transaction as it stood when it asked to commit.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Commit {
    pub changes: Vec<Measured>,
    /// Those of its statements that wrote, and of its changes. Each is judged with all of its rows.
    pub facts: Vec<Facts>,
}

/// One question that is put to Cedar about an act in SQL.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub kind: Kind,
    pub facts: &'a Facts,
    pub rows: u64,
}

/// The calls of one log entry.
struct Batch {
    session: Option<SessionId>,
    chunk: Digest,
}

#[derive(Clone, Copy)]
pub struct Seen {
    pub at: Timestamp,
    pub act: usize,
    batch: u32,
    index: u32,
    /// What it asked of a budget on rows. A transaction's rows go to its last call.
    pub rows: u64,
    pub progress: Progress,
    /// The gate stopped its transaction at the commit, which may have been a later call.
    pub rolled_back: bool,
    pub undone: bool,
    pub mismatched: bool,
    pub unmeasured: bool,
}

/// How far a call got at the time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Stop, read-only or the like turned it away, or it took up an earlier call. No budget counts it.
    Uncounted,
    StoppedByRules,
    /// Only a budget stood in its way.
    OverBudget,
    Cleared,
    /// It ran, and there is no knowing whether it had its effect.
    InDoubt,
}

pub struct Question {
    pub act: usize,
    pub reply: Reply,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Approved,
    /// Too soon after it was asked for anyone to have read it.
    WavedThrough,
    Denied,
}

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub calls: u64,
    pub writes: u64,
}

impl History {
    pub fn call_count(&self) -> u64 {
        self.calls.len() as u64
    }

    pub(crate) fn session(&self, call: &Seen) -> Option<SessionId> {
        self.batches[call.batch as usize].session
    }

    pub(crate) fn source(&self, call: &Seen) -> Source {
        Source { chunk: self.batches[call.batch as usize].chunk, index: call.index as usize }
    }
}

impl Seen {
    pub fn went_wrong(&self) -> bool {
        self.undone || self.mismatched
    }

    /// It ran, and the gate did not take it back.
    pub fn was_cleared(&self) -> bool {
        matches!(self.progress, Progress::Cleared | Progress::InDoubt) && !self.rolled_back
    }

    pub fn went_well(&self) -> bool {
        self.was_cleared() && !self.went_wrong()
    }
}

impl Act {
    /// First those before it runs, and then those at each commit.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let at_commits = self.commits().iter().flat_map(|commit| Part::all(&commit.facts, commit.rows()));
        self.parts_before_running().chain(at_commits)
    }

    pub fn parts_before_running(&self) -> impl Iterator<Item = Part<'_>> {
        Part::all(if let Deed::Sql { statements, .. } = &self.deed { statements } else { &[] }, 0)
    }

    pub fn commits(&self) -> &[Arc<Commit>] {
        if let Deed::Sql { commits, .. } = &self.deed { commits } else { &[] }
    }

    pub fn tool(&self) -> Option<&ToolCall> {
        if let Deed::Tool { call, .. } = &self.deed { Some(call) } else { None }
    }

    /// Those of its largest transaction.
    pub fn rows(&self) -> Option<u64> {
        self.commits().iter().map(|commit| commit.rows()).max()
    }

    pub fn writes(&self) -> bool {
        self.tool().is_some_and(|call| call.writes) || self.parts().any(|part| !part.kind.changes_nothing())
    }
}

impl Commit {
    fn new<'a>(statements: impl Iterator<Item = &'a Facts>, changes: Vec<Measured>) -> Self {
        let mut facts: Vec<Facts> = statements.cloned().chain(changes.iter().map(Measured::facts)).collect();
        facts.sort();
        facts.dedup();
        Self { changes, facts }
    }

    pub fn rows(&self) -> u64 {
        Measured::total(&self.changes)
    }
}

impl<'a> Part<'a> {
    fn all(statements: &'a [Facts], rows: u64) -> impl Iterator<Item = Self> {
        statements.iter().flat_map(move |facts| facts.judged_as().map(move |kind| Self { kind, facts, rows }))
    }
}

impl Progress {
    /// The gate answers in SQLSTATEs. Postgres uses some of them too, which costs a budget one call at most.
    fn of_sqlstate(sqlstate: Option<&str>) -> Self {
        match sqlstate {
            Some("25006" | "57000" | "58000") => Self::Uncounted,
            Some("53400") => Self::OverBudget,
            Some("40001" | "42501") => Self::StoppedByRules,
            _ => Self::Cleared,
        }
    }

    fn of_fate(fate: Fate) -> Self {
        use recant_shared::tool::Obstacle::{Budget, Rules, TurnedDown, Unapproved};
        match fate {
            Fate::Refused(Rules | Unapproved | TurnedDown) => Self::StoppedByRules,
            Fate::Refused(Budget) => Self::OverBudget,
            Fate::Refused(_) => Self::Uncounted,
            Fate::Started | Fate::Interrupted => Self::InDoubt,
            _ => Self::Cleared,
        }
    }
}
