//! HTTP connectors, and calls to them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::gate::Diagnostic;
use crate::session::Evidence;

/// The definitions that come with Recant, by name.
pub const SHIPPED_CONNECTORS: [(&str, &str); 3] = [
    ("github", include_str!("../../connectors/github.toml")),
    ("slack", include_str!("../../connectors/slack.toml")),
    ("stripe", include_str!("../../connectors/stripe.toml")),
];

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectorText {
    /// TOML.
    pub text: String,
}

/// It has either a connector or a fault.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectorChecked {
    pub connector: Option<Connector>,
    pub fault: Option<Diagnostic>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Connector {
    pub name: String,
    pub description: String,
    pub base_url: String,
    /// Its name in the vault.
    pub secret: Option<String>,
    pub operations: Vec<ConnectorOperation>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectorOperation {
    pub name: String,
    pub description: String,
    pub method: String,
    pub path: String,
    pub writes: bool,
    pub moves_money: bool,
    pub reads_back: bool,
    /// As JSON Schema.
    #[schema(value_type = Object)]
    pub parameters: Value,
}

/// For `POST /v1/connector-calls`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCall {
    pub connector: String,
    pub operation: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub arguments: Map<String, Value>,
    /// Whom the rules and the log see. A session or an agent's key has its own name.
    pub agent: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Called {
    pub outcome: CallOutcome,
    #[schema(value_type = String)]
    pub evidence: Evidence,
    /// What happened, and what the agent should do.
    pub message: String,
    /// The service's HTTP status.
    pub status: Option<u16>,
    /// The service's answer, with no secret in it. One that is not JSON is a string.
    #[schema(value_type = Object)]
    pub answer: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Done,
    /// It was not sent, or the service said that it did not do it.
    Failed,
    /// Recant did not let it through.
    Refused,
    /// The service said that it was done, and reading back showed otherwise.
    Mismatch,
    /// A write was sent, and may have had its effect.
    #[serde(other)]
    Unknown,
}

impl Connector {
    /// Its operations, as MCP lists tools.
    pub fn tools(&self) -> impl Iterator<Item = Value> {
        self.operations.iter().map(|operation| {
            json!({
                "name": format!("{}_{}", self.name, operation.name),
                "description": operation.description,
                "inputSchema": operation.parameters,
                "annotations": {"readOnlyHint": !operation.writes, "openWorldHint": true},
            })
        })
    }

    /// The connector and the operation behind one of [`Self::tools`]. A connector's name has no underscore.
    pub fn behind(tool: &str) -> Option<(&str, &str)> {
        tool.split_once('_')
    }
}

impl Called {
    pub fn without_answer(outcome: CallOutcome, message: String) -> Self {
        Self { outcome, evidence: Evidence::Claimed, message, status: None, answer: Value::Null }
    }

    /// All of it, for a model to read.
    pub fn text(&self) -> String {
        match &self.answer {
            Value::Null => self.message.clone(),
            Value::String(text) => format!("{}\n{text}", self.message),
            json => format!("{}\n{json}", self.message),
        }
    }
}
