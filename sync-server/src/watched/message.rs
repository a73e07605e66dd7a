//! Recant's logical messages: a key, then JSON. `install.sql` writes all of them but the fence.

use recant_shared::id::{PassId, RelationId, SessionId};
use serde::{Deserialize, Serialize};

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
    Ddl {
        command: String,
        object: String,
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
        let ddl = r#"{"kind": "ddl", "command": "DROP TABLE", "object": "t"}"#;
        let fence = r#"{"kind": "fence", "pass": "0000000000000000", "opens": null}"#;
        let accepted = |key: &str, json: &str| {
            Message::read(format!("{key}{json}").as_bytes(), "STAMP", "FENCE").is_some()
        };
        assert!(accepted("STAMP", ddl) && accepted("FENCE", fence));
        assert!(!accepted("", ddl) && !accepted("GUESS", ddl) && !accepted("STAMP", fence));
    }
}
