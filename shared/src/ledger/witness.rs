//! A reader who remembers the log. Even the holder of the signing key cannot rewrite or drop what
//! a witness has seen without the next page failing here.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Chain, Checkpoint, Entry, Event, Keyring, Record};
use crate::id::{Digest, OrgId, PublicKey};
use crate::problem::{Code, Problem};

/// The entries from some position on, and a checkpoint that ends where they do. With no entries,
/// the checkpoint is the newest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub checkpoint: Checkpoint,
    /// Whether the log went on past this page when it was read.
    pub more: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub org: OrgId,
    /// From the one that was pinned, each vouched for by the one before.
    pub keys: Keyring,
    chain: Chain,
    /// That of the last restore in the chain.
    #[serde(default)]
    epoch: u32,
    /// The newest checkpoint verified: the server's own signature on what this witness holds.
    pub checkpoint: Option<Checkpoint>,
}

/// Each finishes a sentence about a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is not that of the organisation that was pinned")]
    Foreign,
    #[error("says that it was RESTORED from a backup, and lacks entries that were verified here")]
    Restored,
    #[error("has a checkpoint of another epoch than its entries give")]
    OtherEpoch,
    #[error("was SHORTENED: it has {has} entries, and {seen} were verified here")]
    Shortened { has: u64, seen: u64 },
    #[error("cannot be read at entry {0}")]
    Unreadable(u64),
    #[error("has FORKED: it does not continue the {0} entries verified here")]
    Forked(u64),
    #[error("changes its keys or its epoch without authority at entry {0}")]
    Usurped(u64),
    #[error("is signed by a key that was RETIRED")]
    Retired,
    #[error("is not signed by the key that was pinned, or by one that it handed over to")]
    Unsigned,
}

impl Witness {
    /// `key` is the first that signed the log.
    pub fn new(org: OrgId, key: PublicKey) -> Self {
        Self { org, keys: Keyring::new(key), chain: Chain::default(), epoch: 0, checkpoint: None }
    }

    /// How many entries have been verified, and so where the next page starts.
    pub fn size(&self) -> u64 {
        self.chain.size()
    }

    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// Verifies the next page and gives its records. On failure the witness is unchanged.
    pub fn accept(&mut self, page: &Page) -> Result<Vec<Record>, Problem> {
        let mut after = self.clone();
        let records = after.read(page).map_err(|flaw| {
            refusal(match flaw {
                Flaw::Forked(_) | Flaw::Shortened { .. } | Flaw::Retired
                    if page.checkpoint.epoch > self.epoch && self.size() > 0 =>
                {
                    Flaw::Restored
                }
                Flaw::Forked(_) => Flaw::Forked(self.size()),
                other => other,
            })
        })?;
        *self = after;
        Ok(records)
    }

    fn read(&mut self, Page { entries, checkpoint, .. }: &Page) -> Result<Vec<Record>, Flaw> {
        let mut records = Vec::with_capacity(entries.len());
        for entry in entries {
            let record = entry.open().map_err(|_| Flaw::Unreadable(self.size()))?;
            self.follow(Chain::leaf(&entry.body), &record)?;
            records.push(record);
        }
        self.confirm(checkpoint).map(|()| records)
    }

    /// Takes the next record, whose body hashes to `leaf`. It is proved only by a later [`Self::confirm`].
    pub fn follow(&mut self, leaf: Digest, record: &Record) -> Result<(), Flaw> {
        let (size, keys) = (self.size(), &mut self.keys);
        if record.position != size || record.previous != self.chain.last() {
            return Err(Flaw::Forked(size));
        }
        let has_authority = match record.event {
            Event::SigningKeyRotated { handover, .. } => {
                handover.is_signed_by(self.org, &self.chain, keys.current())
                    && keys.rotate(handover.key, size, record.at).is_ok()
            }
            Event::SigningKeyRevoked { key, from, .. } => keys.revoke(key, from).is_ok(),
            Event::Restored { epoch, .. } => std::mem::replace(&mut self.epoch, epoch) < epoch,
            _ => true,
        };
        if !has_authority {
            return Err(Flaw::Usurped(size));
        }
        self.chain.push(leaf).map_err(|_| Flaw::Unreadable(size))
    }

    /// Checks that the newest key has signed exactly the records that were followed.
    pub fn confirm(&mut self, checkpoint: &Checkpoint) -> Result<(), Flaw> {
        if checkpoint.org != self.org {
            return Err(Flaw::Foreign);
        }
        if checkpoint.size < self.size() {
            return Err(Flaw::Shortened { has: checkpoint.size, seen: self.size() });
        }
        if !checkpoint.is_signed_by(self.keys.current()) {
            let is_retired = self.keys.retired().iter().any(|old| checkpoint.is_signed_by(old.key));
            return Err(if is_retired { Flaw::Retired } else { Flaw::Unsigned });
        }
        if (self.size(), self.chain.root().ok()) != (checkpoint.size, Some(checkpoint.root)) {
            return Err(Flaw::Forked(self.size()));
        }
        if checkpoint.epoch != self.epoch {
            return Err(Flaw::OtherEpoch);
        }
        self.checkpoint = Some(checkpoint.clone());
        Ok(())
    }
}

