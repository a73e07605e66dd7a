//! What `recant mcp serve` asks for with a session's key.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::SessionId;
use crate::session::TableName;

/// For `POST /v1/session-queries`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewQuery {
    pub sql: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct QueryAnswer {
    /// One for each statement that ended well.
    pub results: Vec<QueryResult>,
    pub notices: Vec<String>,
    /// With its SQLSTATE, detail and hint.
    pub error: Option<String>,
    /// It left a transaction open, which was rolled back.
    pub rolled_back: bool,
    /// The connection ended first, so what ran may or may not have committed.
    pub was_cut_off: bool,
    /// Why the rows and the messages are missing.
    pub withheld: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct QueryResult {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
    /// Those past the size limit.
    pub rows_left_out: u64,
    /// Such as `UPDATE 3`.
    pub tag: String,
}

/// From `GET /v1/session-changes`: the agent's committed work, as the change stream shows it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AgentChanges {
    pub session: SessionId,
    /// False if the stream is behind or has a gap, so that there may be more.
    pub is_complete: bool,
    pub transactions: u64,
    pub in_all: Vec<TableCounts>,
    pub newest: Vec<TableCounts>,
    /// The first hundred, in words.
    pub schema: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TableCounts {
    pub table: TableName,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// No statement named the table.
    pub side_effect: bool,
}
