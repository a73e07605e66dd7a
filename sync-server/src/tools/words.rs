//! What an agent is told of a call that was not made, in the words that it gets for SQL where they fit.

use std::fmt::Display;

use recant_rules::Rules;
use recant_shared::gate::{Exhausted, Held, Judgement, ToolCall};
use recant_shared::id::ApprovalId;
use recant_shared::text::Shown;
use recant_shared::tool::Obstacle;

use crate::error::Error;
use crate::gate::words as sql;
use crate::stops::Stop;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub obstacle: Obstacle,
    /// What happened, and what the agent should do.
    pub text: String,
    /// The call had begun, and was cut off.
    pub was_running: bool,
}

impl Refusal {
    pub fn new(obstacle: Obstacle, text: impl Display) -> Self {
        Self { obstacle, text: text.to_string(), was_running: false }
    }

    pub(super) fn while_running(self) -> Self {
        Self {
            text: format!("{} The call was cut off, and may have had its effect.", self.text),
            was_running: true,
            ..self
        }
    }
}

/// Whatever cannot be checked is refused.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(Obstacle::Unchecked, sql::failed(error))
    }
}

pub fn stopped(stop: &Stop) -> Refusal {
    Refusal::new(Obstacle::Stopped, format!("{}. Stop work and tell the person.", sql::who_stopped(stop)))
}

pub fn lapsed() -> Refusal {
    Refusal::new(Obstacle::Abandoned, "This agent's session or key in Recant has ended. Tell the person.")
}

pub fn closing() -> Refusal {
    Refusal::new(Obstacle::Abandoned, "Recant's server is stopping.")
}

pub fn read_only(call: &ToolCall) -> Refusal {
    let text = format!("{} {} counts as a write.", sql::read_only(), Shown::line(&call.name));
    Refusal::new(Obstacle::ReadOnly, text)
}

pub fn denied(rules: &Rules, judgement: &Judgement) -> Refusal {
    Refusal::new(Obstacle::Rules, sql::denied(rules, judgement))
}

pub fn held(rules: &Rules, approval: ApprovalId, held: &Held) -> Refusal {
    let retry = "make the same call again, with the same arguments";
    Refusal::new(Obstacle::Unapproved, sql::hold_until(rules, approval, held, retry).retry)
}

pub fn turned_down(approval: ApprovalId, by: &str, reason: &str) -> Refusal {
    Refusal::new(Obstacle::TurnedDown, sql::turned_down(approval, by, reason))
}

pub fn expired(approval: ApprovalId) -> Refusal {
    Refusal::new(Obstacle::Unapproved, sql::expired(approval))
}

pub fn over_budget(exhausted: &Exhausted) -> Refusal {
    Refusal::new(Obstacle::Budget, sql::over_budget(exhausted))
}

pub fn no_currency() -> Refusal {
    Refusal::new(Obstacle::Budget, "Recant refused this, as it moves money in no known currency. Name one.")
}

pub fn unreadable_arguments(fault: impl Display) -> Refusal {
    Refusal::new(Obstacle::Unchecked, format!("Recant refused this, as the text of its arguments {fault}."))
}

/// It does not quote the answer, which is the very text that the agent is not to read.
pub fn withheld(reason: &str, approval: Option<ApprovalId>) -> Refusal {
    let next = match approval {
        Some(approval) => format!(
            "A person can look with `recant approval show {}`. Once they approve, make the same call again.",
            approval.short()
        ),
        None => "Do not make it again. A person can read the answer with `recant mcp calls`.".to_owned(),
    };
    Refusal::new(Obstacle::Hidden, format!("The call ran, but Recant withheld its answer. {reason} {next}"))
}
