//! The keys that have signed a log, one after another, and which of them are no longer believed.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::PublicKey;
use crate::problem::{Code, Problem};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyring {
    /// Oldest first.
    retired: Vec<RetiredKey>,
    current: PublicKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetiredKey {
    pub key: PublicKey,
    /// The positions of the records that it vouched for. The last names its successor.
    pub first: u64,
    pub last: u64,
    pub retired_at: Timestamp,
    pub revoked_from: Option<Timestamp>,
}

/// A stretch of the log that a key signed after the date from which it is revoked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubted {
    pub key: PublicKey,
    pub revoked_from: Timestamp,
    pub first: u64,
    pub last: u64,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl Keyring {
    pub fn new(first: PublicKey) -> Self {
        Self { retired: Vec::new(), current: first }
    }

    /// The one that a reader pins.
    pub fn first(&self) -> PublicKey {
        self.retired.first().map_or(self.current, |oldest| oldest.key)
    }

    pub fn current(&self) -> PublicKey {
        self.current
    }

    pub fn retired(&self) -> &[RetiredKey] {
        &self.retired
    }

    /// The position of the first record that only the current key vouches for.
    pub fn current_since(&self) -> u64 {
        self.retired.last().map_or(0, |newest| newest.last + 1)
    }

    /// By the record at `position`.
    pub fn rotate(&mut self, next: PublicKey, position: u64, at: Timestamp) -> Result<(), Problem> {
        if next == self.current || self.retired.iter().any(|old| old.key == next) {
            return Err(Problem::new(Code::Conflict, "A key that has signed before cannot sign again."));
        }
        let (first, key) = (self.current_since(), std::mem::replace(&mut self.current, next));
        self.retired.push(RetiredKey { key, first, last: position, retired_at: at, revoked_from: None });
        Ok(())
    }

    /// Only a retired key can be. Says if that changed anything: a later date never replaces an earlier.
    pub fn revoke(&mut self, key: PublicKey, from: Timestamp) -> Result<bool, Problem> {
        let unknown = || {
            Problem::new(Code::NotFound, "That key has not signed this log.")
                .hint("See: recant signing-key list")
        };
        let retired = self.retired.iter_mut().find(|old| old.key == key).ok_or_else(unknown)?;
        let is_news = retired.revoked_from.is_none_or(|earlier| from < earlier);
        if is_news {
            retired.revoked_from = Some(from);
        }
        Ok(is_news)
    }
}

impl RetiredKey {
    /// `times` are those of its records, in order. A thief can write any time, so all that follows
    /// the first late record is doubted, whatever it says.
    pub fn doubted(&self, times: impl IntoIterator<Item = Timestamp>) -> Option<Doubted> {
        let revoked_from = self.revoked_from?;
        let (first, first_at) = (self.first..=self.last).zip(times).find(|(_, at)| *at >= revoked_from)?;
        Some(Doubted {
            key: self.key,
            revoked_from,
            first,
            last: self.last,
            first_at,
            last_at: self.retired_at,
        })
    }
}

impl Doubted {
    pub const ADVICE: &str = "A thief of that key could have written them, and named the next key.\n\
        Compare `recant signing-key list` with that of whoever runs the server.";
}

impl fmt::Display for Doubted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, revoked_from, first, last, first_at, last_at } = self;
        let key = key.short();
        writeln!(f, "Signing key {key} is REVOKED from {revoked_from:.0}.")?;
        writeln!(f, "After that it signed log records {first} to {last},")?;
        write!(f, "dated {first_at:.0} to {last_at:.0}.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubt_runs_from_the_first_late_record_to_the_handover() {
        let [a, b, c] = [1, 2, 3].map(|byte| PublicKey([byte; 32]));
        let at = |second| Timestamp::constant(second, 0);
        let mut keyring = Keyring::new(a);
        keyring.rotate(b, 9, at(5)).unwrap();
        keyring.rotate(c, 13, at(40)).unwrap();
        let mut revoked_from = |second| {
            keyring.revoke(b, at(second)).unwrap();
            keyring.retired()[1].doubted([10, 30, 15, 40].map(at)).map(|doubted| doubted.first..=doubted.last)
        };
        assert_eq!(
            [41, 30, 35, 0].map(&mut revoked_from),
            [None, Some(11..=13), Some(11..=13), Some(10..=13)]
        );
        assert_eq!((keyring.first(), keyring.current(), keyring.current_since()), (a, c, 14));
    }
}
