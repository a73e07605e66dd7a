//! A webhook's receiver, on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use recant_tests::wait_for;
use serde_json::Value;
use sha2::Sha256;

pub struct Receiver(TcpListener);

/// It is left unanswered until the test says how.
pub struct Delivery {
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    stream: TcpStream,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    #[track_caller]
    pub fn next(&self) -> Delivery {
        let mut accepted = None;
        wait_for("a delivery", || {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&stream);
        let mut head = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let line = head.next().unwrap();
        let field =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned()));
        let headers: HashMap<_, _> = head.filter_map(field).collect();
        let mut body = String::new();
        reader.take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
        Delivery { line, headers, body, stream }
    }
}

impl Delivery {
    /// The message, if `secret` signed it.
    #[track_caller]
    pub fn verified(&self, secret: &str) -> Value {
        let decode = |text: &str, prefix| BASE64_STANDARD.decode(text.strip_prefix(prefix).unwrap()).unwrap();
        let signed =
            format!("{}.{}.{}", self.headers["webhook-id"], self.headers["webhook-timestamp"], self.body);
        let mac = Hmac::<Sha256>::new_from_slice(&decode(secret, "whsec_")).unwrap().chain_update(signed);
        mac.verify_slice(&decode(&self.headers["webhook-signature"], "v1,")).unwrap();
        serde_json::from_str(&self.body).unwrap()
    }

    /// `status` may go on with headers.
    pub fn answer(mut self, status: &str, body: &str) {
        let reply =
            format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len());
        let _may_have_hung_up = self.stream.write_all(reply.as_bytes());
    }
}
