//! Connection strings, as people paste them.

mod keywords;
mod pasted;
mod settings;
#[cfg(test)]
mod tests;
mod url;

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

impl SslMode {
    /// As libpq spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Disable => "disable",
            Self::Prefer => "prefer",
            Self::Require => "require",
            Self::VerifyCa => "verify-ca",
            Self::VerifyFull => "verify-full",
        }
    }
}

impl ConnInfo {
    /// A URL that reads back as `self`. It holds the password.
    pub fn url(&self) -> String {
        url::write(self)
    }

    pub fn is_unix_socket(&self) -> bool {
        self.host.starts_with('/')
    }
}

/// One setting as it is written in libpq's `options`.
pub fn option(name: &str, value: &str) -> String {
    let mut option = format!("-c {name}=");
    for c in value.chars() {
        if c == '\\' || c.is_ascii_whitespace() {
            option.push('\\');
        }
        option.push(c);
    }
    option
}

impl std::str::FromStr for ConnInfo {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        settings::interpret(&pairs(&pasted::unwrap(text)?)?)
    }
}

/// The keywords of a bare URL or `keyword=value` string, whether or not Recant supports them.
pub fn pairs(text: &str) -> Result<Pairs, Problem> {
    match url::split_scheme(text) {
        Some((scheme, rest)) => url::read(scheme, rest),
        None => keywords::read(text),
    }
}

/// Keywords and their values, in the order written. A later one wins.
pub type Pairs = Vec<(String, String)>;

const EXAMPLE: &str = "Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE.";

/// Any part of a malformed string may be the password, so `message` must not quote it.
fn bad(message: impl Into<String>, hint: &str) -> Problem {
    Problem::new(Code::BadConnectionString, message).hint(hint)
}

/// Never shows the password.
impl fmt::Debug for ConnInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}:{}/{}", self.user, self.host, self.port, self.database)
    }
}
