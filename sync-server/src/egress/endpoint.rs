//! Where a call goes.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

/// A host, spelt as URLs are compared, and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default()? })
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(host, port): (&str, &str)| {
            Some(Self { host: Host::parse(host).ok()?, port: port.parse().ok()? })
        };
        text.trim().rsplit_once(':').and_then(parse).ok_or("give HOST:PORT, such as hooks.internal:8443")
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
