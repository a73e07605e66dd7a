//! Previewing and applying an undo. These are online only: the outbox cannot hold them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{Digest, SessionId, UndoId, Xid};
use crate::problem::Problem;
use crate::session::TableName;

/// For `POST /v1/sessions/{id}/undo-preview`, which answers with an [`UndoReport`], and
/// `/undo-script`, which answers with SQL for psql, or an error if the undo would be refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UndoOptions {
    /// Leave rows in conflict as they are, and undo the rest.
    pub skip_conflicts: bool,
    /// Go on although the record has gaps, of the kinds that leave the rest of it sound.
    pub accept_gaps: bool,
    /// Lose what kept writes put in tables and columns that the undo takes away.
    pub discard: bool,
    /// Go on although a restored server cannot tell whether the session was undone already.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub accept_restore: bool,
}

/// For `POST /v1/sessions/{id}/undos`, which answers with an [`UndoReport`] when it is over. After
/// a lost answer, `GET /v1/undos/{id}` tells what happened; not found means it never started.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUndo {
    pub id: UndoId,
    pub options: UndoOptions,
    /// The plan that was previewed. If the plan is now another, the undo is refused.
    pub plan: Option<Digest>,
    /// How many log entries the reviewer has. A later change to the selection refuses the undo.
    pub seen: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum UndoState {
    Planned,
    Running,
    Applied,
    /// Nothing was changed.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UndoReport {
    pub state: UndoState,
    pub session: SessionId,
    pub plan: Digest,
    /// Rows that the undo writes. A row changed many times counts once.
    pub rows: u64,
    pub tables: Vec<UndoTable>,
    pub schema: Vec<SchemaStep>,
    /// The first [`UndoReport::MAX_CONFLICTS`] rows in conflict. Unless refused, they are skipped.
    pub conflicts: Vec<Conflict>,
    pub conflict_count: u64,
    /// Those of the conflicts that only `discard` gets past.
    pub discard_count: u64,
    /// Those that nothing gets past.
    pub blocking_count: u64,
    /// Transactions of which nothing is undone, whoever wrote them.
    pub transactions_left_out: u64,
    /// The agent's changes that reviewers left out.
    pub changes_left_out: u64,
    pub refusal: Option<Problem>,
    /// The session that holds the undo's own changes.
    pub undo_session: Option<SessionId>,
}

impl UndoReport {
    pub const MAX_CONFLICTS: usize = 200;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UndoTable {
    pub table: TableName,
    /// Rows that the agent inserted, to be deleted.
    pub removed: u64,
    /// Rows that get their old values back.
    pub reverted: u64,
    /// Rows that the agent deleted, to be inserted again.
    pub restored: u64,
}

/// One line of the difference between the schema now and after the undo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SchemaStep {
    pub action: SchemaAction,
    /// Such as `table public.orders`.
    pub object: String,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SchemaAction {
    Drop,
    Create,
    Alter,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    /// `schema.name`, or an object such as `view public.totals`, which has no key.
    pub table: String,
    /// Such as `id=7`; the whole row, cut short, for a table without a key.
    pub key: String,
    pub reason: String,
    /// Who made the write in the way, where a session recorded it.
    pub writer: Option<ConflictingWriter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ConflictingWriter {
    pub transaction: Xid,
    pub role: Option<String>,
    pub application: Option<String>,
}
