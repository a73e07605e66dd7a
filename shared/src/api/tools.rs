//! Governing an MCP server, and reviewing its pins.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::id::{Digest, PinId};
use crate::problem::{Code, Problem};
use crate::tool::Review;

const MAX_NAME_BYTES: usize = 64;

/// The query of `POST /v1/mcp/pipe`.
#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct McpTerms {
    /// The name under which rules, pins and the log know the server.
    pub server: String,
    /// It is ignored in a session, and with an agent's key.
    pub agent: Option<String>,
    /// First definitions wait for a person too.
    #[serde(default)]
    pub strict: bool,
    /// Sampling and elicitation are judged like calls, instead of being refused.
    #[serde(default)]
    pub allow_server_requests: bool,
    /// It is a remote server, whose own settings count in place of the two above.
    #[serde(default)]
    pub remote: bool,
}

/// For `POST /v1/pins/reviews`, which applies all of them or none.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PinReviews {
    pub reviews: Vec<PinReview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PinReview {
    pub pin: PinId,
    /// The one that the person saw.
    pub definition: Digest,
    pub review: Review,
}

/// With no slash in it, `SERVER/TOOL` reads one way only, in a rule and on a command line.
pub fn server_name(text: &str) -> Result<String, Problem> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&text.len()) {
        return Ok(text.to_owned());
    }
    let message = format!(
        "A server's name is 1 to {MAX_NAME_BYTES} ASCII letters, digits, dots, dashes and underscores."
    );
    Err(Problem::new(Code::InvalidInput, message))
}
