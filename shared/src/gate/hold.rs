//! What a person is asked to approve.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Facts, Kind, Measured};
use crate::chunk::Value;
use crate::id::Digest;
use crate::session::TableName;

/// It holds statement text and row values, so it is stored encrypted and stays out of the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Held {
    /// The ids of the rules that hold it.
    pub rules: Vec<String>,
    /// The most rows that the rules would have let through, when that is why it is held.
    pub allowance: Option<u64>,
    pub statements: Vec<HeldStatement>,
    /// What the rules saw of them. Empty for a call to a tool.
    pub facts: Vec<Facts>,
    /// What it changed before it was rolled back. Absent when it was stopped before it ran.
    pub changes: Option<Vec<Measured>>,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct HeldStatement {
    pub sql: String,
    #[schema(value_type = Vec<Option<String>>)]
    pub parameters: Vec<Value>,
    /// What a statement must have in common with this one to use the approval.
    pub shape: Digest,
}

/// One of the rows that would change. Long values are cut.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Sample {
    pub table: TableName,
    pub kind: Kind,
    pub columns: Vec<String>,
    pub before: Option<Vec<Option<String>>>,
    pub after: Option<Vec<Option<String>>>,
}

impl Held {
    pub fn rows(&self) -> Option<u64> {
        self.changes.as_deref().map(Measured::total)
    }

    /// Whether approving this also approves `other`: no other rule holds it, it has no other
    /// statement, and it changes no more of any table.
    pub fn covers(&self, other: &Self) -> bool {
        let has_shape = |wanted: &HeldStatement| self.statements.iter().any(|own| own.shape == wanted.shape);
        let has_room = |wanted: &Measured| {
            self.changes.as_ref().is_some_and(|own| {
                own.iter().any(|own| {
                    (&own.table, own.kind) == (&wanted.table, wanted.kind) && own.rows >= wanted.rows
                })
            })
        };
        other.rules.iter().all(|rule| self.rules.contains(rule))
            && other.statements.iter().all(has_shape)
            && other.changes.iter().flatten().all(has_room)
    }
}
