//! An organisation's limits.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::problem::{Code, Problem};

const HOUR: u64 = 60 * 60;
const WEEK: u64 = 7 * 24 * HOUR;
const CENTURY: u64 = 36_500 * 24 * HOUR;
/// Postgres keeps its log in files of this size.
const LEAST_WAL_BYTES: u64 = 16 << 20;
const MOST_WAL_BYTES: u64 = 1 << 50;
const MOST_QUORUM: u32 = 10;

/// From `GET /v1/settings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Settings {
    /// A session that nobody stops is closed after this long.
    pub session_limit_seconds: u64,
    /// How long after its seal a session keeps its row values and statement text.
    pub retention_seconds: u64,
    /// A slot that holds more write-ahead log than this is dropped.
    pub max_wal_bytes: u64,
    /// How long a held statement waits for its approval before it fails. With 0 it never waits.
    pub hold_seconds: u64,
    /// How long people have to decide on an approval, and then the agent to use it.
    pub approval_seconds: u64,
    /// How many people must approve.
    pub quorum: u32,
    /// Whoever opened a session cannot approve for it.
    pub second_person: bool,
}

/// For `POST /v1/settings`, which answers with the [`Settings`]. What is left out stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsChange {
    pub session_limit_seconds: Option<u64>,
    pub retention_seconds: Option<u64>,
    pub max_wal_bytes: Option<u64>,
    pub hold_seconds: Option<u64>,
    pub approval_seconds: Option<u64>,
    pub quorum: Option<u32>,
    pub second_person: Option<bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            session_limit_seconds: 12 * HOUR,
            retention_seconds: 30 * 24 * HOUR,
            max_wal_bytes: 10 << 30,
            hold_seconds: 60,
            approval_seconds: 15 * 60,
            quorum: 1,
            second_person: false,
        }
    }
}

impl Settings {
    pub fn with(self, change: SettingsChange) -> Result<Self, Problem> {
        let changed = Self {
            session_limit_seconds: change.session_limit_seconds.unwrap_or(self.session_limit_seconds),
            retention_seconds: change.retention_seconds.unwrap_or(self.retention_seconds),
            max_wal_bytes: change.max_wal_bytes.unwrap_or(self.max_wal_bytes),
            hold_seconds: change.hold_seconds.unwrap_or(self.hold_seconds),
            approval_seconds: change.approval_seconds.unwrap_or(self.approval_seconds),
            quorum: change.quorum.unwrap_or(self.quorum),
            second_person: change.second_person.unwrap_or(self.second_person),
        };
        let durations = [changed.session_limit_seconds, changed.retention_seconds];
        if !durations.iter().all(|seconds| (1..=CENTURY).contains(seconds)) {
            return Err(Problem::new(Code::InvalidInput, "A duration must be from 1 second to 100 years."));
        }
        if !(LEAST_WAL_BYTES..=MOST_WAL_BYTES).contains(&changed.max_wal_bytes) {
            return Err(Problem::new(Code::InvalidInput, "The limit on WAL must be from 16 MiB to 1 PiB."));
        }
        if changed.hold_seconds > HOUR {
            return Err(Problem::new(Code::InvalidInput, "A held statement waits for at most 1 hour."));
        }
        if !(1..=WEEK).contains(&changed.approval_seconds) {
            return Err(Problem::new(Code::InvalidInput, "An approval lasts from 1 second to 7 days."));
        }
        if !(1..=MOST_QUORUM).contains(&changed.quorum) {
            return Err(Problem::new(
                Code::InvalidInput,
                format!("A quorum is from 1 to {MOST_QUORUM} people."),
            ));
        }
        Ok(changed)
    }
}
