//! Recant's logical messages: a key, then JSON. The functions in `sql/` write all but the fence.

use recant_shared::chunk::Column;
use recant_shared::id::{PassId, RelationId, SessionId};
use recant_shared::session::{Horizon, ObjectId, SequencePosition, UnsavedTable, Verb, WatchVersion};
use serde::{Deserialize, Serialize};

use super::TableInfo;

pub const PREFIX: &str = "recant";

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Message {
    Stamp(StampMessage),
    /// From a row trigger. Each side is a row as Postgres prints a record.
    Row {
        relation: RelationId,
        before: Option<String>,
        after: Option<String>,
    },
    Ddl(DdlMessage),
    /// Tables as they now are.
    Tables {
        tables: Vec<TableInfo>,
    },
    /// Columns whose values are about to be rewritten.
    Retyping {
        relation: RelationId,
        plainly: bool,
        columns: Vec<Column>,
    },
    /// All of a table's rows follow, in `Saved` messages.
    Saving {
        table: TableInfo,
        emptied: bool,
        horizon: Horizon,
    },
    Saved {
        rows: Vec<String>,
    },
    Unsaved(UnsavedTable),
    Positions {
        positions: Vec<SequencePosition>,
    },
    Fence(Fence),
}

/// Seals the session that is open on a pass, if any, and opens the next, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub pass: PassId,
    pub opens: Option<SessionId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DdlMessage {
    pub objects: Vec<Reported>,
    pub is_exact: bool,
    pub tables: Vec<TableInfo>,
    pub watch: Vec<WatchVersion>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reported {
    #[serde(flatten)]
    pub id: ObjectId,
    pub verb: Verb,
    pub kind: String,
    pub name: String,
    /// It is worth telling a person of, rather than being a mere part of something that is.
    pub is_listed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StampMessage {
    /// Empty for a connection that is no session's.
    pub tag: String,
    pub count: u32,
    pub role: String,
    pub application: String,
    pub connection: u32,
    pub relation: RelationId,
    pub operation: Operation,
    /// The statement ran inside a trigger or a cascade.
    pub nested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Insert,
    Update,
    Delete,
    Truncate,
    Ddl,
}

impl Message {
    /// Gives nothing for a forgery. A fence needs a key that the database never holds.
    pub fn read(content: &[u8], stamp_key: &str, fence_key: &str) -> Option<serde_json::Result<Self>> {
        if let Some(json) = content.strip_prefix(fence_key.as_bytes()) {
            return Some(serde_json::from_slice(json));
        }
        let message = serde_json::from_slice(content.strip_prefix(stamp_key.as_bytes())?);
        (!matches!(message, Ok(Self::Fence(_)))).then_some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_counts_only_under_its_own_key() {
        let rows = r#"{"kind": "saved", "rows": []}"#;
        let fence = r#"{"kind": "fence", "pass": "0000000000000000", "opens": null}"#;
        let accepted = |key: &str, json: &str| {
            Message::read(format!("{key}{json}").as_bytes(), "STAMP", "FENCE").is_some()
        };
        assert!(accepted("STAMP", rows) && accepted("FENCE", fence));
        assert!(!accepted("", rows) && !accepted("GUESS", rows) && !accepted("STAMP", fence));
    }
}
