//! Connection strings, as people paste them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::problem::{Code, Problem};

/// Where a database is and how to log in to it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConnInfo {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    pub ssl_mode: SslMode,
    /// A PEM file on the server's machine. Without one, the system's roots are trusted.
    pub ssl_root_cert: Option<String>,
    pub require_channel_binding: bool,
    /// libpq's `options`.
    pub options: Option<String>,
    /// Prisma's `?schema=`, which is handed back to the agent.
    pub schema: Option<String>,
    /// Whether the string itself says that it names a pooler.
    pub pooled: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SslMode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl std::str::FromStr for ConnInfo {
    type Err = Problem;

    fn from_str(_text: &str) -> Result<Self, Problem> {
        Err(Problem::new(Code::BadConnectionString, "The connection string cannot be read."))
    }
}

/// Never shows the password.
impl fmt::Debug for ConnInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}:{}/{}", self.user, self.host, self.port, self.database)
    }
}
