//! Which addresses the server may call.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;
use url::{Host, Url};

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

/// A host, spelt as URLs are compared, and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default()? })
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(host, port): (&str, &str)| {
            Some(Self { host: Host::parse(host).ok()?, port: port.parse().ok()? })
        };
        text.trim().rsplit_once(':').and_then(parse).ok_or("give HOST:PORT, such as hooks.internal:8443")
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_can_be_read() {
        for range in NEVER.iter().chain(PRIVATE) {
            assert!(range.parse::<IpNet>().is_ok(), "{range}");
        }
    }
}
