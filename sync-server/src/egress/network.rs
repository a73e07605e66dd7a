//! The two things that open sockets, behind a trait so that the guard can be tested with none.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, Request};
use rustls::{ClientConfig, RootCertStore};

use super::{Failure, MOST_REPLY_BYTES, Reply};

pub trait Network {
    fn resolve(&self, host: &str, port: u16) -> impl Future<Output = io::Result<Vec<SocketAddr>>> + Send;

    /// Dials none but `addresses`.
    fn send(
        &self,
        request: Request,
        addresses: Vec<SocketAddr>,
    ) -> impl Future<Output = Result<Reply, Failure>> + Send;
}

#[derive(Clone, Default)]
pub struct System {
    roots: Arc<OnceLock<Arc<RootCertStore>>>,
}

/// Answers with the addresses that were checked, whatever DNS would say by now.
struct Pinned(Vec<SocketAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: reqwest::dns::Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(async { Ok(addresses) })
    }
}

impl Network for System {
    async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host((host, port)).await?.collect())
    }

    async fn send(&self, request: Request, addresses: Vec<SocketAddr>) -> Result<Reply, Failure> {
        // A proxy or a redirect would go where the guard has not looked.
        let client = Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .dns_resolver(Pinned(addresses))
            .tls_backend_preconfigured(self.tls().map_err(|error| Failure::Broken(error.to_string()))?)
            .user_agent(concat!("recant/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(broken)?;
        let mut response = client.execute(request).await.map_err(broken)?;
        let mut reply = Reply { status: response.status(), body: Vec::new() };
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if reply.body.len() + chunk.len() > MOST_REPLY_BYTES {
                return Err(Failure::TooLong);
            }
            reply.body.extend(chunk);
        }
        Ok(reply)
    }
}

impl System {
    fn tls(&self) -> Result<ClientConfig, rustls::Error> {
        let roots = self.roots.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        });
        let builder = ClientConfig::builder_with_provider(Arc::new(recant_connect::crypto_provider()));
        Ok(builder
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots.clone())
            .with_no_client_auth())
    }
}

/// Only the root cause, and never the URL, whose path may be a secret.
fn broken(error: reqwest::Error) -> Failure {
    Failure::Broken(anyhow::Error::from(error.without_url()).root_cause().to_string())
}
