//! Whether the API speaks TLS, and with which certificate.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use recant_gateway::Certificate;

use crate::store::Store;

#[derive(clap::Args)]
pub struct TlsArgs {
    /// The API's certificate chain, as PEM [default off loopback: a self-signed one]
    #[arg(long, requires = "cert_key", value_name = "FILE")]
    cert: Option<PathBuf>,
    /// That certificate's private key, as PEM
    #[arg(long, requires = "cert", value_name = "FILE")]
    cert_key: Option<PathBuf>,
    /// Use the self-signed certificate on loopback too
    #[arg(long, conflicts_with = "cert")]
    self_signed: bool,
    /// Speak plain HTTP off loopback, to a proxy that adds TLS
    #[arg(long, conflicts_with_all = ["cert", "self_signed"])]
    behind_proxy: bool,
}

impl TlsArgs {
    /// None for plain HTTP.
    pub async fn certificate(
        &self,
        store: &Store,
        address: SocketAddr,
    ) -> anyhow::Result<Option<Certificate>> {
        match self.cert.as_deref().zip(self.cert_key.as_deref()) {
            Some((chain, key)) => read(chain, key).map(Some),
            None if self.may_be_plain(address) => Ok(None),
            None => self_signed(store).await.map(Some),
        }
    }

    fn may_be_plain(&self, address: SocketAddr) -> bool {
        self.behind_proxy || (address.ip().to_canonical().is_loopback() && !self.self_signed)
    }
}

pub fn read(chain: &Path, key: &Path) -> anyhow::Result<Certificate> {
    let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    Ok(Certificate::from_pem(&read(chain)?, &read(key)?)?)
}

/// Made at its first use. Clients go by its fingerprint, so the name in it does not matter.
pub async fn self_signed(store: &Store) -> anyhow::Result<Certificate> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let sealed = store.key.seal((made.cert.pem() + &made.signing_key.serialize_pem()).as_bytes())?;
    let client = store.client().await?;
    client
        .execute("INSERT INTO api_certificate (sealed_pem) VALUES ($1) ON CONFLICT DO NOTHING", &[&sealed])
        .await?;
    let pem =
        store.key.open(client.query_one("SELECT sealed_pem FROM api_certificate", &[]).await?.try_get(0)?)?;
    Ok(Certificate::from_pem(&pem, &pem)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_leaves_loopback_only_for_a_proxy() {
        let plain = |self_signed, behind_proxy, address: &str| {
            TlsArgs { cert: None, cert_key: None, self_signed, behind_proxy }
                .may_be_plain(address.parse().unwrap())
        };
        assert!(plain(false, false, "127.0.0.1:1") && plain(false, false, "[::1]:1"));
        assert!(!plain(true, false, "127.0.0.1:1"));
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!plain(false, false, address) && plain(false, true, address), "{address}");
        }
    }
}
