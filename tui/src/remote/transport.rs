//! Sends a request, and turns every way it can fail into a [`Problem`].

use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::time::Duration;

use recant_shared::api::ErrorEnvelope;
use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use recant_shared::team::Confirmation;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Response, Uri};
use ureq::{Agent, Body, Error, RequestBuilder, Timeout};

use super::tls;
use crate::home::Home;
use crate::sign_ins::Server;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
const RATE_PAUSE: Duration = Duration::from_secs(1);
const RATE_RETRIES: u32 = 10;
/// A chunk may hold one row of the largest size that Postgres can send.
const MAX_ANSWER_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub struct Remote {
    agent: Agent,
    url: String,
    pub(super) authorization: Option<String>,
    loopback: bool,
    /// Without brackets, if it is an IPv6 address.
    pub(super) host: String,
    pub(super) certificate: Option<Digest>,
    /// Knows where this user's SSH keys are.
    pub(super) home: Option<Home>,
    /// It holds an agent's key, and so cannot read the log.
    pub is_agent: bool,
}

/// How long the server may stay silent.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Briefly,
    /// For work on a watched database, which takes as long as it takes.
    Indefinitely,
}

pub(super) struct Change<'a> {
    pub method: Method,
    pub path: &'a str,
    pub body: Vec<u8>,
    pub wait: Wait,
}

impl<'a> Change<'a> {
    pub fn post(path: &'a str, body: &impl Serialize, wait: Wait) -> Result<Self, Problem> {
        // `send_json` indents, which would push a long decision past the server's limit.
        let body = serde_json::to_vec(body).map_err(|error| Problem::new(Code::Failed, error.to_string()))?;
        Ok(Self { method: Method::POST, path, body, wait })
    }
}

/// A successful response whose body is still to be read.
pub(super) struct Answer<'a> {
    remote: &'a Remote,
    body: Body,
    changes: bool,
}

impl Remote {
    /// With no credential yet.
    pub fn at(server: &Server) -> Result<Self, Problem> {
        let url = server.url.trim().trim_end_matches('/');
        let uri = (url.parse::<Uri>().ok())
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none())
            .filter(|uri| uri.authority().is_some_and(|authority| !authority.as_str().contains('@')));
        // The text is not repeated: it may be a database's URL, password and all.
        let host = uri.as_ref().and_then(Uri::host).ok_or_else(|| {
            Problem::new(Code::InvalidInput, "That is not the URL of a Recant server.")
                .hint("It looks like https://recant.example.com or http://127.0.0.1:7411.")
        })?;
        let host = host.trim_matches(['[', ']']).to_owned();
        let loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let is_encrypted = uri.as_ref().and_then(Uri::scheme_str) == Some("https");
        if !is_encrypted && (!loopback || server.certificate.is_some()) {
            return Err(Problem::new(
                Code::InvalidInput,
                "Over http, keys and rows would travel unencrypted.",
            )
            .hint("Use the server's https URL."));
        }
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("recant/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT));
        let config = if loopback { config.proxy(None) } else { config };
        let agent =
            if is_encrypted { tls::agent(config, server.certificate)? } else { config.build().new_agent() };
        let (url, certificate) = (url.to_owned(), server.certificate);
        Ok(Self { agent, url, authorization: None, loopback, host, certificate, home: None, is_agent: false })
    }

