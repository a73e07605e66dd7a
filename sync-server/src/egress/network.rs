//! The two things that open sockets, behind a trait so that the guard can be tested with none.

#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "this is the one client")]

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, Request, Response};
use rustls::{ClientConfig, RootCertStore};

use super::{DIALLING, Failure};
use crate::mutex::lock;

const MOST_CLIENTS: usize = 64;
/// Less than common servers wait. A write on a connection that is just closing has no known outcome.
const KEPT_IDLE: Duration = Duration::from_millis(1500);

pub trait Network {
    fn resolve(&self, host: &str, port: u16) -> impl Future<Output = io::Result<Vec<SocketAddr>>> + Send;

    /// Dials none but `addresses`.
    fn send(
        &self,
        request: Request,
        addresses: Vec<SocketAddr>,
    ) -> impl Future<Output = Result<Response, Failure>> + Send;
}

#[derive(Clone, Default)]
pub struct System {
    roots: Arc<OnceLock<Arc<RootCertStore>>>,
    /// One for each set of checked addresses, so that a connection is reused only within its set.
    clients: Arc<Mutex<HashMap<Vec<SocketAddr>, Client>>>,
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

    async fn send(&self, request: Request, addresses: Vec<SocketAddr>) -> Result<Response, Failure> {
        Ok(self.client(addresses)?.execute(request).await?)
    }
}

impl System {
    fn client(&self, addresses: Vec<SocketAddr>) -> Result<Client, Failure> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&addresses) {
            return Ok(client.clone());
        }
        // A proxy or a redirect would go where the guard has not looked.
        let client = Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .dns_resolver(Pinned(addresses.clone()))
            .no_gzip()
            .no_brotli()
            .no_deflate()
            .no_zstd()
            .connect_timeout(DIALLING)
            .pool_idle_timeout(KEPT_IDLE)
            .tls_backend_preconfigured(self.tls().map_err(|error| Failure::Unreachable(error.to_string()))?)
            .user_agent(concat!("recant/", env!("CARGO_PKG_VERSION")))
            .build()?;
        if clients.len() == MOST_CLIENTS {
            clients.clear();
        }
        clients.insert(addresses, client.clone());
        Ok(client)
    }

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
