//! From a new socket to a client that has proved which pass it holds.

mod scram;
mod startup;

use std::io;

use recant_connect::Stream;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use self::scram::Exchange;
pub use self::scram::Verifier;
pub use self::startup::Startup;
use crate::certificate::Tls;
use crate::protocol::message::{Authentication, CancelKey, Fatal, authentication};
use crate::protocol::reader::Reader;

/// Postgres's own limit for a startup packet.
const MAX_PACKET_BYTES: usize = 10_000;
const CANCEL_REQUEST: u32 = 1234 << 16 | 5678;
const TLS_REQUEST: u32 = 1234 << 16 | 5679;
const GSS_REQUEST: u32 = 1234 << 16 | 5680;
/// The first byte of a TLS handshake, which `sslnegotiation=direct` sends without asking.
const TLS_HANDSHAKE: u8 = 0x16;

pub enum Failure {
    /// There is nobody left to tell.
    Disconnected,
    Refused(Fatal),
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Disconnected
    }
}

impl From<Fatal> for Failure {
    fn from(fatal: Fatal) -> Self {
        Self::Refused(fatal)
    }
}

pub enum Purpose {
    Cancel(CancelKey),
    Start(Startup),
}

/// A client that has not logged in. Nothing is read ahead, so bytes sent before TLS began can
/// never be taken for bytes sent under it.
pub struct Visitor<'a> {
    pub stream: Box<dyn Stream>,
    tls: &'a Tls,
    is_encrypted: bool,
    is_local: bool,
}

impl<'a> Visitor<'a> {
    pub async fn arrive(stream: Box<dyn Stream>, is_local: bool, tls: &'a Tls) -> io::Result<Self> {
        // The buffer is only for a look at the first byte. Every later read goes past it.
        let mut stream = BufReader::with_capacity(1, stream);
        let begins_tls = stream.fill_buf().await? == [TLS_HANDSHAKE];
        let mut visitor = Self { stream: Box::new(stream), tls, is_encrypted: false, is_local };
        if begins_tls {
            visitor.encrypt().await?;
        }
        Ok(visitor)
    }

    async fn encrypt(&mut self) -> io::Result<()> {
        let plain = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
        self.stream = Box::new(self.tls.acceptor.accept(plain).await?);
        self.is_encrypted = true;
        Ok(())
    }

    pub async fn purpose(&mut self) -> Result<Purpose, Failure> {
        loop {
            let packet = self.packet().await?;
            let mut reader = Reader(&packet);
            match reader.u32() {
                TLS_REQUEST if !self.is_encrypted => {
                    self.send(b"S").await?;
                    self.encrypt().await?;
                }
                GSS_REQUEST => self.send(b"N").await?,
                // Most clients send this in the clear, whatever the connection it is for.
                CANCEL_REQUEST => {
                    return Ok(Purpose::Cancel(CancelKey {
                        pid: reader.u32().cast_signed(),
                        secret: reader.u32(),
                    }));
                }
                _ if !self.is_encrypted && !self.is_local => {
                    let message = "Recant requires TLS from other machines";
                    return Err(Fatal::new("28000", message, "Connect with sslmode=require.").into());
                }
                version => return Ok(Purpose::Start(Startup::read(version, reader)?)),
            }
        }
    }

    pub async fn authenticate(&mut self, startup: &Startup, verifier: Verifier) -> Result<(), Failure> {
        let denied = || denied(&startup.user);
        let binding = self.tls.channel_binding.as_deref().filter(|_| self.is_encrypted);
        let offer = authentication(Authentication::Sasl, &scram::mechanisms(binding));
        self.send(&[startup.negotiation(), offer].concat()).await?;

        let response = self.response().await?;
        let mut reader = Reader(&response);
        let mechanism = String::from_utf8_lossy(reader.string());
        let first = String::from_utf8_lossy(reader.value().unwrap_or_default());
        let exchange = Exchange::begin(verifier, binding, &mechanism, &first).ok_or_else(denied)?;
        self.send(&authentication(Authentication::SaslContinue, &exchange.challenge)).await?;

        let proof = exchange.finish(&String::from_utf8_lossy(&self.response().await?)).ok_or_else(denied)?;
        Ok(self.send(&authentication(Authentication::SaslFinal, &proof)).await?)
    }

    pub async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await?;
        self.stream.flush().await
    }

    async fn response(&mut self) -> Result<Vec<u8>, Failure> {
        match self.stream.read_u8().await? {
            b'p' => self.packet().await,
            _ => Err(Fatal::violation("expected a SASL response").into()),
        }
    }

    async fn packet(&mut self) -> Result<Vec<u8>, Failure> {
        let length = self.stream.read_u32().await? as usize;
        if !(4..=MAX_PACKET_BYTES).contains(&length) {
            return Err(Fatal::violation("invalid length of startup packet").into());
        }
        let mut packet = vec![0; length - 4];
        self.stream.read_exact(&mut packet).await?;
        Ok(packet)
    }
}

/// The one answer to a wrong password, an unknown user and a revoked pass.
pub fn denied(user: &str) -> Fatal {
    Fatal::new(
        "28P01",
        format!("password authentication failed for user \"{user}\""),
        "A Recant password works only until its session ends.",
    )
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::Certificate;

    #[tokio::test]
    async fn another_machine_must_use_tls() {
        let tls = Certificate::self_signed().unwrap().into_tls().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        for (mode, is_let_in) in [("disable", false), ("require", true)] {
            let info =
                format!("postgres://{}?sslmode={mode}", listener.local_addr().unwrap()).parse().unwrap();
            let gateway = async {
                let socket = listener.accept().await.unwrap().0;
                Visitor::arrive(Box::new(socket), false, &tls).await.unwrap().purpose().await.is_ok()
            };
            assert_eq!(tokio::join!(gateway, recant_connect::wire(&info, &[])).0, is_let_in);
        }
    }
}
