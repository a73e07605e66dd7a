//! Approvals, budgets, Stop and the webhook.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::gate::{Approval, Budget, Held, Stopped};
use crate::id::{BudgetId, Digest};

/// The longest that `GET /v1/live` waits for a change.
pub const LIVE_WAIT_SECONDS: u64 = 20;

/// From `GET /v1/approvals/{id}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ApprovalDetail {
    #[serde(flatten)]
    pub approval: Approval,
    /// Null after the retention.
    pub held: Option<Held>,
}

/// For `POST /v1/approvals/{id}/approve` and `/deny`, which answer with the [`Approval`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewVote {
    /// A denial needs one. The agent is told it.
    pub reason: Option<String>,
}

/// From `GET /v1/live`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Live {
    /// Oldest first.
    pub waiting: Vec<Approval>,
    pub stopped: Stopped,
    /// Send it back as `seen` to wait for a change.
    pub version: Digest,
}

/// For `POST /v1/stop`, which answers with what is now [`Stopped`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewStop {
    /// Without one, all agents.
    pub agent: Option<String>,
    pub reason: Option<String>,
}

/// For `POST /v1/resume`, which answers with the stops that it lifted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    /// Without one, every stop is lifted.
    pub agent: Option<String>,
}

/// From `GET /v1/budgets`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BudgetUse {
    pub id: BudgetId,
    pub budget: Budget,
    /// One for each agent whose window is open.
    pub windows: Vec<BudgetWindow>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BudgetWindow {
    pub agent: String,
    pub spent: u64,
    #[schema(value_type = String)]
    pub resets_at: Timestamp,
}

/// For `POST /v1/webhook`.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedWebhook {
    pub origin: String,
    /// Shown once.
    pub secret: String,
}

/// From `GET /v1/webhook`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    /// The scheme, host and port. The rest of the address may be a secret.
    pub origin: String,
    /// Messages that are not yet delivered.
    pub queued: u64,
    pub last_attempt: Option<Attempt>,
}

/// One try at delivering a message. Also from `POST /v1/webhook/test`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    #[schema(value_type = String)]
    pub at: Timestamp,
    /// Null if it was delivered.
    pub failure: Option<String>,
}
