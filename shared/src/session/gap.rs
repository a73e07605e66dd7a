//! Reasons why a session's record may not hold everything that happened.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::TableName;
use crate::id::Lsn;

const TABLES_NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gap {
    /// Rows or columns were destroyed, and there is no copy of them.
    NotSaved { table: String, reason: String },
    /// The agent refreshed a materialized view.
    Refreshed { view: String },
    /// Someone wrote large objects, which no change stream shows.
    LargeObjects,
    /// An object that differs between the session's start and its end, by nobody's known doing.
    SchemaChanged { object: String },
    /// A command that changes the server rather than the database, such as `CREATE ROLE`.
    ServerCommand {
        command: String,
        /// Empty when there is none to name.
        object: String,
    },
    /// A table that Recant cannot see into, and that may have been written.
    Uncovered { table: TableName, reason: String },
    /// A change that arrived without the values needed to take it back.
    Unreadable { table: TableName },
    /// Recant's publication, triggers or functions were changed.
    WatchChanged,
    /// The agent left a prepared transaction, which may commit after the session.
    PreparedTransaction { name: String },
    /// Capture was broken between two points, and then mended.
    Missed {
        cause: String,
        /// Empty for every table.
        tables: Vec<TableName>,
        from: Point,
        to: Point,
    },
    /// Part of the change stream could not be read, or its end was never reached.
    CaptureLost { cause: String },
    /// More gaps than are worth listing.
    More,
    /// A kind from a newer server.
    #[serde(other)]
    Unknown,
}

/// A place in the watched database's write-ahead log, and the time there by its clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub lsn: Lsn,
    pub at: Timestamp,
}

impl Gap {
    /// Whether the rows that were captured can still be undone soundly, if a person accepts that
    /// what this gap names stays as it is.
    pub fn can_be_accepted(&self) -> bool {
        matches!(
            self,
            Self::Uncovered { .. }
                | Self::ServerCommand { .. }
                | Self::NotSaved { .. }
                | Self::Refreshed { .. }
                | Self::LargeObjects
                | Self::SchemaChanged { .. }
        )
    }

    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::Uncovered { table, reason: _ } | Self::Unreadable { table } => {
                vec![&mut table.schema, &mut table.name]
            }
            Self::NotSaved { table, reason } => vec![table, reason],
            Self::Refreshed { view: name }
            | Self::SchemaChanged { object: name }
            | Self::ServerCommand { object: name, command: _ }
            | Self::PreparedTransaction { name }
            | Self::CaptureLost { cause: name } => vec![name],
            Self::Missed { cause, tables, .. } => tables
                .iter_mut()
                .flat_map(|table| [&mut table.schema, &mut table.name])
                .chain([cause])
                .collect(),
            Self::LargeObjects | Self::WatchChanged | Self::More | Self::Unknown => vec![],
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSaved { table, reason } => {
                write!(f, "what {table} lost was not saved, and cannot be brought back: {reason}")
            }
            Self::Refreshed { view } => {
                write!(f, "materialized view {view} was refreshed, and an undo does not refresh it again")
            }
            Self::LargeObjects => {
                f.write_str("large objects were written, by whom is not known, and an undo leaves them")
            }
            Self::SchemaChanged { object } => {
                write!(f, "{object} was created, changed or dropped, by whom is not known")
            }
            Self::ServerCommand { command, object } => {
                let named = format!("{command} {object}");
                write!(f, "the agent ran {}, which acts on the server and cannot be undone", named.trim_end())
            }
            Self::Uncovered { table, reason } => write!(f, "writes to {table} are not seen: {reason}"),
            Self::Unreadable { table } => write!(f, "changes to {table} came without their old values"),
            Self::WatchChanged => f.write_str("Recant's publication or triggers were changed"),
            Self::PreparedTransaction { name } => write!(f, "prepared transaction {name} may still commit"),
            Self::Missed { cause, tables, from, to } => {
                let named: Vec<_> = tables.iter().take(TABLES_NAMED).map(TableName::to_string).collect();
                let tables = match tables.len() - named.len() {
                    _ if named.is_empty() => "any table".to_owned(),
                    0 => named.join(", "),
                    more => format!("{} and {more} more", named.join(", ")),
                };
                write!(f, "writes to {tables} from {:.0} to {:.0} may be missing: {cause}", from.at, to.at)
            }
            Self::CaptureLost { cause } => write!(f, "part of the change stream was lost: {cause}"),
            Self::More => f.write_str("there are more gaps than are listed"),
            Self::Unknown => f.write_str("a gap that only a newer Recant can describe"),
        }
    }
}
