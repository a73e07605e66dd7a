//! The server's signed word on what its log holds, and on which key speaks for it next.

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Chain;
use crate::id::{Digest, OrgId, PublicKey, Signature};
use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Checkpoint {
    pub org: OrgId,
    /// Rises with each restore from backup, so that a restore can be told from a fork.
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
        verifies(key, &message(self.org, self.epoch, self.size, self.root), self.signature)
    }
}

/// A key's last word: the log up to here, and the key that goes on with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub key: PublicKey,
    pub signature: Signature,
}

impl Handover {
    /// `before` holds every record before the one that this goes in.
    pub fn sign(org: OrgId, before: &Chain, key: PublicKey, old: &SigningKey) -> Result<Self, Problem> {
        Ok(Self { key, signature: Signature(old.sign(&Self::message(org, before, key)?).to_bytes()) })
    }

    pub fn is_signed_by(&self, org: OrgId, before: &Chain, old: PublicKey) -> bool {
        Self::message(org, before, self.key).is_ok_and(|message| verifies(old, &message, self.signature))
    }

    fn message(org: OrgId, before: &Chain, key: PublicKey) -> Result<Vec<u8>, Problem> {
        Ok(format!("recant-handover/1\n{org}\n{}\n{}\n{key}\n", before.size(), before.root()?).into_bytes())
    }
}

fn verifies(key: PublicKey, message: &[u8], signature: Signature) -> bool {
    let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
    VerifyingKey::from_bytes(&key.0).is_ok_and(|key| key.verify_strict(message, &signature).is_ok())
}

fn message(org: OrgId, epoch: u32, size: u64, root: Digest) -> Vec<u8> {
    format!("recant-checkpoint/1\n{org}\n{epoch}\n{size}\n{root}\n").into_bytes()
}
