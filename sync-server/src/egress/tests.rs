//! The guard's verdicts and limits, on a network that opens no socket.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http;
use futures_util::{Stream, StreamExt, stream};
use reqwest::{Body, Method};

use super::events::Event;
use super::*;

const PUBLIC: &str = "203.0.113.7";
const ASKING: Terms =
    Terms { private: true, follows_redirects: true, most_bytes: 1000, patience: Duration::from_secs(60) };

/// Gives each of `answers` to one look-up and the last to all the rest, and notes what is dialled.
#[derive(Default)]
struct Pretend {
    answers: Mutex<VecDeque<Vec<&'static str>>>,
    replies: Mutex<VecDeque<http::Response<Body>>>,
    dialled: Mutex<Vec<String>>,
}

impl Network for Pretend {
    async fn resolve(&self, _: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let mut answers = self.answers.lock().unwrap();
        let answer = if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0].clone() };
        Ok(answer.iter().map(|address| SocketAddr::new(address.parse().unwrap(), port)).collect())
    }

    async fn send(&self, request: Request, addresses: Vec<SocketAddr>) -> Result<Response, Failure> {
        let dialled = addresses.iter().map(|address| format!("{address}{}", request.url().path()));
        self.dialled.lock().unwrap().extend(dialled);
        Ok(self.replies.lock().unwrap().pop_front().unwrap_or_default().into())
    }
}

