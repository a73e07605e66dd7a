//! Why an exchange failed, in words that hold no path, query or header.

use std::fmt;
use std::time::Duration;

use recant_shared::problem::Code;
use recant_shared::text::{duration, grouped};

use super::{Endpoint, MOST_REDIRECTS};
use crate::error::Error;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    NotHttp,
    HasLogin,
    Forbidden(Endpoint),
    /// It is private, and the operator has not named it.
    NotAllowed(Endpoint),
    /// It is public and not https, and the operator has not named it.
    Unencrypted(Endpoint),
    Unresolved(Endpoint),
    Unreachable(String),
    SentElsewhere,
    EndlessRedirects,
    TimedOut(Duration),
    TooSlow,
    TooLong(usize),
    Compressed,
    Broken(String),
}

impl Failure {
    /// For whoever has just named the address.
    pub fn unusable(self) -> Error {
        Error::new(Code::InvalidInput, format!("That address cannot be used: {self}.")).hint(self.hint())
    }

    /// Whether the other side may have had the request, and acted on it.
    pub fn may_have_arrived(&self) -> bool {
        !matches!(
            self,
            Self::NotHttp
                | Self::HasLogin
                | Self::Forbidden(_)
                | Self::NotAllowed(_)
                | Self::Unencrypted(_)
                | Self::Unresolved(_)
                | Self::Unreachable(_)
        )
    }

    pub fn hint(&self) -> String {
        match self {
            Self::NotAllowed(endpoint) | Self::Unencrypted(endpoint) => {
                format!(
                    "Whoever runs the server can allow it, by starting it with RECANT_ALLOW_EGRESS={endpoint}"
                )
            }
            Self::Forbidden(_) => "No setting allows such an address.".to_owned(),
            _ => "Check the address. It looks like https://example.com/path.".to_owned(),
        }
    }
}

/// Only the root cause, and never the URL, whose path may be a secret.
impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let failure = if error.is_connect() || error.is_builder() { Self::Unreachable } else { Self::Broken };
        failure(anyhow::Error::from(error.without_url()).root_cause().to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotHttp => write!(f, "it is not an http or https URL"),
            Self::HasLogin => write!(f, "it holds a user name or a password"),
            Self::Forbidden(endpoint) => {
                write!(f, "{endpoint} is a link-local, metadata or reserved address")
            }
            Self::NotAllowed(endpoint) => write!(f, "{endpoint} is a private address"),
            Self::Unencrypted(endpoint) => write!(f, "{endpoint} is a public address, and is not https"),
            Self::Unresolved(endpoint) => write!(f, "{} has no address", endpoint.host),
            Self::Unreachable(cause) => write!(f, "no connection could be made: {cause}"),
            Self::SentElsewhere => write!(f, "it redirects to another host, port or scheme"),
            Self::EndlessRedirects => write!(f, "it redirects more than {MOST_REDIRECTS} times"),
            Self::TimedOut(limit) => {
                write!(f, "there was no whole answer within {}", duration(limit.as_secs()))
            }
            Self::TooSlow => write!(f, "the answer came too slowly"),
            Self::TooLong(limit) => write!(f, "the answer was longer than {} bytes", grouped(*limit as u64)),
            Self::Compressed => write!(f, "the answer was compressed, though it was asked not to be"),
            Self::Broken(cause) => f.write_str(cause),
        }
    }
}
