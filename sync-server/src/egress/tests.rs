//! The guard's verdicts, on a network that opens no socket.

use std::io;
use std::sync::Mutex;

use reqwest::Method;

use super::*;

/// Resolves every name to `answer`, and notes what it is asked to dial.
struct Pretend {
    answer: Vec<&'static str>,
    dialled: Mutex<Vec<SocketAddr>>,
}

impl Network for Pretend {
    async fn resolve(&self, _: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok(self.answer.iter().map(|address| SocketAddr::new(address.parse().unwrap(), port)).collect())
    }

    async fn send(&self, _: Request, addresses: Vec<SocketAddr>) -> Result<Reply, Failure> {
        self.dialled.lock().unwrap().extend(addresses);
        Ok(Reply { status: StatusCode::OK, body: vec![] })
    }
}

/// Gives the addresses that were dialled.
async fn call(url: &str, answer: &[&'static str], allowed: &[&str]) -> Result<Vec<String>, Failure> {
    let egress = Egress {
        allowed: allowed.iter().map(|endpoint| endpoint.parse().unwrap()).collect(),
        network: Pretend { answer: answer.to_vec(), dialled: Mutex::default() },
    };
    let outcome = egress.send(Request::new(Method::POST, url.parse().unwrap())).await;
    let dialled = egress.network.dialled.into_inner().unwrap();
    assert_eq!(outcome.is_err(), dialled.is_empty(), "{url}");
    outcome.map(|_| dialled.iter().map(ToString::to_string).collect())
}

#[tokio::test]
async fn a_public_name_is_dialled_at_the_addresses_that_were_checked() {
    let dialled = call("https://hooks.example/x", &["203.0.113.7", "2001:db8::7"], &[]).await;
    assert_eq!(dialled.unwrap(), ["203.0.113.7:443", "[2001:db8::7]:443"]);
}

#[tokio::test]
async fn a_private_address_needs_naming_however_it_is_spelt() {
    let hosts = [
        "127.0.0.1",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "10.1.2.3",
        "172.31.0.1",
        "192.168.0.1",
        "100.64.0.1",
        "[fd12::1]",
        "[64:ff9b::a00:1]",
        "[2002:a00:1::]",
    ];
    for host in hosts {
        let url = format!("https://{host}/");
        assert!(matches!(call(&url, &[], &[]).await, Err(Failure::NotAllowed(_))), "{host}");
        assert!(call(&url, &[], &[&format!("{host}:443")]).await.is_ok(), "{host}");
    }
}

#[tokio::test]
async fn naming_allows_one_host_and_one_port() {
    let mixed = ["203.0.113.7", "10.0.0.7"];
    for (url, is_allowed) in [
        ("https://HOOKS.example:8443/", true),
        ("http://hooks.example:8443/", true),
        ("https://hooks.example/", false),
        ("https://other.example:8443/", false),
        ("https://10.0.0.7:8443/", false),
    ] {
        assert_eq!(call(url, &mixed, &["hooks.example:8443"]).await.is_ok(), is_allowed, "{url}");
    }
}

#[tokio::test]
async fn a_metadata_address_is_refused_even_when_named() {
    let addresses = [
        "169.254.169.254",
        "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe",
        "2002:a9fe:a9fe::",
        "fe80::1",
        "fd00:ec2::254",
        "100.100.100.200",
        "168.63.129.16",
        "0.0.0.0",
        "::",
        "255.255.255.255",
    ];
    for address in addresses {
        let by_name = call("https://hooks.example/", &["203.0.113.7", address], &["hooks.example:443"]).await;
        let endpoint = SocketAddr::new(address.parse().unwrap(), 443).to_string();
        let by_number = call(&format!("https://{endpoint}/"), &[], &[&endpoint]).await;
        assert!(
            matches!((by_name, by_number), (Err(Failure::Forbidden(_)), Err(Failure::Forbidden(_)))),
            "{address}"
        );
    }
}

#[tokio::test]
async fn plain_http_other_schemes_logins_and_unknown_names_are_refused() {
    let public = ["203.0.113.7"];
    assert!(matches!(call("http://hooks.example/", &public, &[]).await, Err(Failure::NotAllowed(_))));
    assert_eq!(call("ftp://hooks.example/", &public, &[]).await, Err(Failure::NotHttp));
    assert_eq!(call("https://me:pw@hooks.example/", &public, &[]).await, Err(Failure::HasLogin));
    assert!(matches!(call("https://hooks.example/", &[], &[]).await, Err(Failure::Unresolved(_))));
}
