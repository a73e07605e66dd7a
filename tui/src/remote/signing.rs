//! The routes for the key that signs the log.

use recant_shared::api::{Revocation, Signer};
use recant_shared::id::PublicKey;
use recant_shared::problem::Problem;

use super::Remote;
use super::transport::Wait::Briefly;

impl Remote {
    pub fn rotate_signing_key(&self) -> Result<Signer, Problem> {
        self.post_guarded("/v1/signing-keys", &serde_json::Map::new(), Briefly)?.json()
    }

    pub fn revoke_signing_key(&self, key: PublicKey, revocation: Revocation) -> Result<Signer, Problem> {
        self.post_guarded(&format!("/v1/signing-keys/{key}/revocation"), &revocation, Briefly)?.json()
    }
}
