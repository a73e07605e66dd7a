//! Whom the client trusts: the one certificate that it has pinned, or else this machine's authorities.
//!
//! ureq cannot be given a verifier, so a pin needs a connector of its own.

use std::io::{Read, Write};
use std::sync::Arc;

use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme, StreamOwned,
};
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Agent, Error};

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
fn provider() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}

pub fn agent(config: ConfigBuilder<AgentScope>, pin: Option<Digest>) -> Result<Agent, Problem> {
    let Some(fingerprint) = pin else {
        let known = rustls_native_certs::load_native_certs().certs;
        let roots = match known.is_empty() {
            true => RootCerts::WebPki,
            false => known.iter().map(|root| Certificate::from_der(root).to_owned()).into(),
        };
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(provider().into()).root_certs(roots);
        return Ok(config.tls_config(tls.build()).build().new_agent());
    };
    let tls = self::config(true, Some(fingerprint))?;
    let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
    Ok(Agent::with_parts(
        config.build(),
        connector.chain(PinnedConnector(tls.into())),
        DefaultResolver::default(),
    ))
}

pub fn config(is_encrypted: bool, pin: Option<Digest>) -> Result<ClientConfig, Problem> {
    let provider = provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| Problem::new(Code::Failed, format!("TLS cannot be set up: {error}.")))?;
    let builder = match pin {
        Some(fingerprint) => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Pin { fingerprint, algorithms }))
        }
        None => {
            let mut roots = rustls::RootCertStore::empty();
            if is_encrypted {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            builder.with_root_certificates(roots)
        }
    };
    Ok(builder.with_no_client_auth())
}

/// If the error is that the server's certificate was not trusted. Nothing has been sent then.
pub fn refusal(error: &Error, url: &str, pin: Option<Digest>) -> Option<Problem> {
    let Error::Io(error) = error else { return None };
    let rustls::Error::InvalidCertificate(cause) = error.get_ref()?.downcast_ref()? else { return None };
    let message = match (pin, cause) {
        (Some(_), _) => format!("The certificate of {url} is NOT the one that was pinned. Nothing was sent."),
        (None, CertificateError::UnknownIssuer) => {
            format!("No authority known here vouches for the certificate of {url}.")
        }
        (None, cause) => format!("The certificate of {url} cannot be trusted: {cause}."),
    };
    let hint = "Ask whoever runs the server for its fingerprint, then: recant login URL --fingerprint HEX";
    Some(Problem::new(Code::VerificationFailed, message).hint(hint))
}

#[derive(Debug)]
struct Pin {
    fingerprint: Digest,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if Digest::of(certificate) != self.fingerprint {
            return Err(CertificateError::ApplicationVerificationFailure.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[derive(Debug)]
struct PinnedConnector(Arc<ClientConfig>);

impl<In: Transport> Connector<In> for PinnedConnector {
    type Out = Either<In, Secured>;

    fn connect(&self, details: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, Error> {
        let plain = chained.ok_or(Error::ConnectionFailed)?;
        // The way to a proxy passes through here too.
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let mut tls =
            ClientConnection::new(self.0.clone(), host.try_into().map_err(|_| Error::HostNotFound)?)?;
        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        tls.complete_io(&mut socket)?;
        let buffers =
            LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(Secured { stream: StreamOwned::new(tls, socket), buffers })))
    }
}

struct Secured {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Secured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secured")
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let read = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(read);
        Ok(read > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
