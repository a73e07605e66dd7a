//! What the log says of a call to a tool.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;
use crate::gate::Ruling;
use crate::id::{ApprovalId, CallId};
use crate::session::Evidence;

/// A call that writes has two with the same id: one from before it ran, and one that replaces it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRecord {
    pub id: CallId,
    pub at: Timestamp,
    pub agent: String,
    /// Who opened the session or, without one, whose credential made the call.
    pub by: String,
    pub server: String,
    pub tool: String,
    pub writes: bool,
    /// Its connector says how to check the effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_back: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub money: Option<Money>,
    /// It has no facts, which are SQL's.
    pub ruling: Ruling,
    /// It took up a call that had paused, so no hold or budget bound it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
    /// The approval that it used, or else the one that it asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalId>,
    pub fate: Fate,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Money {
    pub minor_units: u64,
    pub currency: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It is running, or the server went down while it was.
    Started,
    Succeeded,
    /// The tool said so.
    Failed,
    /// The tool said that it succeeded, and reading back showed otherwise.
    Contradicted,
    /// The tool needs more from the client, which is to call again.
    Paused,
    /// It ran, and the agent was not given its answer.
    Withheld,
    /// It was sent and no answer was read, so it may have had its effect.
    Interrupted,
    /// It did not run.
    Refused(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Stopped,
    ReadOnly,
    Rules,
    /// Nobody had approved it when the wait ended.
    Unapproved,
    TurnedDown,
    Budget,
    /// The tool is hidden, or its server does not list it.
    Hidden,
    /// Sampling or elicitation, from a server that may not ask for them.
    ServerRequest,
    /// The caller went away, or its session or key ended.
    Abandoned,
    /// Recant could not check it.
    Unchecked,
}

/// The arguments and answers of the calls in one entry, in the same order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolChunk {
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchange {
    pub arguments: String,
    /// What the tool said, or why it was refused.
    pub answer: String,
}

impl Chunk for ToolChunk {}

impl Exchange {
    /// What stands where a secret was.
    pub const MASK: &str = "[hidden by recant]";
    const KEPT_BYTES: usize = 64 << 10;

    /// As much of `text` as is kept.
    pub fn cut(text: &str) -> String {
        match text.split_at(text.floor_char_boundary(Self::KEPT_BYTES)) {
            (whole, "") => whole.to_owned(),
            (start, rest) => format!("{start}… ({} more bytes)", rest.len()),
        }
    }
}

impl ToolRecord {
    pub(crate) fn names(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.agent, &mut self.by, &mut self.server, &mut self.tool]
            .into_iter()
            .chain(self.ruling.names())
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Started => "no answer",
            Self::Succeeded => "ok",
            Self::Failed => "failed",
            Self::Contradicted => "MISMATCH",
            Self::Paused => "needs input",
            Self::Withheld => "withheld",
            Self::Interrupted => "interrupted",
            Self::Refused(Obstacle::Stopped) => "stopped",
            Self::Refused(Obstacle::ReadOnly) => "read-only",
            Self::Refused(Obstacle::Rules) => "denied",
            Self::Refused(Obstacle::Unapproved) => "held",
            Self::Refused(Obstacle::TurnedDown) => "turned down",
            Self::Refused(Obstacle::Budget) => "over budget",
            Self::Refused(Obstacle::Hidden) => "hidden",
            Self::Refused(Obstacle::ServerRequest) => "not allowed",
            Self::Refused(Obstacle::Abandoned) => "abandoned",
            Self::Refused(Obstacle::Unchecked) => "unchecked",
        })
    }
}
