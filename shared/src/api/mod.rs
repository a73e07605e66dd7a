//! The bodies of the HTTP API. Every route but those for health and for signing in needs
//! `Authorization: Bearer SECRET`.

mod approvals;
mod audit;
mod connectors;
mod databases;
mod own_tools;
mod remotes;
mod rules;
mod sessions;
mod signing;
mod suggestions;
mod teams;
mod tools;
mod undo;
mod vault;

pub use approvals::*;
pub use audit::*;
pub use connectors::*;
pub use databases::*;
pub use own_tools::*;
pub use remotes::*;
pub use rules::*;
use serde::{Deserialize, Serialize};
pub use sessions::*;
pub use signing::*;
pub use suggestions::*;
pub use teams::*;
pub use tools::*;
pub use undo::*;
use utoipa::ToSchema;
pub use vault::*;

use crate::id::{DecisionId, OrgId, PublicKey};
use crate::problem::{Code, Problem};
use crate::session::Decision;
pub use crate::settings::*;
pub use crate::team::Safeguards;

/// The largest request body.
pub const MAX_BODY_BYTES: usize = 2 << 20;

/// The body of every response with a status of 400 or more.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorEnvelope {
    pub code: Code,
    /// What happened, on one line. Any further lines say what to do next.
    pub message: String,
    /// Finds the cause in the server's own log.
    pub correlation_id: String,
}

impl ErrorEnvelope {
    pub fn new(Problem { code, message, hint }: Problem, correlation_id: String) -> Self {
        let lines: Vec<String> = [message.replace('\n', " ")].into_iter().chain(hint).collect();
        Self { code, message: lines.join("\n"), correlation_id }
    }

    pub fn problem(&self) -> Problem {
        match self.message.split_once('\n') {
            Some((message, hint)) => Problem::new(self.code, message).hint(hint),
            None => Problem::new(self.code, &self.message),
        }
    }
}

/// From `GET /v1/health`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub version: String,
}

/// From `GET /v1/identity`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub org: OrgId,
    /// The first key that signed the organisation's log. A client pins it at sign-in.
    pub log_key: PublicKey,
    /// The caller's name, as the log will record it.
    pub name: String,
}

/// From `GET /v1/log/size`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogSize {
    pub size: u64,
}

/// For `POST /v1/decisions`, which answers with one [`Receipt`] for each, in order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decisions {
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub id: DecisionId,
    /// Why it will never be logged. Without this it is in the log, perhaps as a conflict.
    pub rejected: Option<Problem>,
}

/// The file that `recant-server local` writes, as `ready.json` in its folder, once it is serving.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LocalServer {
    pub version: u16,
    pub pid: u32,
    pub url: String,
}
