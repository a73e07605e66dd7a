//! The server's half of SCRAM-SHA-256 (RFC 5802 and RFC 7677).

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use postgres_protocol::authentication::sasl::{SCRAM_SHA_256, SCRAM_SHA_256_PLUS};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// What a password is checked against.
#[derive(Clone)]
pub struct Verifier {
    iterations: u32,
    salt: String,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Verifier {
    pub fn of(password: &str) -> Option<Self> {
        let secret = postgres_protocol::password::scram_sha_256(password.as_bytes());
        let mut parts = secret.split(['$', ':']).skip(1);
        Some(Self {
            iterations: parts.next()?.parse().ok()?,
            salt: parts.next()?.into(),
            stored_key: BASE64.decode(parts.next()?).ok()?,
            server_key: BASE64.decode(parts.next()?).ok()?,
        })
    }

    /// Stands in for a user that does not exist. Like a real one, it has a salt of its own that
    /// stays the same. `self` is the verifier of a password that nobody knows.
    pub fn decoy_for(&self, user: &str) -> Option<Self> {
        let salt = hmac(&self.server_key, user)?;
        Some(Self { salt: BASE64.encode(&salt[..16]), ..self.clone() })
    }
}

/// The list for AuthenticationSASL.
pub fn mechanisms(binding: Option<&[u8]>) -> String {
    let plus = binding.map(|_| format!("{SCRAM_SHA_256_PLUS}\0")).unwrap_or_default();
    format!("{plus}{SCRAM_SHA_256}\0\0")
}

pub struct Exchange {
    verifier: Verifier,
    client_first: String,
    pub challenge: String,
    /// How the client's last message must begin: the channel binding, then the nonce.
    expected: String,
}

impl Exchange {
    /// `binding` is this connection's, if it has one.
    pub fn begin(verifier: Verifier, binding: Option<&[u8]>, mechanism: &str, message: &str) -> Option<Self> {
        let (flag, client_first) = message.split_once(",,")?;
        let bound = match (mechanism, flag, binding) {
            (SCRAM_SHA_256_PLUS, "p=tls-server-end-point", Some(binding)) => binding,
            // `y` says that the client saw no offer of binding. If one was made, someone removed it.
            (SCRAM_SHA_256, "n", _) | (SCRAM_SHA_256, "y", None) => &[],
            _ => return None,
        };
        let client_nonce = client_first.strip_prefix("n=")?.split(',').nth(1)?.strip_prefix("r=")?;
        let nonce = format!("{client_nonce}{}", BASE64.encode(rand::random::<[u8; 18]>()));
        Some(Self {
            challenge: format!("r={nonce},s={},i={}", verifier.salt, verifier.iterations),
            expected: format!("c={},r={nonce},", BASE64.encode([flag.as_bytes(), b",,", bound].concat())),
            client_first: client_first.into(),
            verifier,
        })
    }

    /// The gateway's own proof, if the client's is right.
    pub fn finish(self, message: &str) -> Option<String> {
        let (signed, proof) = message.rsplit_once(",p=").filter(|_| message.starts_with(&self.expected))?;
        let proof: [u8; 32] = BASE64.decode(proof).ok()?.try_into().ok()?;
        let transcript = format!("{},{},{signed}", self.client_first, self.challenge);
        let signature = hmac(&self.verifier.stored_key, &transcript)?;
        let client_key: Vec<u8> = proof.iter().zip(signature).map(|(a, b)| a ^ b).collect();
        let is_right = bool::from(Sha256::digest(client_key).as_slice().ct_eq(&self.verifier.stored_key));
        let own_proof = hmac(&self.verifier.server_key, &transcript)?;
        is_right.then(|| format!("v={}", BASE64.encode(own_proof)))
    }
}

fn hmac(key: &[u8], text: &str) -> Option<[u8; 32]> {
    Some(Hmac::<Sha256>::new_from_slice(key).ok()?.chain_update(text).finalize().into_bytes().into())
}

#[cfg(test)]
mod tests {
    use postgres_protocol::authentication::sasl::{ChannelBinding, ScramSha256};

    use super::*;

    fn logs_in(password: &str, mechanism: &str, seen: ChannelBinding, real: Option<&[u8]>) -> bool {
        let mut client = ScramSha256::new(password.as_bytes(), seen);
        let first = str::from_utf8(client.message()).unwrap();
        let Some(exchange) = Exchange::begin(Verifier::of("right").unwrap(), real, mechanism, first) else {
            return false;
        };
        client.update(exchange.challenge.as_bytes()).unwrap();
        let proof = exchange.finish(str::from_utf8(client.message()).unwrap());
        proof.map(|proof| client.finish(proof.as_bytes()).unwrap()).is_some()
    }

    #[test]
    fn only_the_right_password_on_the_right_channel_logs_in() {
        let seen = |hash: &[u8]| ChannelBinding::tls_server_end_point(hash.to_vec());
        assert!(logs_in("right", SCRAM_SHA_256, ChannelBinding::unrequested(), None));
        assert!(logs_in("right", SCRAM_SHA_256, ChannelBinding::unsupported(), Some(b"ours")));
        assert!(logs_in("right", SCRAM_SHA_256_PLUS, seen(b"ours"), Some(b"ours")));
        assert!(!logs_in("wrong", SCRAM_SHA_256_PLUS, seen(b"ours"), Some(b"ours")));
        assert!(!logs_in("right", SCRAM_SHA_256_PLUS, seen(b"other"), Some(b"ours")));
        assert!(!logs_in("right", SCRAM_SHA_256, ChannelBinding::unrequested(), Some(b"ours")));
    }

    #[test]
    fn a_decoy_has_a_steady_salt_like_a_real_one() {
        let real = Verifier::of("x").unwrap();
        let salt = |user| real.decoy_for(user).unwrap().salt;
        assert_eq!((salt("a"), salt("a").len()), (salt("a"), real.salt.len()));
        assert_ne!(salt("a"), salt("b"));
    }
}
