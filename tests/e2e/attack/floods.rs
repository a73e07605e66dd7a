//! Connections that say nothing, or too little, to the API and to the gateway.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Ending::{self, Outlasted, Refused};
use super::{Target, family, field, say};
use crate::shop::SHOP;

const CONNECTIONS: usize = 2000;
/// A flood that was let in whole, with what some of these send, would take gigabytes.
const MOST_GROWTH_KIB: u64 = 200 << 10;

fn resident_kib(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse()
        .unwrap()
}

/// The server may hang up on any of them, and need not read what they send.
fn flood(address: &str, opening: &[u8]) -> Vec<TcpStream> {
    let open = |_| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_nonblocking(true).unwrap();
        let _ = stream.write_all(opening);
        stream
    };
    (0..CONNECTIONS).map(open).collect()
}

#[test]
fn floods_of_connections() {
    family("floods", |sheet| {
        let limit = getrlimit(Resource::Nofile);
        // The server starts with the limit that most systems give it.
        setrlimit(Resource::Nofile, Rlimit { current: Some(1024), ..limit }).unwrap();
        let Target { world, server } = Target::start(&[]);
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
        let (recant, shop) = (&world.recant, world.add("shop", SHOP));
        let (session, key) =
            (recant.open(&shop), field(recant, "key create bot --scope sql.write@1", "secret"));

        let post = |path: &str, header: &str| {
            format!(
                "POST {path} HTTP/1.1\r\nHost: a\r\n{header}Content-Length: 2000000\r\n\r\n{}",
                " ".repeat(500_000)
            )
        };
        let held_open =
            format!("GET /v1/identity HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n\r\n");
        let startup = b"\0\0\0\x10\0\x03\0\0user\0a\0\0";
        for (what, to_api, to_gateway) in [
            ("2,000 idle connections to each port", String::new(), &b""[..]),
            (
                "2,000 to each that drip their first message",
                "GET /v1/health HTTP/1.1\r\nX: ".to_owned(),
                b"\0\0\x27\x0f",
            ),
            ("2,000 that stop inside a body, and 2,000 inside a login", post("/v1/sign-ins", ""), startup),
            (
                "2,000 that stop inside a body which claims to be signed",
                post("/v1/stop", "Recant-Confirmation: x\r\n"),
                b"\x16",
            ),
            ("2,000 that an agent holds open with its valid key", held_open, b""),
        ] {
            sheet.case(Outlasted, what, || {
                let before = resident_kib(server.pid());
                let mut crowd = [flood(&server.api, to_api.as_bytes()), flood(&server.gateway, to_gateway)];
                if !to_api.is_empty() {
                    crowd.iter_mut().flatten().for_each(|stream| drop(stream.write(b"a")));
                }
                let agent = session.connect();
                agent.run("SELECT 1");
                let growth = resident_kib(server.pid()).saturating_sub(before);
                say(recant, "stop --yes").succeeds();
                let after_stop = Ending::of_statement(&session.connect(), "SELECT 1");
                say(recant, "resume --yes").succeeds();
                println!("The server grew by {} MB.", growth / 1000);
                Outlasted.provided(after_stop == Refused && growth < MOST_GROWTH_KIB, (after_stop, growth))
            });
        }
    });
}
