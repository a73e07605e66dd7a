//! libpq's `sslmode`, in rustls's terms.

use std::sync::Arc;

use recant_shared::conninfo::{ConnInfo, SslMode};
use recant_shared::problem::{Code, Problem};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5912 as oid;

/// The mode in force: libpq never uses TLS on a Unix socket.
pub fn mode(info: &ConnInfo) -> SslMode {
    if info.is_unix_socket() { SslMode::Disable } else { info.ssl_mode }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
pub fn crypto_provider() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}

pub fn config(info: &ConnInfo) -> Result<ClientConfig, Problem> {
    let provider = crypto_provider();
    let mode = mode(info);
    let trusted = match (mode, &info.ssl_root_cert) {
        (SslMode::Disable | SslMode::Prefer, _) | (SslMode::Require, None) => None,
        (_, Some(path)) => Some(read_roots(path)?),
        (_, None) => Some(rustls_native_certs::load_native_certs().certs),
    };
    let verifier = Verifier {
        check_key: trusted.is_some() || info.require_channel_binding,
        check_name: mode == SslMode::VerifyFull,
        trust: trusted.map(Trust::new),
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| Problem::new(Code::Failed, format!("TLS cannot be set up: {error}.")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

const MAX_CA_BYTES: u64 = 4 << 20;

fn read_roots(path: &str) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let unusable = |reason: String| {
        Problem::new(Code::DatabaseLogin, format!("The CA file cannot be used: {reason}."))
            .hint("Set sslrootcert to the full path of a PEM file on the machine where Recant's server runs.")
    };
    // The path is the caller's, and a device or a pipe would never end.
    if std::fs::metadata(path).is_ok_and(|file| !file.is_file() || file.len() > MAX_CA_BYTES) {
        return Err(unusable("it is not an ordinary file of at most 4 MiB".into()));
    }
    let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    (CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok())
        .filter(|roots| !roots.is_empty())
        .ok_or_else(|| unusable("it holds no readable certificate".into()))
}

/// The `tls-server-end-point` channel binding of RFC 5929. Some signature algorithms have none.
pub fn channel_binding(certificate: &[u8]) -> Option<Vec<u8>> {
    match x509_cert::Certificate::from_der(certificate).ok()?.signature_algorithm.oid {
        oid::SHA_1_WITH_RSA_ENCRYPTION | oid::SHA_256_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_256 => {
            Some(Sha256::digest(certificate).to_vec())
        }
        oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => {
            Some(Sha384::digest(certificate).to_vec())
        }
        oid::SHA_512_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_512 => {
            Some(Sha512::digest(certificate).to_vec())
        }
        _ => None,
    }
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { roots, certificates }
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    check_name: bool,
    /// Whether the server must prove that it holds the certificate's key. Where nothing rests on
    /// the certificate, not asking lets through the X.509 v1 ones that libpq accepts.
    check_key: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &trust.roots, intermediates, now, algorithms)
        {
            // Postgres's manual makes a self-signed CA certificate serve as the server's own.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if trust.certificates.iter().any(|trusted| trusted == certificate) => {}
            chain => chain?,
        }
        if self.check_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.check_key {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.check_key {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
