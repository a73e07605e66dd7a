//! The server's one way out to addresses that users choose.
//!
//! A name is resolved once, every address is checked, and only those are dialled.

mod endpoint;
mod events;
mod failure;
mod network;
mod reply;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use recant_connect::Reach;
use reqwest::header::{ACCEPT_ENCODING, HeaderValue, LOCATION};
use reqwest::{Request, Response};
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};

pub use self::endpoint::Endpoint;
pub use self::events::Events;
pub use self::failure::Failure;
use self::network::{Network, System};
pub use self::reply::{Arriving, Reply};

/// To find a name's addresses, and again to connect to one.
const DIALLING: Duration = Duration::from_secs(5);
const MOST_REDIRECTS: usize = 3;

#[derive(clap::Args)]
pub struct EgressArgs {
    /// Let the server call this private or plain-HTTP address, for a webhook or a connector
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
    /// Whoever configures this server also runs it.
    is_personal: bool,
    network: N,
}

/// What one exchange may do.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Its definition asks for private addresses, which only a personal server grants by itself.
    pub private: bool,
    /// Within the origin. A redirect that is not followed is given back like any other reply.
    pub follows_redirects: bool,
    /// Of a whole reply, or of each event of a stream.
    pub most_bytes: usize,
    /// From the name to the end of the reply.
    pub patience: Duration,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            private: false,
            follows_redirects: false,
            most_bytes: 1 << 20,
            patience: Duration::from_secs(10),
        }
    }
}

impl From<EgressArgs> for Egress {
    fn from(arguments: EgressArgs) -> Self {
        Self { allowed: arguments.allowed.into(), ..Self::default() }
    }
}

impl<N: Network> Egress<N> {
    pub fn personal(self) -> Self {
        Self { is_personal: true, ..self }
    }

    pub async fn send(&self, request: Request, terms: Terms) -> Result<Reply, Failure> {
        self.open(request, terms).await?.whole().await
    }

    /// Returns with the reply's head, for a body that may be a stream of events.
    pub async fn open(&self, mut request: Request, terms: Terms) -> Result<Arriving, Failure> {
        let deadline = Instant::now() + terms.patience;
        // Nothing is ever inflated, so a reply cannot be larger than what came over the wire.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        for _ in 0..=MOST_REDIRECTS {
            let addresses = self.addresses(request.url(), terms).await?;
            let again = request.try_clone().filter(|_| terms.follows_redirects);
            let response = timeout_at(deadline, self.network.send(request, addresses)).await;
            let response = response.map_err(|_| Failure::TimedOut(terms.patience))??;
            match again.and_then(|again| redirected(again, &response)) {
                Some(next) => request = next?,
                None => return Arriving::new(response, terms, deadline),
            }
        }
        Err(Failure::EndlessRedirects)
    }

    /// Whether `url` could be called now. Nothing is sent to it.
    pub async fn check(&self, url: &Url, terms: Terms) -> Result<(), Failure> {
        self.addresses(url, terms).await.map(drop)
    }

    async fn addresses(&self, url: &Url, terms: Terms) -> Result<Vec<SocketAddr>, Failure> {
        let endpoint =
            Endpoint::of(url).filter(|_| matches!(url.scheme(), "http" | "https")).ok_or(Failure::NotHttp)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Failure::HasLogin);
        }
        let addresses = self.resolved(&endpoint, terms.patience).await?;
        let reaches: Vec<_> = addresses.iter().map(|address: &SocketAddr| Reach::of(address.ip())).collect();
        let is_safe_from_listeners = url.scheme() == "https" || !reaches.contains(&Reach::Public);
        match () {
            () if self.allowed.contains(&endpoint) => Ok(addresses),
            () if !is_safe_from_listeners => Err(Failure::Unencrypted(endpoint)),
            () if reaches.contains(&Reach::Private) && !(terms.private && self.is_personal) => {
                Err(Failure::NotAllowed(endpoint))
            }
            () => Ok(addresses),
        }
    }

    /// Its addresses, unless one is of a kind that no setting allows. That is all that is asked of a host
    /// which the operator chose.
    pub async fn resolved(
        &self,
        endpoint: &Endpoint,
        patience: Duration,
    ) -> Result<Vec<SocketAddr>, Failure> {
        // The parser has already turned every spelling of an address, such as 2130706433, into one.
        let addresses: Vec<SocketAddr> = match &endpoint.host {
            Host::Ipv4(address) => vec![(*address, endpoint.port).into()],
            Host::Ipv6(address) => vec![(*address, endpoint.port).into()],
            Host::Domain(name) => {
                let found = timeout(DIALLING.min(patience), self.network.resolve(name, endpoint.port));
                found.await.ok().and_then(Result::ok).unwrap_or_default()
            }
        };
        match addresses.iter().map(|address| Reach::of(address.ip())).max() {
            None => Err(Failure::Unresolved(endpoint.clone())),
            Some(Reach::Never) => Err(Failure::Forbidden(endpoint.clone())),
            Some(Reach::Private | Reach::Public) => Ok(addresses),
        }
    }
}

/// `request`, sent on to where `response` points. Only 307 and 308 say that a write was not done.
fn redirected(mut request: Request, response: &Response) -> Option<Result<Request, Failure>> {
    let status = response.status().as_u16();
    if !(matches!(status, 307 | 308) || (matches!(status, 301..=303) && request.method().is_safe())) {
        return None;
    }
    let target = request.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok();
    let Some(target) = target.filter(|target| target.origin() == request.url().origin()) else {
        return Some(Err(Failure::SentElsewhere));
    };
    *request.url_mut() = target;
    Some(Ok(request))
}
