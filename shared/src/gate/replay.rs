//! How two sets of rules and budgets differ on the calls that were recorded.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Outcome;
use crate::id::{Digest, SessionId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    /// The version that the draft is set beside.
    pub against: u32,
    pub sessions: u64,
    /// Those that were decided again.
    pub calls: u64,
    pub changed: u64,
    pub before: Outcomes,
    pub after: Outcomes,
    /// The commonest first.
    pub changes: Vec<OutcomeChange>,
    /// What a person denied or undid, at any time, and the draft treats less strictly.
    pub freed: u64,
    /// Calls to tools whose outcome rests on arguments that are gone. They are not among `calls`.
    pub cannot_tell: u64,
    /// Calls with no record of what the rules saw. They are not among `calls` either.
    pub unrecorded: u64,
    /// Calls that write, whose rows were never counted. They were decided at no rows.
    pub unmeasured: u64,
    /// Of both texts, the budgets, the calls and each one's outcomes.
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Outcomes {
    pub allow: u64,
    pub hold: u64,
    pub deny: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct OutcomeChange {
    pub from: Outcome,
    pub to: Outcome,
    /// The rules that stop these calls on the stricter side.
    pub rules: Vec<String>,
    /// It is a budget that stops them there, and no rule.
    pub budget: bool,
    pub calls: u64,
    pub people: People,
    /// The newest first.
    pub samples: Vec<ReplayedCall>,
}

/// What came of such calls at the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct People {
    /// Approvals, each of which may stand for several calls.
    pub approved: u64,
    pub denied: u64,
    /// Calls.
    pub undone: u64,
    pub mismatched: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReplayedCall {
    pub session: Option<SessionId>,
    #[schema(value_type = String)]
    pub at: Timestamp,
    pub agent: String,
    /// The name of the database, or of the tool's server.
    pub place: String,
    pub tool: Option<String>,
    /// Those of its transaction, if they were counted.
    pub rows: Option<u64>,
    pub source: Source,
    /// Cut short. It is absent once the session has expired, and always in the log.
    pub sql: Option<String>,
}

/// Where a call's text or arguments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub chunk: Digest,
    pub index: usize,
}

impl Outcomes {
    pub fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Allow => self.allow += 1,
            Outcome::Hold => self.hold += 1,
            Outcome::Deny => self.deny += 1,
        }
    }
}

impl Replay {
    pub fn quotes_sql(&self) -> bool {
        self.changes.iter().flat_map(|change| &change.samples).any(|sample| sample.sql.is_some())
    }

    pub fn samples_mut(&mut self) -> impl Iterator<Item = &mut ReplayedCall> {
        self.changes.iter_mut().flat_map(|change| &mut change.samples)
    }

    pub(crate) fn names(&mut self) -> impl Iterator<Item = &mut String> {
        self.changes.iter_mut().flat_map(|OutcomeChange { rules, samples, .. }| {
            let of_samples =
                samples.iter_mut().flat_map(|ReplayedCall { agent, place, tool, sql, .. }| {
                    [agent, place].into_iter().chain(tool).chain(sql)
                });
            rules.iter_mut().chain(of_samples)
        })
    }
}

impl ReplayedCall {
    const SQL_BYTES: usize = 400;

    pub fn show(&mut self, sql: &str) {
        let sql = sql.trim();
        self.sql = Some(sql[..sql.floor_char_boundary(Self::SQL_BYTES)].to_owned());
    }
}
