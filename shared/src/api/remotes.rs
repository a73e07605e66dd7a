//! MCP servers that are reached over HTTP, and signing in to them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// For `POST /v1/mcp/remotes`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteServer {
    pub name: String,
    pub url: String,
    /// The name in the vault of a token for it. Without one, OAuth is used once a person has signed in.
    pub secret: Option<String>,
    /// The header for that token, if it is not a bearer token.
    pub header: Option<String>,
    /// It has a private or loopback address.
    #[serde(default)]
    pub private: bool,
    #[serde(default)]
    pub strict: bool,
    #[serde(default)]
    pub allow_server_requests: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RemoteInfo {
    pub server: RemoteServer,
    /// The OAuth server with which a person has signed in.
    pub issuer: Option<String>,
}

/// For `POST /v1/mcp/remotes/{name}/logins`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRemoteLogin {
    /// The browser is sent back to this port of 127.0.0.1.
    pub port: u16,
    /// In place of the scopes that the server asks for.
    pub scope: Option<String>,
    /// A client that was registered by hand.
    pub client_id: Option<String>,
    /// The name in the vault of that client's secret.
    pub client_secret: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RemoteLoginBegun {
    /// For the person to open.
    pub url: String,
}

/// For `POST /v1/mcp/remotes/{name}/grants`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteLoginAnswer {
    /// The query of the address that the browser was sent back to.
    pub query: String,
}
