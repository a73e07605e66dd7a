//! Which addresses are public, which are private, and which the server never dials.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::Problem;

use crate::attempt::in_time;
use crate::failure::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Public,
    /// Only with a setting that says so.
    Private,
    Never,
}

const NEVER: &[&str] = &[
    // Link-local, where most clouds hand out the machine's credentials.
    "169.254.0.0/16",
    "fe80::/10",
    // The same service at Alibaba, Azure, Oracle, AWS and Google.
    "100.100.100.200/32",
    "168.63.129.16/32",
    "192.0.0.0/24",
    "fd00:ec2::/32",
    "fd20:ce::254/128",
    // No one host.
    "0.0.0.0/8",
    "224.0.0.0/3",
    "ff00::/8",
    // These hide an IPv4 address where it cannot be read with certainty.
    "2001::/32",
    "64:ff9b:1::/48",
];

const PRIVATE: &[&str] = &[
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "198.18.0.0/15",
    // All of IPv6 but 2000::/3.
    "::/3",
    "4000::/2",
    "8000::/1",
];

impl Reach {
    pub fn of(address: IpAddr) -> Self {
        let address = match address {
            IpAddr::V6(outer) => embedded(outer).map_or(address, IpAddr::V4),
            IpAddr::V4(_) => address,
        };
        let is_in = |ranges: &[&str]| {
            ranges.iter().any(|range| range.parse().is_ok_and(|range: IpNet| range.contains(&address)))
        };
        match (is_in(NEVER), is_in(PRIVATE)) {
            (true, _) => Self::Never,
            (_, true) => Self::Private,
            _ => Self::Public,
        }
    }
}

/// The IPv4 address that a mapped, translated, compatible, NAT64 or 6to4 address leads to.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let joined = |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        _ if address.is_loopback() => None,
        [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x2002, high, low, ..] => Some(joined(high, low)),
        _ => address.to_ipv4(),
    }
}

/// Where a database is, for a program that must not look its name up again. A Unix socket has no address.
pub async fn addresses(info: &ConnInfo) -> Result<Vec<SocketAddr>, Problem> {
    if info.is_unix_socket() {
        return Ok(vec![]);
    }
    in_time(resolve(&info.host, info.port)).await.map_err(|failure| failure.problem(info))
}

pub(crate) async fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, Failure> {
    checked(tokio::net::lookup_host((host, port)).await?.collect())
}

/// A database may be private. 0.0.0.0, which Docker prints, is this machine.
fn checked(addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Failure> {
    match addresses
        .iter()
        .any(|address| !address.ip().is_unspecified() && Reach::of(address.ip()) == Reach::Never)
    {
        true => Err(Failure::Forbidden),
        false if addresses.is_empty() => Err(io::Error::other("it has no address").into()),
        false => Ok(addresses),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_may_be_private_and_no_address_of_its_name_may_be_link_local() {
        let is_allowed = |found: &[&str]| {
            checked(found.iter().map(|ip| SocketAddr::new(ip.parse().unwrap(), 5432)).collect()).is_ok()
        };
        assert!(is_allowed(&["10.0.0.5", "127.0.0.1", "::1", "0.0.0.0", "203.0.113.7"]));
        for forbidden in
            ["169.254.169.254", "fe80::1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "100.100.100.200"]
        {
            assert!(!is_allowed(&["10.0.0.5", forbidden]), "{forbidden}");
        }
    }

    #[test]
    fn every_range_can_be_read() {
        for range in NEVER.iter().chain(PRIVATE) {
            assert!(range.parse::<IpNet>().is_ok(), "{range}");
        }
    }
}
