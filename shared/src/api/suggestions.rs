//! Finding, deciding and promoting suggestions. The suggestions themselves come in the log.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::gate::Replay;
use crate::suggestion::{Proof, SuggestionDecision};

/// From `POST /v1/suggestions/refresh`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Refreshed {
    /// The recent ones, which suggestions are drawn from.
    pub calls: u64,
    pub new: u64,
    pub withdrawn: u64,
}

/// For `POST /v1/suggestions/decisions`, which answers with a [`super::Receipt`] for each, in order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SuggestionDecisions {
    pub decisions: Vec<SuggestionDecision>,
}

impl SuggestionDecisions {
    /// Each may hold a whole text of rules, and they are taken under the log's lock.
    pub const MOST: usize = 5;
}

/// From `GET /v1/suggestions/{id}/trial`: what promoting it would do.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    /// Absent for a budget.
    pub shadow: Option<u32>,
    /// Of every suggestion in the shadow. They are promoted together.
    pub titles: Vec<String>,
    pub diff: String,
    /// On the calls since the first of them was accepted.
    pub replay: Replay,
    pub proof: Option<Proof>,
}

/// For `POST /v1/suggestions/{id}/promote`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    /// That of the [`Trial`] which the person saw.
    pub shadow: Option<u32>,
}

/// What a promotion or a rollback left in force.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Moved {
    /// Of the rules. Absent if it was a budget that changed.
    pub version: Option<u32>,
    pub suggestions: u64,
}

/// The model that rewords suggestions. Also the body of `POST /v1/wording`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    pub api: ModelApi,
    pub base_url: String,
    pub model: String,
    /// The name of its key in the vault.
    pub secret: Option<String>,
    /// The address may be on a private network.
    #[serde(default)]
    pub private: bool,
    pub monthly_tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelApi {
    Anthropic,
    OpenAi,
}

/// From `GET /v1/wording`, which gives null while AI wording is off.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WordingUse {
    #[serde(flatten)]
    pub wording: Wording,
    /// In this calendar month. Each request counts as the most that it could have used.
    pub tokens_spent: u64,
    /// Why the template was last kept, unless a wording has been taken since.
    pub last_fault: Option<String>,
}
