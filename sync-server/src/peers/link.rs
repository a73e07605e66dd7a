//! Carries one client's connection from a standby to the leader, inside TLS that only instances can make.
//!
//! The standby sends a byte for the service and sixteen for the client's address. The leader answers with
//! its term, and from then on the bytes are the client's own.

use std::io;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use recant_connect::Stream;
use recant_gateway::{Arrival, Certificate, Door, Lobby, Origin};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::Sender;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

const PROTOCOL: &str = "recant-peer/1";
const PATIENCE: Duration = Duration::from_secs(5);
const HANDSHAKES: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Api = 0,
    Gateway = 1,
}

#[derive(Clone)]
pub struct Links {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Links {
    pub fn new(certificate: Certificate) -> anyhow::Result<Self> {
        let (acceptor, connector) = certificate.mutual(PROTOCOL)?;
        Ok(Self { acceptor, connector })
    }

    /// Nothing of the client's has been sent if this fails, so it can be tried on the next leader.
    /// Gives the term of whoever answered, which may be newer than the standby has heard of.
    pub async fn open(
        &self,
        leader: &str,
        service: Service,
        origin: Origin,
    ) -> io::Result<(i32, Box<dyn Stream>)> {
        let greet = async {
            let socket = TcpStream::connect(leader).await?;
            recant_connect::tune(&socket)?;
            let name = ServerName::try_from("localhost").map_err(io::Error::other)?;
            let mut link = self.connector.connect(name, socket).await?;
            let address = match origin.address() {
                IpAddr::V4(address) => address.to_ipv6_mapped(),
                IpAddr::V6(address) => address,
            };
            link.write_all(&[&[service as u8], address.octets().as_slice()].concat()).await?;
            link.flush().await?;
            Ok::<(_, Box<dyn Stream>), _>((link.read_i32().await?, Box::new(link)))
        };
        timeout(PATIENCE, greet).await?
    }

    /// Runs until it is dropped. `entrances` are in the order of [`Service`].
    pub async fn receive(&self, term: i32, mut door: Door, entrances: [Sender<Arrival>; 2]) {
        let mut lobby = Lobby::new(HANDSHAKES, HANDSHAKES / 2);
        loop {
            let Arrival { stream, origin } = door.next().await;
            let (place, acceptor, entrances) =
                (lobby.enter(origin), self.acceptor.clone(), entrances.clone());
            tokio::spawn(async move {
                place
                    .sent_away
                    .run_until_cancelled(timeout(PATIENCE, take(acceptor, term, stream, entrances)))
                    .await;
                drop(place);
            });
        }
    }
}

async fn take(
    acceptor: TlsAcceptor,
    term: i32,
    stream: Box<dyn Stream>,
    entrances: [Sender<Arrival>; 2],
) -> io::Result<()> {
    let mut link = acceptor.accept(stream).await?;
    let (service, address) = (link.read_u8().await?, Ipv6Addr::from_bits(link.read_u128().await?));
    let entrance = entrances.get(usize::from(service)).ok_or(io::ErrorKind::InvalidData)?;
    // A leader that is stopping has closed its gateway.
    let room = entrance.reserve().await.map_err(|_| io::ErrorKind::ConnectionRefused)?;
    link.write_i32(term).await?;
    link.flush().await?;
    room.send(Arrival { stream: Box::new(link), origin: Origin::of(address.into()) });
    Ok(())
}
