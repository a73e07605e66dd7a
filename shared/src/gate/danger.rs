//! What rules should never let through unasked, and what was found of one version of them.

use serde::{Deserialize, Serialize};

/// A family of calls: any agent's, on any database, table or server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Danger {
    Drop,
    Truncate,
    UnboundedDelete,
    LargePayment,
    UnknownTool,
    NotUnderstood,
    ServerCommand,
    LargeWrite,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Safety {
    /// A solver showed that every such call is held or denied.
    Proved,
    /// One such call was tried, and is held or denied.
    Probed,
    /// This one is allowed.
    Counterexample(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Examination {
    /// Their text. In the log it is the same commitment as in the record that made the version.
    pub rules: String,
    pub results: Vec<(Danger, Safety)>,
}

impl Danger {
    pub const ALL: [Self; 8] = [
        Self::Drop,
        Self::Truncate,
        Self::UnboundedDelete,
        Self::LargePayment,
        Self::UnknownTool,
        Self::NotUnderstood,
        Self::ServerCommand,
        Self::LargeWrite,
    ];
}

impl Examination {
    pub fn needs_solver(&self) -> bool {
        self.results.iter().any(|(_, safety)| *safety == Safety::Probed)
    }

    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        let calls = self.results.iter_mut().filter_map(|(_, safety)| match safety {
            Safety::Counterexample(call) => Some(call),
            Safety::Proved | Safety::Probed => None,
        });
        calls.chain([&mut self.rules]).collect()
    }
}
