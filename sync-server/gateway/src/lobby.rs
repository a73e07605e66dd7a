//! Where connections wait until they have shown who they are.
//!
//! When it is full, the one that has waited longest is sent away, and not the one that has just come. So
//! connections that say nothing cannot keep out someone who has a key.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::lock;

/// Where a connection comes from. One IPv6 host can use a whole /64, so that counts as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(IpAddr);

pub struct Lobby {
    waiting: Arc<Mutex<Waiting>>,
    arrivals: u64,
    room: usize,
    /// Not for loopback, where a proxy speaks for everyone.
    room_for_one: usize,
}

/// By order of arrival.
type Waiting = BTreeMap<u64, (Origin, CancellationToken)>;

/// Dropping it leaves the lobby.
pub struct Place {
    waiting: Arc<Mutex<Waiting>>,
    number: u64,
    pub sent_away: CancellationToken,
}

impl Origin {
    pub fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) if !address.is_loopback() => {
                Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()
            }
            address => address,
        })
    }

    pub fn address(self) -> IpAddr {
        self.0
    }

    pub fn is_loopback(self) -> bool {
        self.0.is_loopback()
    }
}

impl Lobby {
    pub fn new(room: usize, room_for_one: usize) -> Self {
        Self { waiting: Arc::default(), arrivals: 0, room, room_for_one }
    }

    pub fn enter(&mut self, origin: Origin) -> Place {
        let (mut waiting, sent_away) = (lock(&self.waiting), CancellationToken::new());
        let own = || waiting.iter().filter(|(_, (other, _))| *other == origin).map(|(number, _)| *number);
        let oldest = match !origin.is_loopback() && own().count() >= self.room_for_one {
            true => own().next(),
            false => waiting.keys().next().copied().filter(|_| waiting.len() >= self.room),
        };
        oldest.and_then(|oldest| waiting.remove(&oldest)).into_iter().for_each(|(_, theirs)| theirs.cancel());
        self.arrivals += 1;
        waiting.insert(self.arrivals, (origin, sent_away.clone()));
        Place { waiting: self.waiting.clone(), number: self.arrivals, sent_away }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.waiting).remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_sends_away_its_own_first_and_then_the_oldest() {
        let mut lobby = Lobby::new(5, 2);
        let mut enter = |address: &str| lobby.enter(Origin::of(address.parse().unwrap()));
        let mut places =
            Vec::from(["192.0.2.1", "2001:db8::1", "2001:db8::2", "2001:db8::3"].map(&mut enter));
        let gone = |places: &[Place]| {
            Vec::from_iter(places.iter().map(|place| u8::from(place.sent_away.is_cancelled())))
        };
        assert_eq!(gone(&places), [0, 1, 0, 0]);
        drop(enter("127.0.0.1"));
        places.extend(["127.0.0.1"; 3].map(&mut enter));
        assert_eq!(gone(&places), [1, 1, 0, 0, 0, 0, 0]);
    }
}
