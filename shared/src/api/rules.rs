//! Reading, changing and trying the rules. Each change answers with the [`RulesState`] that it left.
//!
//! [`RulesState`]: crate::gate::RulesState

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::gate::{Diagnostic, Facts, Judgement, Mode, RulesChange, ToolCall};

/// From `GET /v1/rules/versions/{version}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RulesText {
    pub version: u32,
    pub text: String,
}

/// `GET /v1/rules/history` lists these, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PastRulesChange {
    #[schema(value_type = String)]
    pub at: Timestamp,
    #[serde(flatten)]
    pub change: RulesChange,
}

/// For `POST /v1/rules`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRules {
    pub text: String,
    /// Puts it on trial, and leaves the rules in force as they are.
    #[serde(default)]
    pub shadow: bool,
    /// The version that the author started from. If another has taken its place, nothing changes.
    pub based_on: Option<u32>,
}

/// For `POST /v1/rules/mode`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMode {
    pub mode: Mode,
}

/// For `POST /v1/rules/promote` and `/rollback`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChosenVersion {
    pub version: u32,
}

/// For `POST /v1/rules/check`, which runs and changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RulesTrial {
    /// Without it, the rules in force are tried.
    pub text: Option<String>,
    pub agent: String,
    pub database: String,
    /// Its statements are taken as one transaction.
    pub sql: Option<String>,
    /// How many rows that transaction turns out to change.
    pub rows: u64,
    pub tool: Option<ToolCall>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct RulesChecked {
    /// Empty when the rules are valid.
    pub diagnostics: Vec<Diagnostic>,
    pub rules: usize,
    /// Present when they are, and there was a call to judge.
    pub call: Option<CallChecked>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CallChecked {
    #[serde(flatten)]
    pub judgement: Judgement,
    pub reasons: Vec<String>,
    pub allowance: Option<u64>,
    pub statements: Vec<Facts>,
}

/// For `POST /v1/rules/replay`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftRules {
    pub text: String,
    /// Leaves out the calls that were made longer ago than this.
    pub within_seconds: Option<u64>,
    /// The version to set it beside, if not the one in force.
    pub against: Option<u32>,
}