    pub fn holding(self, secret: &str) -> Result<Self, Problem> {
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Problem::new(Code::InvalidInput, "The key is empty or holds more than one word.")
                .hint("Give only the secret that `recant key create` printed."));
        }
        Ok(Self { authorization: Some(format!("Bearer {secret}")), ..self })
    }

    pub fn holds(&self, secret: &str) -> bool {
        self.authorization.as_deref().and_then(|header| header.strip_prefix("Bearer ")) == Some(secret)
    }

    pub fn server(&self) -> Server {
        Server { url: self.url.clone(), certificate: self.certificate }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether the server is on this machine.
    pub fn is_loopback(&self) -> bool {
        self.loopback
    }

    pub(super) fn get(&self, path: &str, wait: Wait) -> Result<Answer<'_>, Problem> {
        self.ask(false, || self.prepare(self.agent.get(self.url_of(path)), wait).call())
    }

    pub(super) fn delete(&self, path: &str, wait: Wait) -> Result<Answer<'_>, Problem> {
        self.change(&Change { method: Method::DELETE, path, body: vec![], wait }, None)
    }

    pub(super) fn post_empty(&self, path: &str, wait: Wait) -> Result<Answer<'_>, Problem> {
        self.ask(true, || self.prepare(self.agent.post(self.url_of(path)), wait).send_empty())
    }

    pub(super) fn post(&self, path: &str, body: &impl Serialize, wait: Wait) -> Result<Answer<'_>, Problem> {
        self.change(&Change::post(path, body, wait)?, None)
    }

    pub(super) fn change(
        &self,
        change: &Change,
        confirmation: Option<&Confirmation>,
    ) -> Result<Answer<'_>, Problem> {
        let Change { method, path, body, wait } = change;
        self.ask(true, || {
            let request = match *method {
                Method::DELETE => self.agent.delete(self.url_of(path)).force_send_body(),
                _ => self.agent.post(self.url_of(path)).content_type("application/json"),
            };
            let request = self.prepare(request, *wait);
            match confirmation {
                Some(confirmation) => request.header(Confirmation::HEADER, confirmation.to_string()),
                None => request,
            }
            .send(body)
        })
    }

    /// A request over the server's rate was not looked at, so sending it again is always safe.
    fn ask(
        &self,
        changes: bool,
        send: impl Fn() -> Result<Response<Body>, Error>,
    ) -> Result<Answer<'_>, Problem> {
        for _ in 0..RATE_RETRIES {
            match self.answer(send(), changes) {
                Err(problem) if problem.code == Code::RateLimited => std::thread::sleep(RATE_PAUSE),
                answer => return answer,
            }
        }
        self.answer(send(), changes)
    }

    fn url_of(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, wait: Wait) -> RequestBuilder<B> {
        let silence = matches!(wait, Wait::Briefly).then_some(SILENCE_TIMEOUT);
        let request =
            self.authorization.iter().fold(request, |request, value| request.header("Authorization", value));
        request.config().timeout_per_read(silence).build()
    }

    fn answer(&self, response: Result<Response<Body>, Error>, changes: bool) -> Result<Answer<'_>, Problem> {
        let (head, mut body) = response.map_err(|error| self.broken(&error, changes))?.into_parts();
        if head.status.is_success() {
            return Ok(Answer { remote: self, body, changes });
        }
        Err(match body.read_json::<ErrorEnvelope>() {
            Ok(envelope) => explained(envelope),
            // A proxy in front of the server, which may have passed the request on.
            Err(_) if head.status.is_server_error() => self.lost(&head.status, changes),
            Err(_) => self.foreign(&head.status),
        })
    }

    fn broken(&self, error: &Error, changes: bool) -> Problem {
        if let Some(problem) = tls::refusal(error, &self.url, self.certificate) {
            return problem;
        }
        let never_sent = match error {
            Error::Io(error) => matches!(
                error.kind(),
                ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable
            ),
            Error::Timeout(timeout) => matches!(timeout, Timeout::Resolve | Timeout::Connect),
            Error::HostNotFound | Error::ConnectionFailed | Error::ConnectProxyFailed(_) => true,
            _ => false,
        };
        match error {
            Error::Io(cause) if cause.kind() == ErrorKind::ConnectionRefused => {
                self.lost(&"nothing is listening", false)
            }
            Error::Io(cause) => self.lost(cause, changes && !never_sent),
            _ => self.lost(error, changes && !never_sent),
        }
    }

    pub(super) fn lost(&self, cause: &dyn std::fmt::Display, may_have_acted: bool) -> Problem {
        if may_have_acted {
            let message = format!("The answer from {} was lost: {cause}.", self.url);
            return Problem::new(Code::OutcomeUnknown, message)
                .hint("The server may have done it. Look before trying again: recant status");
        }
        let message = format!("The server at {} cannot be reached: {cause}.", self.url);
        Problem::new(Code::ServerUnreachable, message).hint(if self.loopback {
            "Start it with: recant up"
        } else {
            "Check the network and the URL. If the server has moved: recant login URL"
        })
    }

    fn foreign(&self, cause: &dyn std::fmt::Display) -> Problem {
        Problem::new(Code::Failed, format!("{} did not answer as a Recant server does: {cause}.", self.url))
            .hint("Check the URL, and that this Recant is as new as the server.")
    }
}

impl Answer<'_> {
    pub fn bytes(self) -> Result<Vec<u8>, Problem> {
        let bytes = self.body.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        bytes.map_err(|error| self.remote.lost(&error, self.changes))
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, Problem> {
        let (remote, changes) = (self.remote, self.changes);
        serde_json::from_slice(&self.bytes()?)
            .map_err(|error| if changes { remote.lost(&error, true) } else { remote.foreign(&error) })
    }

    pub fn reader(self) -> impl Read + use<> {
        self.body.into_reader()
    }
}

/// Where the server names no next step, the client has one for the code.
pub(super) fn explained(envelope: ErrorEnvelope) -> Problem {
    let problem = envelope.problem();
    let hint = match problem.code {
        _ if problem.hint.is_some() => return problem,
        Code::Unauthenticated => "Sign in again: `recant up` for a local server, or `recant login URL`.",
        Code::BadConnectionString => {
            "Give a direct one, such as postgres://USER:PASSWORD@HOST:5432/DATABASE."
        }
        Code::DatabaseUnreachable => "Check that the database is running, and its host and port.",
        Code::DatabaseLogin => "Check the user, the password and the database's pg_hba.conf.",
        Code::DatabaseNotReady | Code::StoreUnavailable => "For each problem and its fix: recant doctor",
        Code::DiskFull => "Free some space on that disk, then try again.",
        Code::Busy => "Try again when it has finished.",
        Code::StalePlan => "Preview the undo again.",
        Code::MethodNotAllowed => "Check that this Recant and the server are the same version.",
        Code::Failed | Code::DatabaseFailed => {
            &format!("The server's own log has the cause, under {}.", envelope.correlation_id)
        }
        _ => return problem,
    };
    problem.hint(hint)
}

/// For a request that can be sent again whatever became of it.
pub(super) fn harmless(problem: Problem) -> Problem {
    match problem.code {
        Code::OutcomeUnknown => Problem::new(Code::ServerUnreachable, problem.message).hint("Try again."),
        _ => problem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_this_machine_and_never_with_a_pin() {
        let is_taken = |url: &str, certificate| Remote::at(&Server { url: url.into(), certificate }).is_ok();
        for url in ["http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"] {
            assert!(is_taken(url, None) && !is_taken(url, Some(Digest::ZERO)), "{url}");
        }
        for url in ["http://recant.invalid", "HTTP://recant.invalid", "http://localhost.invalid"] {
            assert!(!is_taken(url, None), "{url}");
        }
    }
}
