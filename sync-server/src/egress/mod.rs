//! The server's one way out to addresses that users choose.
//!
//! A name is resolved once, every address is checked, and only those are dialled.

mod network;
mod policy;
#[cfg(test)]
mod tests;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Request, StatusCode};
use url::{Host, Url};

use self::network::{Network, System};
pub use self::policy::Endpoint;
use self::policy::Reach;

/// For the whole exchange, from the name to the end of the reply.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_REPLY_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct EgressArgs {
    /// Let the server call this private or plain-HTTP address, as for a webhook
    #[arg(
        long = "allow-egress",
        env = "RECANT_ALLOW_EGRESS",
        value_delimiter = ',',
        value_name = "HOST:PORT"
    )]
    allowed: Vec<Endpoint>,
}

#[derive(Clone, Default)]
pub struct Egress<N = System> {
    allowed: Arc<[Endpoint]>,
    network: N,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    NotHttp,
    HasLogin,
    Forbidden(Endpoint),
    /// It is private or unencrypted, and the operator has not named it.
    NotAllowed(Endpoint),
    Unresolved(Endpoint),
    TimedOut,
    TooLong,
    Broken(String),
}

impl From<EgressArgs> for Egress {
    fn from(arguments: EgressArgs) -> Self {
        Self { allowed: arguments.allowed.into(), network: System::default() }
    }
}

impl<N: Network> Egress<N> {
    /// A redirect is not followed, but given back like any other reply.
    pub async fn send(&self, request: Request) -> Result<Reply, Failure> {
        patiently(async {
            let addresses = self.addresses(request.url()).await?;
            self.network.send(request, addresses).await
        })
        .await
    }

    /// Whether `url` could be called now. Nothing is sent to it.
    pub async fn check(&self, url: &Url) -> Result<(), Failure> {
        patiently(self.addresses(url)).await.map(drop)
    }

    async fn addresses(&self, url: &Url) -> Result<Vec<SocketAddr>, Failure> {
        let endpoint =
            Endpoint::of(url).filter(|_| matches!(url.scheme(), "http" | "https")).ok_or(Failure::NotHttp)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Failure::HasLogin);
        }
        // The parser has already turned every spelling of an address, such as 2130706433, into one.
        let addresses = match &endpoint.host {
            Host::Ipv4(address) => vec![(*address, endpoint.port).into()],
            Host::Ipv6(address) => vec![(*address, endpoint.port).into()],
            Host::Domain(name) => self.network.resolve(name, endpoint.port).await.unwrap_or_default(),
        };
        match addresses.iter().map(|address: &SocketAddr| Reach::of(address.ip())).max() {
            None => Err(Failure::Unresolved(endpoint)),
            Some(Reach::Never) => Err(Failure::Forbidden(endpoint)),
            Some(Reach::Public) if url.scheme() == "https" => Ok(addresses),
            Some(_) if self.allowed.contains(&endpoint) => Ok(addresses),
            Some(_) => Err(Failure::NotAllowed(endpoint)),
        }
    }
}

async fn patiently<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or(Err(Failure::TimedOut))
}

impl Failure {
    pub fn hint(&self) -> String {
        match self {
            Self::NotAllowed(endpoint) => {
                format!(
                    "Whoever runs the server can allow it, by starting it with RECANT_ALLOW_EGRESS={endpoint}"
                )
            }
            _ => "Check the address. It looks like https://hooks.example.com/recant.".to_owned(),
        }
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
            Self::NotAllowed(endpoint) => write!(f, "{endpoint} is a private address, or is not https"),
            Self::Unresolved(endpoint) => write!(f, "{} has no address", endpoint.host),
            Self::TimedOut => write!(f, "there was no answer within {} seconds", PATIENCE.as_secs()),
            Self::TooLong => write!(f, "the answer was longer than {MOST_REPLY_BYTES} bytes"),
            Self::Broken(cause) => f.write_str(cause),
        }
    }
}
