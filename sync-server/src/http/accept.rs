//! Takes connections, and lets none of them hold more than its share.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use recant_connect::Stream;
use recant_gateway::{Arrival, Door, Lobby, Origin};
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::limits;
use super::seats::{Seat, Seats};
use super::unreadable::Enveloping;

const LINGER: Duration = Duration::from_secs(2);

/// Answers requests for ever.
pub async fn serve(door: &mut Door, router: Router, tls: Option<TlsAcceptor>) {
    serve_with_patience(door, router, tls, limits::PATIENCE).await;
}

async fn serve_with_patience(door: &mut Door, router: Router, tls: Option<TlsAcceptor>, patience: Duration) {
    let (seats, mut lobby) = (Seats::new(), Lobby::new(limits::STRANGERS, limits::STRANGERS_PER_ADDRESS));
    loop {
        let Arrival { stream, origin } = door.next().await;
        let place = lobby.enter(origin);
        let sent_away = place.sent_away.clone();
        let visit = Visit { router: router.clone(), origin, seat: seats.await_at(place), patience };
        tokio::spawn(sent_away.run_until_cancelled_owned(visit.run(stream, tls.clone())));
    }
}

struct Visit {
    router: Router,
    origin: Origin,
    seat: Seat,
    patience: Duration,
}

impl Visit {
    async fn run(self, mut stream: Box<dyn Stream>, tls: Option<TlsAcceptor>) {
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
        let (router, mut stream) = (TowerToHyperService::new(self.router.clone()), Enveloping::new(stream));
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(self.origin);
            request.extensions_mut().insert(self.seat.clone());
            router.call(request)
        });
        // Hyper starts this clock when it is ready for a request, so it ends an idle connection too.
        let served = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.patience)
            .max_header_size(limits::UNREAD_HEAD_BYTES)
            .serve_connection(TokioIo::new(&mut stream), service);
        if let Err(error) = served.await {
            tracing::debug!(%error, "a connection to the API broke");
        }
        let _may_have_gone = stream.finish().await;
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::AsyncReadExt;
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    #[tokio::test]
    async fn a_silent_caller_is_dropped_but_slow_work_is_not() {
        const PATIENCE: Duration = Duration::from_millis(500);
        let slow = async || {
            tokio::time::sleep(3 * PATIENCE).await;
            "done"
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let router = Router::new().route("/", get(slow));
        tokio::spawn(async { serve_with_patience(&mut listener.into(), router, None, PATIENCE).await });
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
