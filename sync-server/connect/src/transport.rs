//! A byte stream to Postgres: TCP or a Unix socket, with TLS if both sides want it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use recant_shared::conninfo::SslMode;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use crate::attempt::{KEEPALIVE_IDLE, KEEPALIVE_INTERVAL, KEEPALIVE_RETRIES};
use crate::failure::Failure;
use crate::{reach, tls};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// How to reach a server.
#[derive(Clone)]
pub struct Route {
    pub host: String,
    pub port: u16,
    /// Set by the first connection, so that later ones reach the same server behind a name.
    pub address: Option<SocketAddr>,
    pub mode: SslMode,
    pub tls: Arc<ClientConfig>,
}

impl Route {
    /// A stream, and its channel binding if it has one.
    pub async fn open(&mut self) -> Result<(Box<dyn Stream>, Option<Vec<u8>>), Failure> {
        if self.host.starts_with('/') {
            let socket = UnixStream::connect(format!("{}/.s.PGSQL.{}", self.host, self.port)).await?;
            return Ok((Box::new(socket), None));
        }
        let mut socket = match self.address {
            Some(address) => TcpStream::connect(address).await?,
            None => TcpStream::connect(&reach::resolve(&self.host, self.port).await?[..]).await?,
        };
        self.address = Some(socket.peer_addr()?);
        tune(&socket)?;
        if self.mode == SslMode::Disable {
            return Ok((Box::new(socket), None));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request).await?;
        match socket.read_u8().await? {
            b'S' => {}
            b'N' if self.mode == SslMode::Prefer => return Ok((Box::new(socket), None)),
            b'N' => return Err(Failure::TlsNotOffered),
            _ => return Err(Failure::Io(io::ErrorKind::InvalidData.into())),
        }
        let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
        let stream = TlsConnector::from(self.tls.clone()).connect(name, socket).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let binding = certificate.and_then(|certificate| tls::channel_binding(certificate));
        Ok((Box::new(stream), binding))
    }
}

/// Sends small messages at once, and notices a peer that has vanished.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE_IDLE).with_interval(KEEPALIVE_INTERVAL);
    SockRef::from(socket).set_tcp_keepalive(&keepalive.with_retries(KEEPALIVE_RETRIES))
}
