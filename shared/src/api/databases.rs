//! Adding, listing and removing watched databases.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::DatabaseId;

/// For `POST /v1/inspections`, which changes nothing, and `POST /v1/databases`, which installs.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDatabase {
    pub name: String,
    /// The role that installs, decodes and undoes.
    pub url: String,
    /// The role that agents get, if it is another.
    pub agent_url: Option<String>,
    /// Watch it between sessions too.
    #[serde(default)]
    pub always: bool,
}

/// From `GET /v1/databases`. `DELETE /v1/databases/{id}` removes one; with `?forget=true`, without
/// connecting to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Database {
    pub id: DatabaseId,
    pub name: String,
    pub host: String,
    pub port: u16,
    /// Its name in Postgres.
    pub database: String,
    pub role: String,
    pub agent_role: String,
    /// Prisma's `?schema=`, if the connection string had one.
    pub schema: Option<String>,
    /// It is watched between sessions too.
    pub always: bool,
}

/// `GET /v1/wal` gives one for each database on which Recant may have a slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RetainedWal {
    pub database: DatabaseId,
    pub name: String,
    /// The write-ahead log that the slot makes Postgres keep. None if the database did not answer.
    pub bytes: Option<u64>,
    /// Past this the slot is lost: Recant's limit, or Postgres's own if that is lower.
    pub limit: u64,
}

impl RetainedWal {
    pub fn is_high(&self) -> bool {
        self.bytes > Some(self.limit / 2)
    }
}

/// From `POST /v1/inspections` and `GET /v1/databases/{id}/inspection`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Inspection {
    pub postgres_version: String,
    /// How many tables are, or will be, covered.
    pub tables: u64,
    /// What adding the database puts in it, one sentence each.
    pub installs: Vec<String>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    /// What to run or do. It may have several lines.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Recant cannot work until it is fixed.
    Blocker,
    Warning,
    Note,
}

impl Inspection {
    pub fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Blocker)
    }
}
