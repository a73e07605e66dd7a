//! Who has asked too often. It reads no clock.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use recant_gateway::Origin;
use recant_shared::id::Digest;

use super::limits::{self, Rate};

const KNOWN_FOR: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy)]
pub struct Asker {
    pub origin: Origin,
    pub credential: Option<Digest>,
}

pub struct Rates {
    by_credential: Buckets<Digest>,
    by_origin: Buckets<Origin>,
    failures: Buckets<Origin>,
    /// Credentials that were accepted lately. Someone who guesses from the same address, as an
    /// agent on the reviewer's machine might, does not lock these out.
    known: Deadlines<Digest>,
}

impl Rates {
    pub fn new() -> Self {
        Self {
            by_credential: Buckets::new(limits::REQUESTS),
            by_origin: Buckets::new(limits::REQUESTS),
            failures: Buckets::new(limits::FAILED_CREDENTIALS),
            known: Deadlines(HashMap::new()),
        }
    }

    /// Counts a request, unless it has to wait. One that `may_be_a_guess` is not even looked at
    /// while its origin has failed too often.
    pub fn admit(&mut self, asker: Asker, may_be_a_guess: bool, now: Instant) -> bool {
        match asker.credential.filter(|credential| self.known.get(credential, now) > now) {
            Some(credential) => self.by_credential.take(credential, now),
            None if may_be_a_guess && !self.failures.has_room(&asker.origin, now) => false,
            None => self.by_origin.take(asker.origin, now),
        }
    }

    pub fn accepted(&mut self, credential: Digest, now: Instant) {
        self.known.set(credential, now + KNOWN_FOR, now);
    }

    pub fn failed(&mut self, asker: Asker, now: Instant) {
        if let Some(credential) = asker.credential {
            self.known.0.remove(&credential);
        }
        self.failures.charge(asker.origin, now);
    }
}

/// Leaky buckets, each kept as the time at which it will be empty. Unlike a library's, one can be
/// asked without being charged, and charged past its brim, which counting failures needs.
struct Buckets<K> {
    rate: Rate,
    empty_at: Deadlines<K>,
}

impl<K: Eq + Hash> Buckets<K> {
    fn new(rate: Rate) -> Self {
        Self { rate, empty_at: Deadlines(HashMap::new()) }
    }

    fn cost(&self) -> Duration {
        Duration::from_secs(1) / self.rate.per_second
    }

    fn has_room(&self, key: &K, now: Instant) -> bool {
        self.empty_at.get(key, now) < now + self.cost() * self.rate.burst
    }

    fn charge(&mut self, key: K, now: Instant) {
        let empty_at = self.empty_at.get(&key, now) + self.cost();
        self.empty_at.set(key, empty_at, now);
    }

    fn take(&mut self, key: K, now: Instant) -> bool {
        self.has_room(&key, now).then(|| self.charge(key, now)).is_some()
    }
}

/// Forgets those that have passed, rather than growing.
struct Deadlines<K>(HashMap<K, Instant>);

impl<K: Eq + Hash> Deadlines<K> {
    fn get(&self, key: &K, now: Instant) -> Instant {
        self.0.get(key).map_or(now, |deadline| now.max(*deadline))
    }

    fn set(&mut self, key: K, deadline: Instant, now: Instant) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, deadline| *deadline > now);
            self.0.reserve(self.0.len());
        }
        self.0.insert(key, deadline);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asker(host: u8, secret: &str) -> Asker {
        Asker {
            origin: Origin::of([192, 0, 2, host].into()),
            credential: Some(Digest::of(secret.as_bytes())),
        }
    }

    #[test]
    fn each_credential_has_its_burst_and_then_its_rate() {
        let (mut rates, now) = (Rates::new(), Instant::now());
        rates.accepted(Digest::of(b"kim"), now);
        rates.accepted(Digest::of(b"lee"), now);
        let mut admitted =
            |secret, at| (0..9_000).filter(|_| rates.admit(asker(1, secret), true, at)).count();
        assert_eq!([admitted("kim", now), admitted("lee", now), admitted("new", now)], [4_000; 3]);
        assert_eq!(admitted("another", now), 0);
        assert_eq!(admitted("kim", now + Duration::from_secs(1)), 2_000);
    }

    #[test]
    fn guessing_bars_an_address_but_not_the_people_at_it() {
        let (mut rates, now) = (Rates::new(), Instant::now());
        rates.accepted(Digest::of(b"kim"), now);
        (0..1_000).for_each(|guess| rates.failed(asker(1, &guess.to_string()), now));
        assert!(!rates.admit(asker(1, "guess"), true, now));
        assert!(rates.admit(asker(1, "guess"), false, now));
        assert!(rates.admit(asker(1, "kim"), true, now) && rates.admit(asker(2, "guess"), true, now));
        assert!(rates.admit(asker(1, "guess"), true, now + Duration::from_secs(1)));
        rates.failed(asker(1, "kim"), now);
        assert!(!rates.admit(asker(1, "kim"), true, now));
    }
}
