//! A reader who remembers the log. Even the holder of the signing key cannot rewrite or drop what
//! a witness has seen without the next page failing here.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Chain, Checkpoint, Entry, Record};
use crate::id::{OrgId, PublicKey};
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
    pub key: PublicKey,
    chain: Chain,
    /// The newest checkpoint verified: the server's own signature on what this witness holds.
    pub checkpoint: Option<Checkpoint>,
}

impl Witness {
    pub fn new(org: OrgId, key: PublicKey) -> Self {
        Self { org, key, chain: Chain::default(), checkpoint: None }
    }

    /// How many entries have been verified, and so where the next page starts.
    pub fn size(&self) -> u64 {
        self.chain.size()
    }

    /// Verifies the next page and gives its records. On failure the witness is unchanged.
    pub fn accept(&mut self, page: &Page) -> Result<Vec<Record>, Problem> {
        let (checkpoint, seen) = (&page.checkpoint, self.size());
        if checkpoint.org != self.org || !checkpoint.is_signed_by(self.key) {
            return Err(refusal("is not signed by the key that was pinned at sign-in"));
        }
        if self.checkpoint.as_ref().is_some_and(|held| held.epoch != checkpoint.epoch) {
            return Err(refusal("says that it was restored from a backup"));
        }
        if checkpoint.size < seen {
            return Err(refusal(&format!(
                "was SHORTENED: it has {} entries, and {seen} were verified here",
                checkpoint.size
            )));
        }
        let forked =
            || refusal(&format!("has FORKED: it does not continue the {seen} entries verified here"));
        let mut chain = self.chain.clone();
        let mut records = Vec::with_capacity(page.entries.len());
        for entry in &page.entries {
            let record =
                entry.open().map_err(|_| refusal(&format!("cannot be read at entry {}", chain.size())))?;
            if record.position != chain.size() || record.previous != chain.last() {
                return Err(forked());
            }
            chain.push(entry)?;
            records.push(record);
        }
        if chain.size() != checkpoint.size || chain.root()? != checkpoint.root {
            return Err(forked());
        }
        self.chain = chain;
        self.checkpoint = Some(checkpoint.clone());
        Ok(records)
    }
}

fn refusal(what: &str) -> Problem {
    Problem::new(Code::VerificationFailed, format!("The server's log {what}. Nothing from it was taken."))
        .hint("Keep this machine's store: it holds the server's signature on the earlier history. Tell whoever runs the server.")
}

#[cfg(test)]
mod tests {
    use ed25519_dalek::SigningKey;
    use jiff::Timestamp;

    use super::*;
    use crate::id::DatabaseId;
    use crate::ledger::{Event, NameKey};

    const ORG: OrgId = OrgId([1; 8]);

    fn key(seed: u8) -> SigningKey {
        SigningKey::from_bytes(&[seed; 32])
    }

    /// A log with one entry for each byte of `history`, read from `from`.
    fn page(history: &[u8], from: usize, signer: u8) -> Page {
        let mut chain = Chain::default();
        let event = |byte| Event::DatabaseRemoved { database: DatabaseId([byte; 8]), by: "owner".into() };
        let append =
            |&byte| chain.append(Timestamp::UNIX_EPOCH, event(byte), &NameKey::new(&[0; 64])).unwrap();
        let entries: Vec<Entry> = history.iter().map(append).collect();
        let checkpoint = Checkpoint::sign(ORG, 0, chain.size(), chain.root().unwrap(), &key(signer));
        Page { entries: entries.into_iter().skip(from).collect(), checkpoint, more: false }
    }

    fn witness_of_abc() -> Witness {
        let mut witness = Witness::new(ORG, PublicKey(key(1).verifying_key().to_bytes()));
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
    fn every_other_history_is_refused_by_name_and_changes_nothing() {
        let mut edited = page(b"abcd", 3, 1);
        edited.entries = page(b"abcx", 3, 1).entries;
        let mut restored = page(b"abc", 3, 1);
        restored.checkpoint = Checkpoint::sign(ORG, 1, 3, restored.checkpoint.root, &key(1));
        for (page, named) in [
            (page(b"ab", 3, 1), "SHORTENED"),
            (page(b"axc", 3, 1), "FORKED"),
            (page(b"axcd", 3, 1), "FORKED"),
            (page(b"abcde", 4, 1), "FORKED"),
            (edited, "FORKED"),
            (page(b"abcd", 3, 2), "not signed"),
            (restored, "restored"),
        ] {
            let mut witness = witness_of_abc();
            let problem = witness.accept(&page).unwrap_err();
            assert!(problem.message.contains(named), "{problem}");
            assert_eq!(witness, witness_of_abc());
        }
    }
}
