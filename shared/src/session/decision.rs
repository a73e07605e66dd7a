//! What a reviewer decides about a session. These are the only things that queue offline.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{DecisionId, DeviceId, RelationId, SessionId, Xid};
use crate::problem::{Code, Problem};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub id: DecisionId,
    pub session: SessionId,
    pub device: DeviceId,
    /// How many log entries the reviewer had when deciding.
    pub seen: u64,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    LeaveOut {
        targets: Vec<Target>,
    },
    PutBack {
        targets: Vec<Target>,
    },
    Note {
        text: String,
    },
    Reviewed {
        reviewed: bool,
    },
    /// Whether side effects in a table raise no alarm, in every session on this database.
    Expect {
        relation: RelationId,
        expected: bool,
    },
}

/// A part of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Target {
    /// One table, in every transaction.
    Table {
        relation: RelationId,
    },
    Transaction {
        xid: Xid,
    },
    TransactionTable {
        xid: Xid,
        relation: RelationId,
    },
    /// `change` is the change's number within the transaction, from 0.
    Row {
        xid: Xid,
        relation: RelationId,
        change: u64,
    },
}

impl Target {
    pub fn xid(self) -> Option<Xid> {
        match self {
            Self::Table { .. } => None,
            Self::Transaction { xid } | Self::TransactionTable { xid, .. } | Self::Row { xid, .. } => {
                Some(xid)
            }
        }
    }

    pub fn relation(self) -> Option<RelationId> {
        match self {
            Self::Transaction { .. } => None,
            Self::Table { relation }
            | Self::TransactionTable { relation, .. }
            | Self::Row { relation, .. } => Some(relation),
        }
    }

    /// The larger parts that hold this one, smallest first.
    pub(super) fn parents(self) -> Vec<Self> {
        match self {
            Self::Table { .. } | Self::Transaction { .. } => vec![],
            Self::TransactionTable { xid, relation } => {
                vec![Self::Table { relation }, Self::Transaction { xid }]
            }
            Self::Row { xid, relation, .. } => {
                vec![
                    Self::TransactionTable { xid, relation },
                    Self::Table { relation },
                    Self::Transaction { xid },
                ]
            }
        }
    }
}

impl Action {
    /// A client splits a longer list over several decisions.
    pub const MAX_TARGETS: usize = 5_000;
    pub const MAX_NOTE_BYTES: usize = 16 << 10;

    /// Checked when queuing as well as on arrival, so that the outbox holds nothing unsendable.
    pub fn check(&self) -> Result<(), Problem> {
        let fault = match self {
            Self::LeaveOut { targets } | Self::PutBack { targets }
                if !(1..=Self::MAX_TARGETS).contains(&targets.len()) =>
            {
                format!("A decision names from 1 to {} parts of a session.", Self::MAX_TARGETS)
            }
            Self::Note { text } if text.trim().is_empty() || text.len() > Self::MAX_NOTE_BYTES => {
                format!("A note holds from 1 to {} bytes of text.", Self::MAX_NOTE_BYTES)
            }
            Self::Note { text } if text.contains('\0') => "A note cannot hold a NUL character.".to_owned(),
            _ => return Ok(()),
        };
        Err(Problem::new(Code::InvalidInput, fault))
    }
}
