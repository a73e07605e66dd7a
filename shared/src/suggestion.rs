//! A change that Recant proposes from what happened, and its way from there to the rules in force.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::gate::{Budget, MAX_RULES_BYTES, Replay};
use crate::id::{DecisionId, SuggestionId};
use crate::problem::{Code, Problem};

const MAX_REASON_BYTES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suggestion {
    pub kind: SuggestionKind,
    pub title: String,
    /// The facts, from a template.
    pub why: String,
    /// The same in a model's words. It is never shown without `why`.
    pub ai_wording: Option<String>,
    /// How much speaks for it. What is counted depends on the kind.
    pub evidence: u64,
    /// Empty for advice.
    pub diff: String,
    pub proposal: Proposal,
    /// Its `against` is the version of the rules that this was made for.
    pub replay: Replay,
    /// Present if it changes the rules.
    pub proof: Option<Proof>,
}

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionKind {
    Tighten,
    Evidence,
    FirstRules,
    SpellOut,
    Loosen,
    Budget,
    Unused,
    Advice,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    /// The whole text, as it would be.
    Rules(String),
    Budget {
        budget: Budget,
        amount: u64,
    },
    /// Only a person can act on it.
    Advice,
}

/// What a solver found of all the calls that there could be, and not just the recorded ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Proof {
    /// No call fares better than before, unless it meets one of these Cedar conditions.
    Proved {
        within: Vec<String>,
    },
    /// A call that meets none of them, and fares better.
    Counterexample {
        call: String,
    },
    NotProved {
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum Stage {
    Open,
    Snoozed {
        until: Timestamp,
    },
    /// With the version that has it on trial, if it changes the rules.
    Accepted {
        shadow: Option<u32>,
        at: Timestamp,
    },
    /// With the version that it went into force in, if it changes the rules.
    Promoted {
        version: Option<u32>,
    },
    Rejected {
        reason: String,
    },
    /// Its shadow was dropped or replaced.
    Dropped,
    RolledBack,
    /// The rules or the record have moved on. If it still holds, it is offered again under another id.
    Withdrawn,
}

/// It may wait in an outbox, so it can do nothing to what is enforced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SuggestionDecision {
    pub id: DecisionId,
    pub suggestion: SuggestionId,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Answer {
    /// With the person's own text for the rules, if they edited it.
    Accept {
        edited: Option<String>,
    },
    Reject {
        reason: String,
    },
    Snooze {
        #[schema(value_type = String)]
        until: Timestamp,
    },
}

impl Suggestion {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        let mut names = vec![&mut self.title, &mut self.why, &mut self.diff];
        names.extend(self.ai_wording.iter_mut().chain(self.replay.names()));
        match &mut self.proposal {
            Proposal::Rules(text) => names.push(text),
            Proposal::Budget { budget, .. } => names.extend(&mut budget.agent),
            Proposal::Advice => {}
        }
        match &mut self.proof {
            Some(Proof::Proved { within }) => names.extend(within),
            Some(Proof::Counterexample { call: text } | Proof::NotProved { why: text }) => names.push(text),
            None => {}
        }
        names
    }
}

impl Stage {
    pub fn is_undecided(&self) -> bool {
        matches!(self, Self::Open | Self::Snoozed { .. })
    }

    pub(crate) fn names(&mut self) -> Option<&mut String> {
        if let Self::Rejected { reason } = self { Some(reason) } else { None }
    }
}

impl Answer {
    /// Checked when queuing as well as on arrival, so that the outbox holds nothing unsendable.
    pub fn check(&self, proposal: &Proposal, stage: &Stage) -> Result<(), Problem> {
        let invalid = |message: String| Err(Problem::new(Code::InvalidInput, message));
        let conflict = |message: &str, hint: &str| Err(Problem::new(Code::Conflict, message).hint(hint));
        match (self, stage) {
            (Self::Reject { reason }, _)
                if reason.trim().is_empty() || reason.len() > MAX_REASON_BYTES || reason.contains('\0') =>
            {
                invalid(format!("A reason holds from 1 to {MAX_REASON_BYTES} bytes of text."))
            }
            (Self::Accept { edited: Some(_) }, _) if !matches!(proposal, Proposal::Rules(_)) => {
                invalid("This suggestion changes no rule, so it has no text to edit.".to_owned())
            }
            (Self::Accept { edited: Some(text) }, _)
                if text.len() > MAX_RULES_BYTES || text.contains('\0') =>
            {
                invalid(format!("Rules hold at most {} KB of text.", MAX_RULES_BYTES >> 10))
            }
            (_, Stage::Open | Stage::Snoozed { .. })
            | (Self::Reject { .. }, Stage::Accepted { shadow: None, .. }) => Ok(()),
            (_, Stage::Withdrawn) => conflict(
                "The rules or the record changed, and this suggestion was withdrawn.",
                "If it still holds, it has been rebuilt: recant suggest list",
            ),
            (_, Stage::Accepted { shadow: Some(_), .. }) => {
                conflict("This suggestion is on trial already.", "To end the trial: recant rules drop-shadow")
            }
            _ => conflict("This suggestion was decided already.", "See how: recant suggest list --all"),
        }
    }
}
