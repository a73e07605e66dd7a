//! Sends a request to a remote server, with the credential that the agent never sees.

use std::time::Duration;

use recant_shared::api::RemoteServer;
use recant_shared::id::OrgId;
use recant_shared::problem::Code;
use recant_shared::tool::MAX_MESSAGE_BYTES;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, StatusCode};

use super::oauth::Token;
use super::{Remotes, Stored, invalid, terms, url_of};
use crate::egress::{Arriving, Failure, Terms};
use crate::error::{Error, Result};

pub enum Trouble {
    /// The server did not act on the request.
    Unsent(Error),
    Exchange(Failure),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Unsent(error)
    }
}

impl Remotes {
    /// `server` is as the conversation began with it. Once it is changed or removed, nothing more is sent.
    pub async fn send(
        &self,
        org: OrgId,
        server: &RemoteServer,
        (method, headers, body): (Method, HeaderMap, Option<&str>),
        patience: Duration,
    ) -> Result<Arriving, Trouble> {
        let stored = self.load(org, &server.name).await?;
        if stored.server != *server {
            let changed = Error::new(Code::Conflict, "Its settings in Recant have changed.");
            return Err(changed.hint("Connect again.").into());
        }
        let (url, terms) =
            (url_of(server)?, Terms { most_bytes: MAX_MESSAGE_BYTES, patience, ..terms(server) });
        let mut may_renew = server.secret.is_none() && stored.grant.is_some();
        loop {
            let (mut request, token) =
                (Request::new(method.clone(), url.clone()), self.token(org, &stored).await?);
            *request.headers_mut() = headers.clone();
            request.headers_mut().extend(token.as_deref().map(|token| header(server, token)).transpose()?);
            *request.body_mut() = body.map(|body| body.to_owned().into());
            let reply = self.egress.open(request, terms).await.map_err(Trouble::Exchange)?;
            match (reply.status, token) {
                (StatusCode::UNAUTHORIZED, Some(refused)) if std::mem::take(&mut may_renew) => {
                    self.renew(org, server, refused).await?;
                }
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                    return Err(not_let_in(server, &format!("It answered {}.", reply.status)).into());
                }
                _ => return Ok(reply),
            }
        }
    }

    pub(super) async fn token(
        &self,
        org: OrgId,
        Stored { server, grant }: &Stored,
    ) -> Result<Option<String>> {
        let granted = || grant.as_ref().map(|_| Token::Access.name(&server.name));
        let Some(name) = server.secret.clone().or_else(granted) else { return Ok(None) };
        Ok(Some(self.vault.open(org).await?.value_for(&name, &url_of(server)?)?.to_owned()))
    }
}

fn header(server: &RemoteServer, token: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = match &server.header {
        Some(name) => (name.parse().map_err(Error::internal)?, token.to_owned()),
        None => (AUTHORIZATION, format!("Bearer {token}")),
    };
    let mut value =
        HeaderValue::try_from(value).map_err(|_| invalid("Its secret cannot be sent in a header."))?;
    value.set_sensitive(true);
    Ok((name, value))
}

pub(super) fn not_let_in(server: &RemoteServer, why: &str) -> Error {
    Error::new(Code::Forbidden, why).hint(match &server.secret {
        Some(secret) => format!("A person can replace its token: recant vault set {secret}"),
        None => format!("A person can sign in to it: recant mcp remote login {}", server.name),
    })
}
