//! What the gateway, or the API, shows to clients that ask for TLS.

use std::fmt::Display;
use std::sync::Arc;

use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub struct Certificate {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

pub(crate) struct Tls {
    pub acceptor: TlsAcceptor,
    pub channel_binding: Option<Vec<u8>>,
}

impl Certificate {
    /// A new one for this machine. No CA vouches for it, but channel binding does.
    pub fn self_signed() -> Result<Self, Problem> {
        let made = rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from))
            .map_err(|error| Problem::new(Code::Failed, format!("Cannot make a certificate: {error}.")))?;
        Ok(Self { chain: vec![made.cert.into()], key: made.signing_key.into() })
    }

    /// `chain` starts with the server's own certificate.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Problem> {
        let chain = (CertificateDer::pem_slice_iter(without_bom(chain)).collect::<Result<Vec<_>, _>>().ok())
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| unusable("its file holds no readable certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(key))
            .map_err(|_| unusable("its key's file holds no readable key"))?;
        Ok(Self { chain, key })
    }

    pub(crate) fn into_tls(self) -> Result<Tls, Problem> {
        let channel_binding = self.chain.first().and_then(|own| recant_connect::channel_binding(own));
        Ok(Tls { acceptor: self.acceptor("postgresql")?, channel_binding })
    }

    /// What a client pins: the SHA-256 of the server's own certificate.
    pub fn fingerprint(&self) -> Option<Digest> {
        self.chain.first().map(|own| Digest::of(own))
    }

    /// `protocol` is its name in ALPN.
    pub fn acceptor(self, protocol: &str) -> Result<TlsAcceptor, Problem> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(recant_connect::crypto_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(self.chain, self.key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => unusable("the key is not the certificate's"),
                other => unusable(other),
            })?;
        config.alpn_protocols = vec![protocol.into()];
        Ok(Arc::new(config).into())
    }

    /// Both ends of a link between holders of this self-signed certificate's key, and nobody else.
    pub fn mutual(self, protocol: &str) -> Result<(TlsAcceptor, TlsConnector), Problem> {
        let (provider, mut roots) = (Arc::new(recant_connect::crypto_provider()), RootCertStore::empty());
        roots.add_parsable_certificates(self.chain.iter().cloned());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone().into(), provider.clone());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_client_cert_verifier(clients.build().map_err(unusable)?)
            .with_single_cert(self.chain.clone(), self.key.clone_key())
            .map_err(unusable)?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_root_certificates(roots).with_client_auth_cert(self.chain, self.key)
            })
            .map_err(unusable)?;
        (server.alpn_protocols, client.alpn_protocols) = (vec![protocol.into()], vec![protocol.into()]);
        Ok((Arc::new(server).into(), Arc::new(client).into()))
    }
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

fn unusable(reason: impl Display) -> Problem {
    Problem::new(Code::InvalidInput, format!("The certificate cannot be used: {reason}."))
        .hint("Give a PEM certificate chain and its unencrypted PEM key.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_mutual_link_is_only_between_holders_of_the_key() {
        let [ours, other] = [(); 2].map(|()| Certificate::self_signed().unwrap());
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(ours.chain.clone());
        let trusting_us = || {
            let builder = ClientConfig::builder_with_provider(recant_connect::crypto_provider().into());
            builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots.clone())
        };
        let keyless = Arc::new(trusting_us().with_no_client_auth()).into();
        let stranger = trusting_us().with_client_auth_cert(other.chain.clone(), other.key.clone_key());
        let stranger = Arc::new(stranger.unwrap()).into();
        let ((acceptor, connector), (impostor, _)) = (ours.mutual("x").unwrap(), other.mutual("x").unwrap());
        let links = async |acceptor: &TlsAcceptor, connector: &TlsConnector| {
            let (near, far) = tokio::io::duplex(1 << 16);
            let (accepted, made) =
                tokio::join!(acceptor.accept(far), connector.connect("localhost".try_into().unwrap(), near));
            accepted.is_ok() && made.is_ok()
        };
        assert!(links(&acceptor, &connector).await);
        for (acceptor, connector) in [(&acceptor, &keyless), (&acceptor, &stranger), (&impostor, &connector)]
        {
            assert!(!links(acceptor, connector).await);
        }
    }

    #[test]
    fn pem_is_read_as_editors_save_it_and_the_key_must_match() {
        let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["db".into()]).unwrap());
        let saved = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n")).into_bytes();
        let load = |key: String| Certificate::from_pem(&saved(ours.cert.pem()), &saved(key))?.into_tls();
        assert!(load(ours.signing_key.serialize_pem()).unwrap().channel_binding.is_some());
        assert!(
            load(other.signing_key.serialize_pem()).err().unwrap().message.contains("not the certificate's")
        );
        assert!(load(ours.cert.pem()).err().unwrap().message.contains("no readable key"));
    }
}
