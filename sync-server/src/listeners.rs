//! All that reaches a server from outside: its ports, and signals.

use std::net::SocketAddr;

use anyhow::Context;
use recant_gateway::{Certificate, Door};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

use crate::shutdown::Signals;

pub struct Listeners {
    pub api: Door,
    /// Without one, the API is plain HTTP.
    pub api_certificate: Option<Certificate>,
    /// The names by which people reach the API.
    pub api_hosts: Vec<String>,
    pub gateway: Door,
    /// The name by which agents reach the gateway, if not by its address.
    pub gateway_host: Option<String>,
    pub certificate: Certificate,
    pub metrics: Option<Door>,
    pub signals: Signals,
}

pub async fn listen(address: SocketAddr) -> anyhow::Result<Door> {
    Ok(TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?.into())
}

/// The usual soft limit of 1,024 is below the server's own limits, and a flood would reach it first.
pub fn allow_more_sockets() {
    const WANTED: u64 = 16_384;
    let limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(WANTED, |hard| hard.min(WANTED));
    let is_raised = limit.current.is_none_or(|soft| soft >= allowed)
        || setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit }).is_ok();
    if !is_raised || allowed < WANTED {
        tracing::warn!(
            ?limit,
            "the limit on open files is under {WANTED}, so a flood of connections could use it up"
        );
    }
}