fn refusal(flaw: Flaw) -> Problem {
    Problem::new(Code::VerificationFailed, format!("The server's log {flaw}. Nothing from it was taken.")).hint(match flaw {
        Flaw::Restored => "Ask whoever runs the server if that is so. To see what is lost, and carry on: recant sync --accept-restore",
        _ => "Keep this machine's store: it holds the server's signature on the earlier history. Tell whoever runs the server.",
    })
}

#[cfg(test)]
mod tests {
    use ed25519_dalek::SigningKey;
    use jiff::Timestamp;

    use super::*;
    use crate::id::DatabaseId;
    use crate::ledger::{Handover, NameKey};

    const ORG: OrgId = OrgId([1; 8]);

    fn key(seed: u8) -> SigningKey {
        SigningKey::from_bytes(&[seed; 32])
    }

    fn public(seed: u8) -> PublicKey {
        PublicKey(key(seed).verifying_key().to_bytes())
    }

    /// A log with one entry for each byte of `history`, read from `from`. A byte such as 0x12 is a
    /// handover signed by key 1 to key 2, and 0x01 revokes key 1.
    fn page(history: &[u8], from: usize, signer: u8) -> Page {
        let mut chain = Chain::default();
        let append = |&byte: &u8| {
            let (by, at) = ("owner".into(), Timestamp::UNIX_EPOCH);
            let event = match (byte >> 4, byte & 15) {
                (0, old) => Event::SigningKeyRevoked { key: public(old), from: at, by },
                (old @ 1..=3, new) => Event::SigningKeyRotated {
                    handover: Handover::sign(ORG, &chain, public(new), &key(old)).unwrap(),
                    by,
                },
                _ => Event::DatabaseRemoved { database: DatabaseId([byte; 8]), by },
            };
            chain.append(at, event, &NameKey::new(&[0; 64])).unwrap()
        };
        let entries: Vec<Entry> = history.iter().map(append).collect();
        let checkpoint = Checkpoint::sign(ORG, 0, chain.size(), chain.root().unwrap(), &key(signer));
        Page { entries: entries.into_iter().skip(from).collect(), checkpoint, more: false }
    }

    fn witness_of_abc() -> Witness {
        let mut witness = Witness::new(ORG, public(1));
        assert_eq!(witness.accept(&page(b"abc", 0, 1)).unwrap().len(), 3);
        witness
    }

    #[test]
    fn an_honest_log_is_followed() {
        let mut witness = witness_of_abc();
        assert!(witness.accept(&page(b"abc", 3, 1)).unwrap().is_empty());
        assert_eq!(witness.accept(&page(b"abcde", 3, 1)).unwrap().len(), 2);
        assert_eq!(witness.size(), 5);
    }

    #[test]
    fn keys_are_followed_from_the_one_that_was_pinned() {
        let history = b"abc\x12d\x23\x02";
        let (mut old_hand, mut newcomer) = (witness_of_abc(), Witness::new(ORG, public(1)));
        old_hand.accept(&page(&history[..4], 3, 2)).unwrap();
        old_hand.accept(&page(history, 4, 3)).unwrap();
        newcomer.accept(&page(history, 0, 3)).unwrap();
        assert_eq!((&old_hand, old_hand.keys.current()), (&newcomer, public(3)));
        assert!(old_hand.keys.retired()[1].revoked_from.is_some());
    }

    #[test]
    fn a_handover_holds_only_after_the_history_that_was_signed() {
        let Event::SigningKeyRotated { handover, .. } =
            page(b"abc\x12", 3, 2).entries[0].open().unwrap().event
        else {
            panic!("not a handover")
        };
        let mut another = Witness::new(ORG, public(1));
        another.accept(&page(b"axc", 0, 1)).unwrap();
        let holds = |witness: Witness| handover.is_signed_by(ORG, &witness.chain, public(1));
        assert_eq!([witness_of_abc(), another].map(holds), [true, false]);
    }

    #[test]
    fn every_other_history_is_refused_by_name_and_changes_nothing() {
        let mut edited = page(b"abcd", 3, 1);
        edited.entries = page(b"abcx", 3, 1).entries;
        let mut restored = page(b"abc", 3, 1);
        restored.checkpoint = Checkpoint::sign(ORG, 1, 3, restored.checkpoint.root, &key(1));
        let mut restored_earlier = page(b"ab", 3, 1);
        restored_earlier.checkpoint = Checkpoint::sign(ORG, 1, 2, restored_earlier.checkpoint.root, &key(1));
        for (page, named) in [
            (page(b"ab", 3, 1), "SHORTENED"),
            (page(b"axc", 3, 1), "FORKED"),
            (page(b"axcd", 3, 1), "FORKED"),
            (page(b"abcde", 4, 1), "FORKED"),
            (edited, "FORKED"),
            (page(b"abcd", 3, 2), "not signed"),
            (page(b"abc\x22", 3, 2), "without authority"),
            (page(b"abc\x12\x13", 3, 3), "without authority"),
            (page(b"abc\x12\x21", 3, 1), "without authority"),
            (page(b"abc\x01", 3, 1), "without authority"),
            (page(b"abc\x12d", 3, 1), "RETIRED"),
            (restored, "another epoch"),
            (restored_earlier, "RESTORED"),
        ] {
            let mut witness = witness_of_abc();
            let problem = witness.accept(&page).unwrap_err();
            assert!(problem.message.contains(named), "{problem}");
            assert_eq!(witness, witness_of_abc());
        }
    }
}
