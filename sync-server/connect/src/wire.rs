//! Logged-in connections for callers that speak the protocol themselves.

use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::backend::{AuthenticationSaslBody, ErrorResponseBody, Header, Message};
use postgres_protocol::message::frontend;
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::Problem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::fallible_iterator::FallibleIterator;

use crate::attempt::{self, attempt, in_time};
use crate::failure::Failure;
use crate::tls;
use crate::transport::{Route, Stream};

/// Far above any real message of a login. Text from another kind of server reads as much more.
const MAX_LOGIN_MESSAGE: i32 = 1 << 20;

/// A connection that has been read up to and including its first ReadyForQuery.
pub struct Wire {
    pub stream: Box<dyn Stream>,
    /// Bytes read past that message.
    pub buffer: BytesMut,
    pub pid: i32,
    /// The ParameterStatus and NoticeResponse messages of the login, as they were sent.
    pub greeting: Vec<u8>,
    pub canceller: Canceller,
}

/// Cancels whatever one backend is running.
#[derive(Clone)]
pub struct Canceller {
    route: Route,
    pid: i32,
    key: i32,
}

impl Canceller {
    /// Returns whether the server has dealt with the request, which it shows by hanging up.
    pub async fn cancel(&self) -> bool {
        let exchange = async {
            let (mut stream, _) = self.route.clone().open().await?;
            let mut request = BytesMut::new();
            frontend::cancel_request(self.pid, self.key, &mut request);
            stream.write_all(&request).await?;
            stream.flush().await?;
            let _hung_up = stream.read_u8().await;
            Ok(())
        };
        in_time(exchange).await.is_ok()
    }
}

/// Logs in with extra startup `parameters`. Any `options` among them follow those of `info`.
pub async fn wire(info: &ConnInfo, parameters: &[(String, String)]) -> Result<Wire, Problem> {
    let tls = Arc::new(tls::config(info)?);
    attempt(info, |mode| {
        let mut route =
            Route { host: info.host.clone(), port: info.port, address: None, mode, tls: tls.clone() };
        async move {
            let (stream, binding) = route.open().await?;
            let mut login = Login { stream, buffer: BytesMut::new(), greeting: Vec::new() };
            login.start(info, parameters).await?;
            login.authenticate(info, binding).await?;
            login.finish(route).await
        }
    })
    .await
}

struct Login {
    stream: Box<dyn Stream>,
    buffer: BytesMut,
    greeting: Vec<u8>,
}

impl Login {
    async fn start(&mut self, info: &ConnInfo, parameters: &[(String, String)]) -> io::Result<()> {
        let (options, others): (Vec<_>, Vec<_>) = parameters.iter().partition(|(name, _)| name == "options");
        let options = attempt::options(info, options.into_iter().map(|(_, value)| value.clone()));
        let all = (others.into_iter().map(|(name, value)| (name.as_str(), value.as_str())))
            .chain(options.as_deref().map(|options| ("options", options)))
            .chain([("user", info.user.as_str()), ("database", info.database.as_str())]);
        self.send(|out| frontend::startup_message(all, out)).await
    }

    async fn authenticate(&mut self, info: &ConnInfo, binding: Option<Vec<u8>>) -> Result<(), Failure> {
        let password = info.password.as_deref().map(str::as_bytes).ok_or(Failure::PasswordMissing);
        match self.receive().await? {
            Message::AuthenticationSasl(offer) => {
                let (mechanism, binding) = choose(&offer, binding)?;
                if info.require_channel_binding && mechanism != SCRAM_SHA_256_PLUS {
                    return Err(Failure::ChannelBindingNotOffered);
                }
                self.scram(mechanism, ScramSha256::new(password?, binding)).await?;
            }
            _ if info.require_channel_binding => return Err(Failure::ChannelBindingNotOffered),
            Message::AuthenticationOk => return Ok(()),
            Message::AuthenticationCleartextPassword => {
                let password = password?;
                self.send(|out| frontend::password_message(password, out)).await?;
            }
            Message::AuthenticationMd5Password(challenge) => {
                let hash = md5_hash(info.user.as_bytes(), password?, challenge.salt());
                self.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
            }
            _ => return Err(unsupported_method()),
        }
        match self.receive().await? {
            Message::AuthenticationOk => Ok(()),
            _ => Err(not_postgres()),
        }
    }

