//! Ways in which a transaction's true effect differs from what an agent would believe of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{TableName, Verdict};
use crate::id::Xid;
use crate::text::{counted, grouped};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    /// The call that wrote it ended in an error, after an inner COMMIT.
    FailedYetCommitted {
        sqlstate: String,
    },
    /// It committed by itself, the write that followed at once failed, and nothing made up for that.
    HalfDone {
        sqlstate: String,
    },
    /// It repeats `first`, which had committed although its client never heard so.
    Doubled {
        first: String,
    },
    /// An upsert, whose count does not tell new rows from old.
    Overwrote {
        told: u64,
        added: u64,
        overwritten: u64,
    },
    /// A rule or a trigger made an update of a DELETE.
    NotDeleted {
        told: u64,
        updated: u64,
    },
    /// Fewer rows had that kind of change than the agent was told.
    FellShort {
        command: String,
        told: u64,
        changed: u64,
    },
    /// By TRUNCATE or DROP, which give no count.
    Destroyed {
        table: TableName,
        rows: u64,
        dropped: bool,
    },
    NoWhere {
        command: String,
        rows: u64,
    },
    /// Its client had gone before the answer.
    Unheard,
    SideEffect {
        table: TableName,
        inserted: u64,
        updated: u64,
        deleted: u64,
    },
}

impl Finding {
    pub fn doubling(first: Xid) -> Self {
        Self::Doubled { first: first.to_string() }
    }

    /// The gravest is 0.
    pub fn rank(&self) -> u8 {
        match self {
            Self::FailedYetCommitted { .. } | Self::HalfDone { .. } | Self::Doubled { .. } => 0,
            Self::Overwrote { .. }
            | Self::NotDeleted { .. }
            | Self::FellShort { .. }
            | Self::SideEffect { .. } => 1,
            Self::Destroyed { .. } => 2,
            Self::NoWhere { .. } => 3,
            Self::Unheard => 4,
        }
    }

    /// The best verdict that a transaction with this finding can have.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Destroyed { .. } | Self::Unheard => Verdict::CannotCheck,
            // The count was true, though the agent may not have meant it. Side effects show in the count.
            Self::NoWhere { .. } | Self::SideEffect { .. } => Verdict::Matches,
            _ => Verdict::Mismatch,
        }
    }

    /// A few words, for a column.
    pub fn label(&self) -> String {
        match self {
            Self::FailedYetCommitted { .. } => "failed, yet committed".to_owned(),
            Self::HalfDone { .. } => "half committed".to_owned(),
            Self::Doubled { .. } => "committed twice".to_owned(),
            Self::Overwrote { overwritten, .. } => format!("overwrote {}", counted(*overwritten, "row")),
            Self::NotDeleted { .. } => "updated, not deleted".to_owned(),
            Self::FellShort { told, changed, .. } => {
                format!("told {}, changed {}", grouped(*told), grouped(*changed))
            }
            Self::Destroyed { rows, .. } => format!("destroyed {}", counted(*rows, "row")),
            Self::NoWhere { rows, .. } => format!("NO WHERE: {}", counted(*rows, "row")),
            Self::Unheard => "committed unheard".to_owned(),
            Self::SideEffect { .. } => "side effects".to_owned(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedYetCommitted { sqlstate } => {
                write!(f, "told of a failure ({sqlstate}), but this part had committed")
            }
            Self::HalfDone { sqlstate } => {
                write!(f, "the next write failed ({sqlstate}), but this one stays committed")
            }
            Self::Doubled { first } => write!(f, "a retry of transaction {first}, and both committed"),
            Self::Overwrote { told, added, overwritten } => {
                let [told, added, overwritten] = [*told, *added, *overwritten].map(grouped);
                write!(f, "told INSERT {told}: {added} added, {overwritten} overwritten")
            }
            Self::NotDeleted { told, updated } => {
                write!(
                    f,
                    "told DELETE {}, but it was an update of {}",
                    grouped(*told),
                    counted(*updated, "row")
                )
            }
            Self::FellShort { command, told, changed } => {
                write!(
                    f,
                    "told {command} {}, but that happened to {}",
                    grouped(*told),
                    counted(*changed, "row")
                )
            }
            Self::Destroyed { table, rows, dropped } => {
                let how = if *dropped { "dropped with" } else { "truncated from" };
                write!(f, "{} {how} {table}, with no count given", counted(*rows, "row"))
            }
            Self::NoWhere { command, rows } => {
                write!(f, "{command} with no WHERE changed {}", counted(*rows, "row"))
            }
            Self::Unheard => f.write_str("its client had gone before the answer, yet it committed"),
            Self::SideEffect { table, inserted, updated, deleted } => {
                let counts = [(*inserted, "inserted"), (*updated, "updated"), (*deleted, "deleted")];
                let counts: Vec<_> = (counts.into_iter().filter(|(count, _)| *count > 0))
                    .map(|(count, how)| format!("{} {how}", grouped(count)))
                    .collect();
                write!(f, "{} in {table}, which no statement named", counts.join(", "))
            }
        }
    }
}
