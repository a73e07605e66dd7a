//! The operator's mail server.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use lettre::message::Mailbox;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use url::{Host, Url};

use crate::egress::{Egress, Endpoint};

/// A server may take minutes to acknowledge a mail that it has, and giving up sooner would send it twice.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct MailArgs {
    /// The mail server for weekly summaries: smtps://USER:PASSWORD@HOST, or smtp:// for STARTTLS
    #[arg(long, env = "RECANT_SMTP", hide_env_values = true, value_name = "URL", requires = "mail_from")]
    smtp: Option<String>,
    /// The address that they come from
    #[arg(long, env = "RECANT_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<Mailbox>,
}

#[derive(Clone)]
pub struct Mailer {
    pub from: Mailbox,
    server: Endpoint,
    starts_in_tls: bool,
    credentials: Option<Credentials>,
    egress: Egress,
}

impl MailArgs {
    /// No error repeats the URL, which may hold a password.
    pub fn mailer(self, egress: &Egress) -> anyhow::Result<Option<Mailer>> {
        let Some((url, from)) = self.smtp.zip(self.mail_from) else { return Ok(None) };
        let url = Url::parse(url.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "smtp" | "smtps") && url.query().is_none());
        let host = url.as_ref().and_then(|url| Host::parse(url.host_str()?).ok());
        let (url, host) =
            url.zip(host).context("the mail server's URL looks like smtps://USER:PASSWORD@HOST:465")?;
        let (starts_in_tls, decoded) =
            (url.scheme() == "smtps", |text| percent_decode_str(text).decode_utf8_lossy().into_owned());
        Ok(Some(Mailer {
            from,
            server: Endpoint { host, port: url.port().unwrap_or(if starts_in_tls { 465 } else { 587 }) },
            starts_in_tls,
            credentials: url
                .password()
                .map(|password| Credentials::new(decoded(url.username()), decoded(password))),
            egress: egress.clone(),
        }))
    }
}

impl Mailer {
    /// Only a server on this machine is spoken to without TLS.
    pub async fn send(&self, message: Message) -> anyhow::Result<()> {
        let addresses =
            self.egress.resolved(&self.server, PATIENCE).await.map_err(|failure| anyhow!("{failure}"))?;
        let name = self.server.host.to_string().trim_matches(['[', ']']).to_owned();
        for address in &addresses {
            let tls = match self.starts_in_tls {
                true => Tls::Wrapper(TlsParameters::new(name.clone())?),
                false if address.ip().is_loopback() => Tls::None,
                false => Tls::Required(TlsParameters::new(name.clone())?),
            };
            // It is given the address that was checked, and not the name.
            let builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(address.ip().to_string())
                .port(address.port())
                .tls(tls);
            let transport = self
                .credentials
                .iter()
                .cloned()
                .fold(builder, |builder, login| builder.credentials(login))
                .build();
            match timeout(PATIENCE, transport.send(message.clone()))
                .await
                .context("it did not answer in time")?
            {
                Err(error) if is_unreachable(&error) && Some(address) != addresses.last() => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
        bail!("it has no address")
    }
}

/// Nothing can have been sent, so another address may be tried.
fn is_unreachable(error: &lettre::transport::smtp::Error) -> bool {
    use std::io::ErrorKind::{AddrNotAvailable, ConnectionRefused, HostUnreachable, NetworkUnreachable};
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    cause.is_some_and(|cause| {
        matches!(cause.kind(), AddrNotAvailable | ConnectionRefused | HostUnreachable | NetworkUnreachable)
    })
}
