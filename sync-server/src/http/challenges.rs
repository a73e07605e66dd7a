//! Single-use challenges, and the SSH signatures that answer them.
//!
//! Anyone may ask for a challenge, so nothing is kept for one until it is spent: it carries its own
//! deadline under a MAC. The MAC's key dies with the server, and so do the challenges.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use recant_shared::team::Statement;
use sha2::Sha256;
use ssh_key::{HashAlg, PublicKey, SshSig};

use crate::mutex::lock;

/// Long enough to find a hardware key.
const LIFETIME: Duration = Duration::from_secs(300);
const LEAST_RSA_BITS: u32 = 2048;

#[derive(Clone)]
pub struct Challenges {
    mac: Hmac<Sha256>,
    started: Instant,
    /// Each nonce, until its deadline.
    spent: Arc<Mutex<HashMap<[u8; 16], u64>>>,
}

/// The key that made a sound signature.
pub struct Signer {
    pub fingerprint: String,
    pub algorithm: String,
}

impl Signer {
    pub fn of(statement: &Statement, signature: &str) -> Option<Self> {
        let signature = SshSig::from_pem(signature).ok()?;
        let key = PublicKey::from(signature.public_key().clone());
        if key.key_data().rsa().is_some_and(|rsa| rsa.key_size() < LEAST_RSA_BITS) {
            return None;
        }
        key.verify(statement.namespace, statement.text.as_bytes(), &signature).ok()?;
        Some(Self {
            fingerprint: key.fingerprint(HashAlg::Sha256).to_string(),
            algorithm: key.algorithm().to_string(),
        })
    }
}

impl Challenges {
    pub fn new() -> Self {
        let key: [u8; 64] = rand::random();
        Self { mac: Hmac::new(&key.into()), started: Instant::now(), spent: Arc::default() }
    }

    pub fn issue(&self, now: Instant) -> String {
        let (deadline, nonce) = (self.seconds(now + LIFETIME).to_be_bytes(), rand::random::<[u8; 16]>());
        let tag = self.mac.clone().chain_update(deadline).chain_update(nonce).finalize().into_bytes();
        hex::encode([&deadline[..], &nonce, &tag].concat())
    }

    /// True once for each challenge that was issued here and is not too old.
    pub fn spend(&self, challenge: &str, now: Instant) -> bool {
        let Some((deadline, nonce)) = self.open(challenge) else { return false };
        let (mut spent, now) = (lock(&self.spent), self.seconds(now));
        // Kept for longer than needed, since another thread's `now` may be a little older.
        spent.retain(|_, deadline| *deadline + LIFETIME.as_secs() > now);
        deadline > now && spent.insert(nonce, deadline).is_none()
    }

    fn open(&self, challenge: &str) -> Option<(u64, [u8; 16])> {
        let bytes = hex::decode(challenge).ok()?;
        let (deadline, rest) = bytes.split_first_chunk::<8>()?;
        let (nonce, tag) = rest.split_first_chunk::<16>()?;
        self.mac.clone().chain_update(deadline).chain_update(nonce).verify_slice(tag).ok()?;
        Some((u64::from_be_bytes(*deadline), *nonce))
    }

    fn seconds(&self, at: Instant) -> u64 {
        at.duration_since(self.started).as_secs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_good_once_here_and_for_a_while() {
        let (challenges, now) = (Challenges::new(), Instant::now());
        let [first, late] = [(); 2].map(|()| challenges.issue(now));
        assert!(!Challenges::new().spend(&first, now));
        assert!(challenges.spend(&first, now));
        assert!(!challenges.spend(&first, now) && !challenges.spend(&first.to_uppercase(), now));
        assert!(!challenges.spend(&late, now + LIFETIME));
        let prolonged = format!("01{}", &late[2..]);
        for forged in ["", &late[..48], &late[..late.len() - 2], &prolonged] {
            assert!(!challenges.spend(forged, now), "{forged}");
        }
    }
}
