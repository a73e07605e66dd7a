//! The versions of an organisation's rules, and what can be said about a text of them.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Mode;

pub const MAX_RULES_BYTES: usize = 128 << 10;

/// Which versions are in use. They are numbered from 1, and their text never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RulesState {
    pub mode: Mode,
    pub version: u32,
    /// On trial: it judges every call too, and stops none.
    pub shadow: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RulesStep {
    Started,
    Applied,
    ShadowStarted,
    ShadowPromoted,
    ShadowDropped,
    RolledBack,
    ModeChanged,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RulesChange {
    pub step: RulesStep,
    /// As the change left it.
    #[serde(flatten)]
    pub state: RulesState,
    pub by: String,
}

/// Something wrong in a text of rules. Lines and characters count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Diagnostic {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// What rules can see of a call to a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    pub server: String,
    pub name: String,
    pub writes: bool,
    /// Recant will ask again afterwards, to see the effect.
    #[serde(default)]
    pub read_back: bool,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub arguments: serde_json::Map<String, serde_json::Value>,
    /// The money that it moves, in the currency's minor units.
    #[serde(default)]
    pub amount: u64,
    /// An ISO 4217 code, or empty when it moves none.
    #[serde(default)]
    pub currency: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl Diagnostic {
    pub fn at(text: &str, byte: usize, message: String) -> Self {
        let before = &text[..text.floor_char_boundary(byte)];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Self { line: before.matches('\n').count() + 1, column, message }
    }
}
