//! Takes connections, and lets none of them hold more than its share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::limits::{self, Origin};

const LINGER: Duration = Duration::from_secs(2);
const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Answers requests for ever.
pub async fn serve(listener: TcpListener, router: Router, tls: Option<TlsAcceptor>) {
    serve_with_patience(listener, router, tls, limits::PATIENCE).await;
}

async fn serve_with_patience(
    listener: TcpListener,
    router: Router,
    tls: Option<TlsAcceptor>,
    patience: Duration,
) {
    let seats = Seats::default();
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                if let Some(seat) = seats.take(Origin::of(peer.ip())) {
                    tokio::spawn(Visit { router: router.clone(), seat, patience }.run(stream, tls.clone()));
                }
            }
            Err(error) => {
                tracing::warn!(%error, "the API cannot take a connection");
                tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await;
            }
        }
    }
}

struct Visit {
    router: Router,
    seat: Seat,
    patience: Duration,
}

impl Visit {
    async fn run(self, mut stream: TcpStream, tls: Option<TlsAcceptor>) {
        let _only_slower = stream.set_nodelay(true);
        let mut timed = TimeoutWriter::new(&mut stream);
        timed.set_timeout(Some(self.patience));
        let timed = Box::pin(timed);
        match tls {
            None => self.answer(timed).await,
            Some(tls) => {
                if let Ok(Ok(secured)) = timeout(self.patience, tls.accept(timed)).await {
                    self.answer(secured).await;
                }
            }
        }
        // Closing on unread bytes sends a reset, which can overtake the refusal of those bytes.
        if stream.shutdown().await.is_ok() {
            let _closed_either_way = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
        }
    }

    async fn answer(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (router, origin) = (TowerToHyperService::new(self.router.clone()), self.seat.origin);
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(origin);
            router.call(request)
        });
        // Hyper starts this clock when it is ready for a request, so it ends an idle connection too.
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.patience)
            .max_header_size(limits::UNREAD_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        if let Err(error) = served.await {
            tracing::debug!(%error, "a connection to the API broke");
        }
    }
}

/// The open connections from each origin.
#[derive(Clone, Default)]
struct Seats(Arc<Mutex<HashMap<Origin, usize>>>);

struct Seat {
    seats: Seats,
    origin: Origin,
}

impl Seats {
    fn take(&self, origin: Origin) -> Option<Seat> {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let has_its_share =
            !origin.is_loopback() && taken.get(&origin) >= Some(&limits::CONNECTIONS_PER_ADDRESS);
        if has_its_share || taken.values().sum::<usize>() >= limits::CONNECTIONS {
            return None;
        }
        *taken.entry(origin).or_default() += 1;
        Some(Seat { seats: self.clone(), origin })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.seats.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(others @ 1..) = taken.remove(&self.origin).map(|count| count - 1) {
            taken.insert(self.origin, others);
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::AsyncReadExt;

    use super::*;

    #[test]
    fn connections_are_limited_for_each_address_and_in_all() {
        let seats = Seats::default();
        let fill = |address: &str| -> Vec<Seat> {
            let origin = Origin::of(address.parse().unwrap());
            (0..1000).map_while(|_| seats.take(origin)).collect()
        };
        let (far, near) = (fill("192.0.2.1"), fill("127.0.0.1"));
        assert_eq!((far.len(), near.len(), fill("192.0.2.2").len()), (128, 384, 0));
        drop(far);
        assert_eq!(fill("192.0.2.2").len(), 128);
    }

    #[tokio::test]
    async fn a_silent_caller_is_dropped_but_slow_work_is_not() {
        const PATIENCE: Duration = Duration::from_millis(500);
        let slow = async || {
            tokio::time::sleep(3 * PATIENCE).await;
            "done"
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve_with_patience(listener, Router::new().route("/", get(slow)), None, PATIENCE));
        let until_closed = async |sent: &str| {
            let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), String::new());
            stream.write_all(sent.as_bytes()).await.unwrap();
            timeout(40 * PATIENCE, stream.read_to_string(&mut answer)).await.unwrap().unwrap();
            answer
        };
        let (silent, halting, idle_afterwards) = tokio::join!(
            until_closed(""),
            until_closed("GET / HTTP/1.1\r\nHost:"),
            until_closed("GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        );
        assert_eq!((&*silent, &*halting), ("", ""));
        assert!(idle_afterwards.ends_with("done"), "{idle_afterwards}");
    }
}
