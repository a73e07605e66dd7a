//! What the gate knows of a call, what it rules, and what it asks a person.

mod approval;
mod budget;
mod danger;
mod facts;
mod hold;
mod money;
mod remark;
mod replay;
mod rules;
mod ruling;
mod stop;

pub use approval::{Approval, ApprovalState, ApprovalStep, Vote};
pub use budget::{Budget, BudgetStep, Exhausted, Meter};
pub use danger::{Danger, Examination, Safety};
pub use facts::{Facts, Kind, Measured};
pub use hold::{Held, HeldStatement, Sample};
pub use money::Currency;
pub use remark::{Remark, Voice};
pub use replay::{OutcomeChange, Outcomes, People, Replay, ReplayedCall, Source};
pub use rules::{Diagnostic, MAX_RULES_BYTES, RulesChange, RulesState, RulesStep, ToolCall};
pub use ruling::{Judgement, Limit, Mode, Outcome, Ruling, ShadowRuling};
pub use stop::{Stop, Stopped};
