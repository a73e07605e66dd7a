//! A service on a loopback port, which answers as a test tells it to.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

pub struct Service {
    address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
    is_over: Arc<AtomicBool>,
}

#[derive(Clone, Debug)]
pub struct Seen {
    /// `GET /path?query`.
    pub line: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Service {
    pub fn start(answer: impl Fn(&Seen, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service =
            Self { address: listener.local_addr().unwrap(), seen: Arc::default(), is_over: Arc::default() };
        let (answer, all, is_over) = (Arc::new(answer), service.seen.clone(), service.is_over.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| !is_over.load(Ordering::SeqCst)) {
                let (answer, all) = (answer.clone(), all.clone());
                thread::spawn(move || {
                    let seen = read(&stream)?;
                    all.lock().unwrap().push(seen.clone());
                    answer(&seen, &mut stream)
                });
            }
        });
        service
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests since this was last asked.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn take_lines(&self) -> Vec<String> {
        self.take().into_iter().map(|seen| seen.line).collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn read(stream: &TcpStream) -> io::Result<Seen> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next().unwrap_or_default().trim_end_matches(" HTTP/1.1").to_owned();
    let header =
        |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    Ok(Seen { line, headers, body: io::read_to_string(reader.take(length))? })
}

/// The body that follows ends when the connection does.
pub fn head(stream: &mut TcpStream, status: u16, header: &str) -> io::Result<()> {
    write!(stream, "HTTP/1.1 {status} Whatever\r\nConnection: close\r\n{header}\r\n\r\n")
}

pub fn json(stream: &mut TcpStream, status: u16, body: Value) -> io::Result<()> {
    head(stream, status, "Content-Type: application/json")?;
    stream.write_all(body.to_string().as_bytes())
}

/// Says nothing, until the caller hangs up.
pub fn silence(stream: &mut TcpStream) -> io::Result<()> {
    stream.read(&mut [0]).map(drop)
}
