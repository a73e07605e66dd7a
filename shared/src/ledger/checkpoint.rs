//! The server's signed word on what its log holds.

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{Digest, OrgId, PublicKey, Signature};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Checkpoint {
    pub org: OrgId,
    /// Counts restores from backup, so that a restore can be told from a fork.
    pub epoch: u32,
    pub size: u64,
    pub root: Digest,
    pub signature: Signature,
}

impl Checkpoint {
    pub fn sign(org: OrgId, epoch: u32, size: u64, root: Digest, key: &SigningKey) -> Self {
        let signature = Signature(key.sign(&message(org, epoch, size, root)).to_bytes());
        Self { org, epoch, size, root, signature }
    }

    pub fn is_signed_by(&self, key: PublicKey) -> bool {
        let message = message(self.org, self.epoch, self.size, self.root);
        let signature = ed25519_dalek::Signature::from_bytes(&self.signature.0);
        VerifyingKey::from_bytes(&key.0).is_ok_and(|key| key.verify_strict(&message, &signature).is_ok())
    }
}

fn message(org: OrgId, epoch: u32, size: u64, root: Digest) -> Vec<u8> {
    format!("recant-checkpoint/1\n{org}\n{epoch}\n{size}\n{root}\n").into_bytes()
}
