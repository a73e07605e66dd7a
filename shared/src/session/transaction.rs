//! A committed transaction, as the change stream showed it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SchemaWork;
use crate::id::{Digest, Lsn, PassId, RelationId, SessionId, Xid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transaction {
    /// Every session that was open on the database when it committed.
    pub sessions: Vec<SessionId>,
    pub xid: Xid,
    pub commit_lsn: Lsn,
    pub committed_at: Timestamp,
    pub stamp: Option<Stamp>,
    pub tables: Vec<TableChanges>,
    pub chunks: Vec<ChunkRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Box<SchemaWork>>,
}

/// Who wrote a transaction, by the evidence inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Present when it came through the gateway, or from an undo.
    pub pass: Option<PassId>,
    pub role: String,
    pub application: String,
    /// The backend's process id.
    pub connection: u32,
    /// The number of the last stamp that was not rolled back. See [`super::Write`].
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    Agent,
    Other,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableChanges {
    pub relation: RelationId,
    pub shape: Digest,
    pub table: TableName,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// Only a trigger or a cascade wrote here; no statement named the table. Known for stamps
    /// with a pass, and false otherwise.
    pub side_effect: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkRef {
    pub digest: Digest,
    /// How many of its changes belong to each of the transaction's tables, so that a page of rows
    /// can be found without opening the chunks before it. Trailing zeros may be left off.
    pub rows: Vec<u32>,
}

impl Transaction {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(TableChanges::rows).fold(0, u64::saturating_add)
    }

    /// Who wrote it, as seen from a session on `pass`.
    pub fn writer(&self, pass: PassId) -> Writer {
        match &self.stamp {
            None => Writer::Unknown,
            Some(stamp) if stamp.pass == Some(pass) => Writer::Agent,
            Some(_) => Writer::Other,
        }
    }
}

impl TableChanges {
    pub fn rows(&self) -> u64 {
        self.inserted.saturating_add(self.updated).saturating_add(self.deleted)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Agent => "agent",
            Self::Other => "other",
            Self::Unknown => "unknown",
        })
    }
}
