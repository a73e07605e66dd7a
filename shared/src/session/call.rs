//! What an agent asked through the gateway, and what it was told.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::{Fingerprint, Xid};

/// One simple query, which may hold several commands, or one execution of a prepared statement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The backend's process id.
    pub connection: u32,
    pub at: Timestamp,
    pub commands: Vec<Command>,
    /// An index into the rulings of its record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<usize>,
    /// Its client had gone, or had been sent away, before the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unheard: bool,
    /// The gateway sent the call before it again, after a hold. To the agent they were one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats: bool,
    /// Present if it wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    /// Postgres's completion tag without its numbers: `UPDATE`, `CREATE TABLE`. Empty when the
    /// command failed or its end was never seen.
    pub tag: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sqlstate: Option<String>,
    /// One for each transaction it wrote in. Only DO and CALL can write in several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
}

/// Ties a command to a transaction. Stamps are numbered from 1 within a transaction, and the
/// numbering rolls back with a savepoint, which shows which commands were taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Write {
    pub xid: Xid,
    /// The number of the command's first stamp.
    pub stamp: u32,
}

impl Call {
    pub fn has_written(&self) -> bool {
        self.commands.iter().any(|command| !command.writes.is_empty())
    }
}
