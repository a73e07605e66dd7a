//! The end of a log: all that is needed to extend it and to compute its RFC 6962 root.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tlog_tiles::tlog::{self, Hash, HashReader};

use super::{Entry, Event, NameKey};
use crate::id::Digest;
use crate::problem::{Code, Problem};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    size: u64,
    last: Option<Digest>,
    /// The roots of the tree's complete subtrees, by their index among its stored hashes.
    peaks: Vec<(u64, Digest)>,
}

impl Chain {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// What the next record must name as `previous`.
    pub fn last(&self) -> Digest {
        self.last.unwrap_or(Digest::ZERO)
    }

    pub fn root(&self) -> Result<Digest, Problem> {
        tlog::tree_hash(self.size, self).map(|hash| Digest(hash.0)).map_err(damaged)
    }

    /// Makes the next entry.
    pub fn append(&mut self, at: Timestamp, event: Event, names: &NameKey) -> Result<Entry, Problem> {
        let entry = Entry::new(self.size, self.last(), at, event, names).map_err(damaged)?;
        self.push(Self::leaf(&entry.body))?;
        Ok(entry)
    }

    pub fn leaf(body: &str) -> Digest {
        Digest(tlog::record_hash(body.as_bytes()).0)
    }

    pub(super) fn push(&mut self, leaf: Digest) -> Result<(), Problem> {
        let leaf = Hash(leaf.0);
        let hashes = tlog::stored_hashes_for_record_hash(self.size, leaf, self).map_err(damaged)?;
        let first_index = tlog::stored_hash_index(0, self.size);
        self.peaks.extend((first_index..).zip(hashes.iter().map(|hash| Digest(hash.0))));
        self.size += 1;
        self.last = Some(Digest(leaf.0));
        let needed = tlog::sub_tree_index(0, self.size, Vec::new());
        self.peaks.retain(|(index, _)| needed.contains(index));
        Ok(())
    }
}

impl HashReader for Chain {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog::Error> {
        let peak = |wanted: &u64| {
            self.peaks.iter().find(|(index, _)| index == wanted).map(|(_, digest)| Hash(digest.0))
        };
        indexes.iter().map(peak).collect::<Option<_>>().ok_or(tlog::Error::IndexesNotInTree)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Problem {
    Problem::new(Code::VerificationFailed, format!("The stored end of the log is damaged: {cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 6962, section 2.1, word for word.
    fn merkle_tree_hash(leaves: &[Entry]) -> Digest {
        match leaves {
            [] => Digest::of(b""),
            [leaf] => Digest::of(&[&[0], leaf.body.as_bytes()].concat()),
            _ => {
                let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
                Digest::of(&[&[1], &merkle_tree_hash(left).0[..], &merkle_tree_hash(right).0].concat())
            }
        }
    }

    #[test]
    fn the_root_is_rfc_6962_at_every_size() {
        let (mut chain, mut entries) = (Chain::default(), Vec::new());
        for _ in 0..70 {
            assert_eq!(chain.root().unwrap(), merkle_tree_hash(&entries));
            entries
                .push(chain.append(Timestamp::UNIX_EPOCH, Event::Unknown, &NameKey::new(&[0; 64])).unwrap());
        }
        assert_eq!(chain.peaks.len(), 70_u64.count_ones() as usize);
    }
}
