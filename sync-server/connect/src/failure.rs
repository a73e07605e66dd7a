//! Why a connection or a statement failed, and what to do about it.

use std::error::Error as _;
use std::io;

use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::{Code, Problem};

const CHECK_RUNNING: &str = "Check that Postgres is running and can be reached, then try again.";
const FREE_SPACE: &str = "Free some space on the database's disk, then try again.";

/// Why one attempt to connect failed.
pub enum Failure {
    Io(io::Error),
    /// The host has an address that is never dialled.
    Forbidden,
    Tls(rustls::Error),
    TlsNotOffered,
    PasswordMissing,
    ChannelBindingNotOffered,
    /// The two sides found no way to authenticate, or the server failed its half.
    Authentication(String),
    Refused {
        sqlstate: String,
        message: String,
    },
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        tls_cause(&error).map_or(Self::Io(error), Self::Tls)
    }
}

fn tls_cause(error: &io::Error) -> Option<rustls::Error> {
    error.get_ref()?.downcast_ref().cloned()
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            return Self::Refused {
                sqlstate: refusal.code().code().into(),
                message: refusal.message().into(),
            };
        }
        match error.into_source().map(|cause| cause.downcast::<io::Error>()) {
            None => Self::Io(io::ErrorKind::UnexpectedEof.into()),
            Some(Ok(cause)) => Self::from(*cause),
            // The driver tells these apart by their text alone.
            Some(Err(cause)) => match cause.to_string().as_str() {
                "server does not support TLS" => Self::TlsNotOffered,
                "password missing" => Self::PasswordMissing,
                "server did not use channel binding" => Self::ChannelBindingNotOffered,
                other => Self::Authentication(other.into()),
            },
        }
    }
}

impl Failure {
    /// Whether the same login might be let in without TLS.
    pub fn may_be_due_to_tls(&self) -> bool {
        match self {
            Self::Tls(_) => true,
            Self::Refused { sqlstate, .. } => sqlstate == "28000",
            _ => false,
        }
    }

    pub fn problem(self, info: &ConnInfo) -> Problem {
        let place = format!("{} port {}", info.host, info.port);
        let login = |message: String, hint: &str| Problem::new(Code::DatabaseLogin, message).hint(hint);
        match self {
            Self::Forbidden => Problem::new(
                Code::BadConnectionString,
                format!("{} is a link-local, metadata or reserved address.", info.host),
            )
            .hint("No setting allows such an address."),
            Self::Io(error) => {
                let reason = match error.kind() {
                    io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound => {
                        "nothing is listening".into()
                    }
                    io::ErrorKind::TimedOut => "it did not answer in time".into(),
                    io::ErrorKind::UnexpectedEof => "it closed the connection".into(),
                    io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                        "it does not answer as Postgres does".into()
                    }
                    _ => error.to_string(),
                };
                Problem::new(
                    Code::DatabaseUnreachable,
                    format!("Cannot reach Postgres at {place}: {reason}."),
                )
                .hint("Check the host and port, and that Postgres is running.")
            }
            Self::Tls(rustls::Error::InvalidCertificate(reason)) => login(
                format!("The certificate of the database at {place} is not trusted: {}.", distrust(&reason)),
                "Name its CA's file with sslrootcert, and use a host name that the certificate lists.",
            ),
            Self::Tls(error) => login(
                format!("TLS with the database at {place} failed: {error}."),
                "Check the server's TLS settings. Version 1.2 or newer is needed.",
            ),
            Self::TlsNotOffered => login(
                format!("The database at {place} does not offer TLS, which sslmode requires."),
                "Turn ssl on in Postgres, or use sslmode=prefer on a network that you trust.",
            ),
            Self::PasswordMissing => login(
                format!("The database asks for a password for {}, and none was given.", info.user),
                "Add the password to the connection string.",
            ),
            Self::ChannelBindingNotOffered => login(
                "The database does not offer channel binding, which the connection string requires.".into(),
                "Use TLS and a scram-sha-256 password, or remove channel_binding=require.",
            ),
            Self::Authentication(reason) => login(
                format!("Logging in to the database failed: {reason}."),
                "Use a role that pg_hba.conf lets in with scram-sha-256.",
            ),
            Self::Refused { sqlstate, message } => refusal(&sqlstate, &message),
        }
    }
}

fn distrust(reason: &rustls::CertificateError) -> String {
    match reason {
        rustls::CertificateError::UnknownIssuer | rustls::CertificateError::BadSignature => {
            "no trusted CA signed it".into()
        }
        rustls::CertificateError::Other(_) => "it is self-signed or malformed".into(),
        other => other.to_string(),
    }
}

fn refusal(sqlstate: &str, message: &str) -> Problem {
    let (code, hint) = match sqlstate {
        "28P01" => (Code::DatabaseLogin, "Check the user name and password in the connection string."),
        "28000" => {
            (Code::DatabaseLogin, "Check that the role exists, may log in, and is let in by pg_hba.conf.")
        }
        "3D000" => (Code::DatabaseLogin, "Check the database's name in the connection string."),
        "42501" => (Code::DatabaseLogin, "Grant the role that privilege, or use another role."),
        "53100" => (Code::DiskFull, FREE_SPACE),
        "53300" => (Code::DatabaseUnreachable, "Close some connections or raise the limit, then try again."),
        _ if is_outage(sqlstate) => (Code::DatabaseUnreachable, CHECK_RUNNING),
        _ => (Code::DatabaseLogin, "Check the connection string and its options."),
    };
    Problem::new(code, format!("The database refused the connection: {message}.")).hint(hint)
}

fn is_outage(sqlstate: &str) -> bool {
    sqlstate.starts_with("08") || sqlstate.starts_with("57P0")
}

/// Describes a statement's failure on a watched database.
pub fn explain(error: &tokio_postgres::Error) -> Problem {
    let Some(failure) = error.as_db_error() else {
        if error.is_closed() || error.source().is_some_and(|cause| cause.is::<io::Error>()) {
            return Problem::new(Code::DatabaseUnreachable, "The connection to the database was lost.")
                .hint(CHECK_RUNNING);
        }
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        return Problem::new(Code::DatabaseFailed, format!("A statement failed: {error}{cause}."))
            .hint("This is probably a fault in Recant. Please report it.");
    };
    let message = failure.message().trim_end_matches('.');
    match failure.code().code() {
        "53100" => {
            Problem::new(Code::DiskFull, format!("The database's disk is full: {message}.")).hint(FREE_SPACE)
        }
        sqlstate if is_outage(sqlstate) => {
            Problem::new(Code::DatabaseUnreachable, format!("The database closed the connection: {message}."))
                .hint(CHECK_RUNNING)
        }
        _ => Problem::new(Code::DatabaseFailed, format!("Postgres said: {message}."))
            .hint(failure.hint().unwrap_or("The database's log has the details.")),
    }
}
