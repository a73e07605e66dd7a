//! Opening, cutting and closing sessions. What happened in them is read from the log.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{DatabaseId, PassId, SessionId};
use crate::problem::Problem;

/// For `POST /v1/sessions`, which answers once capture is running.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSession {
    pub database: DatabaseId,
    pub agent: String,
    #[serde(default)]
    pub saving: Saving,
    /// Whatever the rules say, nothing can be written.
    #[serde(default)]
    pub read_only: bool,
}

/// What is done before rows are destroyed by TRUNCATE or DDL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Saving {
    /// How many bytes of rows a session may save.
    pub budget: u64,
    /// Let the agent go on where they cannot be saved.
    pub unprotected: bool,
}

impl Default for Saving {
    fn default() -> Self {
        Self { budget: 5 << 30, unprotected: false }
    }
}

/// How an agent logs in to the gateway. The password dies with the pass.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct OpenedSession {
    pub session: SessionId,
    pub pass: PassId,
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: String,
    /// A bearer key with which tools are called in this session. It serves for nothing else.
    pub tool_key: String,
    pub read_only: bool,
}

/// From `GET /v1/sessions/{id}`; `GET /v1/sessions` lists those not yet sealed.
///
/// `POST /v1/sessions/{id}/stop` and `/cut` act on the open session of the same pass, and answer
/// at once with the progress of the session that they close.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SessionProgress {
    pub session: SessionId,
    pub database: DatabaseId,
    pub state: SessionState,
    /// The server's own session on a database that is always watched.
    pub standing: bool,
    /// Bytes of write-ahead log that the decoder has still to read, when known.
    pub lag_bytes: Option<u64>,
    /// Rows read so far from the transaction being decoded.
    pub rows_decoded: u64,
    /// What is holding capture up. The server keeps trying.
    pub stalled: Option<Problem>,
    /// The session that a cut opened in its place.
    pub continued_by: Option<SessionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Open,
    /// Closed, and waiting for the decoder to reach its end.
    Sealing,
    Sealed,
}