fn pretend(answers: &[&[&'static str]], replies: Vec<http::Response<Body>>) -> Egress<Pretend> {
    let answers = Mutex::new(answers.iter().map(|answer| answer.to_vec()).collect());
    Egress {
        network: Pretend { answers, replies: Mutex::new(replies.into()), ..Pretend::default() },
        ..Egress::default()
    }
}

fn request(method: Method) -> Request {
    Request::new(method, "https://api.example/a".parse().unwrap())
}

fn reply(status: u16, header: &str, value: &str) -> http::Response<Body> {
    http::Response::builder().status(status).header(header, value).body(Body::default()).unwrap()
}

async fn arriving(chunks: impl Stream<Item = Vec<u8>> + Send + 'static, terms: Terms) -> Arriving {
    let reply = http::Response::new(Body::wrap_stream(chunks.map(Ok::<_, io::Error>)));
    pretend(&[&[PUBLIC]], vec![reply]).open(request(Method::GET), terms).await.unwrap()
}

impl Egress<Pretend> {
    /// Gives the addresses that were dialled.
    async fn call(self, url: &str, allowed: &[&str], terms: Terms) -> Result<Vec<String>, Failure> {
        let egress =
            Self { allowed: allowed.iter().map(|endpoint| endpoint.parse().unwrap()).collect(), ..self };
        let outcome = egress.send(Request::new(Method::POST, url.parse().unwrap()), terms).await;
        let dialled = egress.network.dialled.into_inner().unwrap();
        assert_eq!(
            outcome.as_ref().is_err_and(|failure| !failure.may_have_arrived()),
            dialled.is_empty(),
            "{url}"
        );
        outcome.map(|_| dialled)
    }
}

fn team(answer: &[&'static str]) -> Egress<Pretend> {
    pretend(&[answer], vec![])
}

#[tokio::test]
async fn a_public_name_is_dialled_at_the_addresses_that_were_checked() {
    let egress = pretend(&[&[PUBLIC, "2001:db8::7"], &["10.0.0.1"]], vec![]);
    let dialled = egress.call("https://hooks.example/x", &[], Terms::default()).await;
    assert_eq!(dialled.unwrap(), ["203.0.113.7:443/x", "[2001:db8::7]:443/x"]);
}

#[tokio::test]
async fn a_private_address_needs_naming_or_asking_however_it_is_spelt() {
    let hosts = "127.0.0.1 127.1 127.0.0.1. 2130706433 0x7f000001 0x7f.1 0177.0.0.1 %31%32%37.0.0.1 １２７。0。0。1 \
        [::1] [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1] [::ffff:7f00:1] [::127.0.0.1] [::ffff:0:a00:1] 10.1.2.3 \
        172.31.0.1 192.168.0.1 100.64.0.1 198.18.0.1 [fd12::1] [fec0::1] [64:ff9b::a00:1] [2002:a00:1::]";
    for host in hosts.split(' ') {
        let (url, named) = (format!("https://{host}/"), format!("{host}:443"));
        for (egress, terms) in [(team(&[]), ASKING), (team(&[]).personal(), Terms::default())] {
            assert!(matches!(egress.call(&url, &[], terms).await, Err(Failure::NotAllowed(_))), "{host}");
        }
        assert!(team(&[]).call(&url, &[&named], Terms::default()).await.is_ok(), "{host}");
        assert!(team(&[]).personal().call(&url, &[], ASKING).await.is_ok(), "{host}");
    }
}

#[tokio::test]
async fn naming_allows_one_host_and_one_port() {
    for (url, is_allowed) in [
        ("https://HOOKS.example:8443/", true),
        ("http://hooks.example:8443/", true),
        ("https://hooks.example/", false),
        ("https://other.example:8443/", false),
        ("https://10.0.0.7:8443/", false),
        ("https://10.0.0.7:8443\\@hooks.example:8443/", false),
        ("https://hooks.example:8443@10.0.0.7:8443/", false),
    ] {
        let called = team(&[PUBLIC, "10.0.0.7"]).call(url, &["hooks.example:8443"], ASKING).await;
        assert_eq!(called.is_ok(), is_allowed, "{url}");
    }
}

#[tokio::test]
async fn a_metadata_address_is_refused_whatever_is_set() {
    let addresses = "169.254.169.254 169.254.170.2 ::ffff:169.254.169.254 ::169.254.169.254 ::ffff:0:a9fe:a9fe \
        64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe:: 2001::5601:5601 fe80::1 fd00:ec2::254 \
        100.100.100.200 168.63.129.16 192.0.0.192 0.0.0.0 :: 224.0.0.1 255.255.255.255";
    for address in addresses.split(' ') {
        let endpoint = SocketAddr::new(address.parse().unwrap(), 443).to_string();
        for endpoint in ["hooks.example:443", &endpoint] {
            let egress = team(&[PUBLIC, address]).personal();
            let called = egress.call(&format!("https://{endpoint}/"), &[endpoint], ASKING).await;
            assert!(matches!(called, Err(Failure::Forbidden(_))), "{address}");
        }
    }
    for host in ["2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518", "0"] {
        let called = team(&[]).personal().call(&format!("http://{host}/"), &[], ASKING).await;
        assert!(matches!(called, Err(Failure::Forbidden(_))), "{host}");
    }
    assert!(
        ["http://[fe80::1%25eth0]/", "http://[fe80::1%eth0]/"].iter().all(|url| Url::parse(url).is_err())
    );
}

#[tokio::test]
async fn plain_http_other_schemes_logins_and_unknown_names_are_refused() {
    let call = async |url, answer| team(answer).personal().call(url, &[], ASKING).await;
    assert!(matches!(
        call("http://hooks.example/", &[PUBLIC, "10.0.0.1"]).await,
        Err(Failure::Unencrypted(_))
    ));
    assert_eq!(call("ftp://hooks.example/", &[PUBLIC]).await, Err(Failure::NotHttp));
    assert_eq!(call("https://me:pw@hooks.example/", &[PUBLIC]).await, Err(Failure::HasLogin));
    assert!(matches!(call("https://hooks.example/", &[]).await, Err(Failure::Unresolved(_))));
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_origin_and_checked_again() {
    let follow = async |method, status, location, then: &'static str, terms| {
        let egress = pretend(&[&[PUBLIC], &[then]], vec![reply(status, "location", location)]);
        let status = egress.send(request(method), terms).await.map(|reply| reply.status.as_u16());
        (status, egress.network.dialled.into_inner().unwrap().split_off(1))
    };
    let moved = (Ok(200), vec!["203.0.113.7:443/b".to_owned()]);
    assert_eq!(follow(Method::GET, 301, "/b", PUBLIC, ASKING).await, moved);
    assert_eq!(follow(Method::POST, 307, "https://API.example:443/b", PUBLIC, ASKING).await, moved);
    assert_eq!(follow(Method::POST, 303, "/b", PUBLIC, ASKING).await, (Ok(303), vec![]));
    assert_eq!(follow(Method::GET, 301, "/b", PUBLIC, Terms::default()).await, (Ok(301), vec![]));
    for elsewhere in
        ["//other.example/", "http://api.example/", "https://api.example:444/", "file:///x", "http://["]
    {
        assert_eq!(
            follow(Method::GET, 302, elsewhere, PUBLIC, ASKING).await,
            (Err(Failure::SentElsewhere), vec![])
        );
    }
    let (rebound, dialled) = follow(Method::GET, 302, "/b", "169.254.169.254", ASKING).await;
    assert!(matches!(rebound, Err(Failure::Forbidden(_))) && dialled.is_empty());
    let circle = pretend(&[&[PUBLIC]], (0..9).map(|_| reply(302, "location", "/a")).collect());
    assert_eq!(circle.send(request(Method::GET), ASKING).await.err(), Some(Failure::EndlessRedirects));
}

#[tokio::test]
async fn a_long_a_silent_and_a_compressed_reply_are_given_up() {
    static READ: AtomicUsize = AtomicUsize::new(0);
    let flood = || {
        stream::repeat(vec![b'x'; 100]).take(500_000).inspect(|_| _ = READ.fetch_add(1, Ordering::Relaxed))
    };
    assert_eq!(arriving(flood(), ASKING).await.whole().await.err(), Some(Failure::TooLong(1000)));
    assert_eq!(arriving(flood(), ASKING).await.events().next().await, Err(Failure::TooLong(1000)));
    assert_eq!(READ.load(Ordering::Relaxed), 22);

    let hasty = Terms { patience: Duration::from_millis(50), ..ASKING };
    let late = Some(Failure::TimedOut(hasty.patience));
    assert_eq!(arriving(stream::pending(), hasty).await.whole().await.err(), late);
    assert_eq!(arriving(stream::repeat(b"\n".to_vec()), hasty).await.events().next().await.err(), late);

    let bomb = pretend(&[&[PUBLIC]], vec![reply(200, "content-encoding", "gzip")]);
    assert_eq!(bomb.send(request(Method::GET), ASKING).await.err(), Some(Failure::Compressed));
}

#[tokio::test]
async fn events_are_the_same_however_they_are_cut_and_their_lines_end() {
    let text =
        "\u{feff}event: message\nid: 7\ndata: {\n: aside\ndata:é}\n\n: ping\n\nretry: 500\ndata\n\ndata: cut";
    for (ending, size) in [("\n", 999), ("\r\n", 1), ("\r\n", 5), ("\r", 2)] {
        let chunks: Vec<_> = text.replace('\n', ending).as_bytes().chunks(size).map(<[u8]>::to_vec).collect();
        // The limit is for each event, and less than the stream.
        let mut events = arriving(stream::iter(chunks), Terms { most_bytes: 50, ..ASKING }).await.events();
        let some = |text: &str| Some(text.to_owned());
        for expected in [
            Some(Event { name: some("message"), id: some("7"), retry_millis: None, data: some("{\né}") }),
            Some(Event::default()),
            Some(Event { retry_millis: Some(500), data: some(""), ..Event::default() }),
            None,
        ] {
            assert_eq!(events.next().await, Ok(expected), "{ending:?} by {size}");
        }
    }
}
