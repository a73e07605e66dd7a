//! What one caller may ask of the API. `docs/server.md` states the same figures.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

pub const CONNECTIONS: usize = 512;
/// Not for loopback, where a proxy speaks for everyone.
pub const CONNECTIONS_PER_ADDRESS: usize = 128;
/// The request line and the headers.
pub const HEAD_BYTES: usize = 16 << 10;
/// Past this a head is not read to its end, and the refusal has no body.
pub const UNREAD_HEAD_BYTES: usize = 128 << 10;
/// For a TLS handshake, the next request's head, a whole body, and each write of an answer. The
/// work in between takes as long as it takes.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const NESTING: usize = 32;
/// For each credential, and for each address while it shows none that is known.
pub const REQUESTS: Rate = Rate { per_second: 2_000, burst: 4_000 };
/// For each address.
pub const FAILED_CREDENTIALS: Rate = Rate { per_second: 20, burst: 1_000 };

#[derive(Clone, Copy)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

/// Where a connection comes from. One IPv6 host can use a whole /64, so that counts as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(IpAddr);

impl Origin {
    pub fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) if !address.is_loopback() => {
                Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()
            }
            address => address,
        })
    }

    pub fn is_loopback(self) -> bool {
        self.0.is_loopback()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_one_origin_however_it_spells_its_address() {
        let origin = |address: &str| Origin::of(address.parse().unwrap());
        assert_eq!(origin("::ffff:192.0.2.1"), origin("192.0.2.1"));
        assert_eq!(origin("2001:db8::1"), origin("2001:db8::ffff:2"));
        assert_ne!(origin("2001:db8::1"), origin("2001:db8:0:1::1"));
        assert!(origin("::1").is_loopback());
    }
}
