//! Where connections come in: at a port, or passed on by another instance of the server.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use recant_connect::Stream;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::lobby::Origin;

const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);
const BACKLOG: usize = 128;

pub struct Door {
    listener: TcpListener,
    passed_on: (Sender<Arrival>, Receiver<Arrival>),
}

pub struct Arrival {
    pub stream: Box<dyn Stream>,
    pub origin: Origin,
}

impl From<TcpListener> for Door {
    fn from(listener: TcpListener) -> Self {
        Self { listener, passed_on: channel(BACKLOG) }
    }
}

impl Door {
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// For connections that arrived elsewhere. It closes with the door.
    pub fn side_entrance(&self) -> Sender<Arrival> {
        self.passed_on.0.clone()
    }

    pub async fn next(&mut self) -> Arrival {
        loop {
            let accepted = tokio::select! {
                Some(arrival) = self.passed_on.1.recv() => return arrival,
                accepted = self.listener.accept() => accepted,
            };
            match accepted {
                Ok((socket, peer)) => {
                    let _only_slower = recant_connect::tune(&socket);
                    return Arrival { stream: Box::new(socket), origin: Origin::of(peer.ip()) };
                }
                Err(error) => {
                    tracing::warn!(%error, address = ?self.address().ok(), "cannot accept a connection");
                    tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await;
                }
            }
        }
    }
}