    async fn scram(&mut self, mechanism: &str, mut scram: ScramSha256) -> Result<(), Failure> {
        let failed = |error: io::Error| Failure::Authentication(error.to_string());
        self.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out)).await?;
        let Message::AuthenticationSaslContinue(challenge) = self.receive().await? else {
            return Err(not_postgres());
        };
        scram.update(challenge.data()).map_err(failed)?;
        self.send(|out| frontend::sasl_response(scram.message(), out)).await?;
        let Message::AuthenticationSaslFinal(proof) = self.receive().await? else {
            return Err(not_postgres());
        };
        scram.finish(proof.data()).map_err(failed)
    }

    async fn finish(mut self, route: Route) -> Result<Wire, Failure> {
        let mut canceller = Canceller { route, pid: 0, key: 0 };
        loop {
            match self.receive().await? {
                Message::BackendKeyData(keys) => {
                    (canceller.pid, canceller.key) = (keys.process_id(), keys.secret_key())
                }
                Message::ReadyForQuery(_) => break,
                _ => return Err(not_postgres()),
            }
        }
        let Self { stream, buffer, greeting } = self;
        Ok(Wire { stream, buffer, pid: canceller.pid, greeting, canceller })
    }

    async fn send(&mut self, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut message = BytesMut::new();
        encode(&mut message)?;
        self.stream.write_all(&message).await?;
        self.stream.flush().await
    }

    /// The next message that is not part of the greeting.
    async fn receive(&mut self) -> Result<Message, Failure> {
        loop {
            if let Some(header) = Header::parse(&self.buffer)? {
                if header.len() > MAX_LOGIN_MESSAGE {
                    return Err(not_postgres());
                }
                let size = 1 + header.len() as usize;
                if matches!(header.tag(), b'S' | b'N') && self.buffer.len() >= size {
                    self.greeting.extend_from_slice(&self.buffer.split_to(size));
                    continue;
                }
            }
            match Message::parse(&mut self.buffer)? {
                Some(Message::ErrorResponse(error)) => return Err(refusal(&error)?),
                Some(message) => return Ok(message),
                None if self.stream.read_buf(&mut self.buffer).await? == 0 => {
                    return Err(Failure::Io(io::ErrorKind::UnexpectedEof.into()));
                }
                None => {}
            }
        }
    }
}

fn choose(
    offer: &AuthenticationSaslBody,
    binding: Option<Vec<u8>>,
) -> Result<(&'static str, ChannelBinding), Failure> {
    let offered: Vec<_> = offer.mechanisms().collect()?;
    match binding {
        Some(hash) if offered.contains(&SCRAM_SHA_256_PLUS) => {
            Ok((SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash)))
        }
        _ if !offered.contains(&SCRAM_SHA_256) => Err(unsupported_method()),
        Some(_) => Ok((SCRAM_SHA_256, ChannelBinding::unrequested())),
        None => Ok((SCRAM_SHA_256, ChannelBinding::unsupported())),
    }
}

fn refusal(error: &ErrorResponseBody) -> io::Result<Failure> {
    let field = |kind| -> io::Result<String> {
        let found = error.fields().find(|field| Ok(field.type_() == kind))?;
        Ok(found.map(|field| String::from_utf8_lossy(field.value_bytes()).into()).unwrap_or_default())
    };
    Ok(Failure::Refused { sqlstate: field(b'C')?, message: field(b'M')? })
}

fn unsupported_method() -> Failure {
    Failure::Authentication("unsupported authentication method".into())
}

fn not_postgres() -> Failure {
    Failure::Io(io::ErrorKind::InvalidData.into())
}
