//! Gets tokens, keeps them in the vault, and renews them.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use recant_shared::api::{NewSecret, RemoteServer};
use recant_shared::id::OrgId;
use recant_shared::problem::Code;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedMutexGuard;
use url::{Url, form_urlencoded};

use super::{Grant, Setback};
use crate::error::{Error, Result};
use crate::http::to_completion;
use crate::mutex::lock;
use crate::remotes::sending::not_let_in;
use crate::remotes::{Remotes, invalid, terms, unusable, url_of};

/// Whom the log names for a renewal.
const RENEWER: &str = "Recant";
/// For this long, calls share a failed renewal rather than each trying again.
const AFTER_A_SETBACK: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Token {
    Access,
    Refresh,
    Client,
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    refresh_token: Option<String>,
}

impl Token {
    pub const ALL: [Self; 3] = [Self::Access, Self::Refresh, Self::Client];

    /// In the vault.
    pub fn name(self, server: &str) -> String {
        let kind = match self {
            Self::Access => "access",
            Self::Refresh => "refresh",
            Self::Client => "client",
        };
        format!("mcp.{server}.{kind}")
    }
}

impl Remotes {
    /// Trades a person's consent for tokens, in place of any from an earlier sign-in.
    pub(super) async fn adopt(
        &self,
        org: OrgId,
        server: &RemoteServer,
        grant: &Grant,
        new_secret: Option<String>,
        form: &[(&str, &str)],
        by: &str,
    ) -> Result<()> {
        let mut setback = self.alone(org, server).await;
        *setback = None;
        let secret = match &new_secret {
            Some(secret) => Some(secret.clone()),
            None => self.client_secret(org, grant).await?,
        };
        let issued: Issued = self.ask_issuer(server, token_request(grant, secret.as_deref(), form)?).await?;
        if let Some(secret) = new_secret {
            self.keep(org, Token::Client.name(&server.name), secret, &grant.token_endpoint, by).await?;
        }
        if issued.refresh_token.is_none() {
            self.forget(org, &server.name, Token::Refresh, by).await?;
        }
        self.keep_issued(org, server, grant, issued, by).await?;
        let update = "UPDATE remote_server SET oauth = $4 WHERE org = $1 AND name = $2 AND definition::json ->> 'url' = $3";
        let (client, grant) = (self.ledger.store.client().await?, serde_json::to_string(grant)?);
        match client.execute(update, &[&org.to_string(), &server.name, &server.url, &grant]).await? {
            0 => Err(Error::new(Code::Conflict, "The server was changed meanwhile.").hint("Sign in again.")),
            _ => Ok(()),
        }
    }

    /// It runs to its end even if the agent hangs up, since the old refresh token may be spent by then.
    pub(in crate::remotes) async fn renew(
        &self,
        org: OrgId,
        server: &RemoteServer,
        refused: String,
    ) -> Result<()> {
        let (remotes, server) = (self.clone(), server.clone());
        to_completion(async move {
            let mut setback = remotes.alone(org, &server).await;
            let stored = remotes.load(org, &server.name).await?;
            let is_renewed_already = remotes.token(org, &stored).await? != Some(refused);
            let Some(grant) = stored.grant.filter(|_| !is_renewed_already) else { return Ok(()) };

            let lapsed = |why: &str| not_let_in(&server, &format!("Its sign-in could not be renewed. {why}"));
            if let Some((_, why)) = setback.as_ref().filter(|(at, _)| at.elapsed() < AFTER_A_SETBACK) {
                return Err(lapsed(why));
            }
            let (vault, secret) = (remotes.vault.open(org).await?, remotes.client_secret(org, &grant).await?);
            let token = vault.value_for(&Token::Refresh.name(&server.name), &grant.token_endpoint);
            let form = [
                ("grant_type", "refresh_token"),
                ("refresh_token", token.map_err(|_| lapsed("There is no refresh token."))?),
            ];
            let issued = remotes.ask_issuer(&server, token_request(&grant, secret.as_deref(), &form)?).await;
            let issued = issued.map_err(|error| {
                lapsed(&setback.insert((Instant::now(), error.problem.message.clone())).1)
            })?;
            remotes.keep_issued(org, &server, &grant, issued, RENEWER).await
        })
        .await
    }

    pub(in crate::remotes) async fn forget(
        &self,
        org: OrgId,
        server: &str,
        token: Token,
        by: &str,
    ) -> Result<()> {
        match self.vault.remove(org, &token.name(server), by).await {
            Err(error) if error.problem.code != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Of a refusal only the code is repeated, if it is a plain word. The rest may quote a token.
    pub(super) async fn ask_issuer<T: DeserializeOwned>(
        &self,
        server: &RemoteServer,
        mut request: Request,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
        let reply = self.egress.send(request, terms(server)).await;
        let reply = reply.map_err(|failure| unusable("The OAuth server", &failure, server))?;
        serde_json::from_slice(&reply.body).ok().filter(|_| reply.status.is_success()).ok_or_else(|| {
            let is_word = |code: &String| {
                code.len() <= 32 && code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'))
            };
            let code =
                serde_json::from_slice(&reply.body).ok().map(|Refusal { error }| error).filter(is_word);
            invalid(format!(
                "The OAuth server answered {}.",
                code.unwrap_or_else(|| reply.status.to_string())
            ))
        })
    }

    async fn alone(&self, org: OrgId, server: &RemoteServer) -> OwnedMutexGuard<Setback> {
        let turn = lock(&self.logins.renewing).entry((org, server.name.clone())).or_default().clone();
        turn.lock_owned().await
    }

    async fn client_secret(&self, org: OrgId, grant: &Grant) -> Result<Option<String>> {
        let Some(name) = &grant.client_secret else { return Ok(None) };
        Ok(Some(self.vault.open(org).await?.value_for(name, &grant.token_endpoint)?.to_owned()))
    }

    /// The refresh token first: with it, a lost access token can be had again.
    async fn keep_issued(
        &self,
        org: OrgId,
        server: &RemoteServer,
        grant: &Grant,
        issued: Issued,
        by: &str,
    ) -> Result<()> {
        if let Some(token) = issued.refresh_token {
            self.keep(org, Token::Refresh.name(&server.name), token, &grant.token_endpoint, by).await?;
        }
        self.keep(org, Token::Access.name(&server.name), issued.access_token, &url_of(server)?, by).await
    }

    async fn keep(&self, org: OrgId, name: String, value: String, goes_to: &Url, by: &str) -> Result<()> {
        let origins = Some(vec![goes_to.origin().ascii_serialization()]);
        self.vault.set(org, NewSecret { name, value, origins, description: None }, by).await.map(drop)
    }
}

fn token_request(grant: &Grant, secret: Option<&str>, fields: &[(&str, &str)]) -> Result<Request> {
    let mut request = Request::new(Method::POST, grant.token_endpoint.clone());
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields).append_pair("resource", &grant.resource);
    // Some servers refuse a client that names itself in both ways.
    if let Some(secret) = secret.filter(|_| !grant.posts_secret) {
        let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        let pair = BASE64_STANDARD.encode(format!("{}:{}", encoded(&grant.client_id), encoded(secret)));
        request
            .headers_mut()
            .insert(AUTHORIZATION, format!("Basic {pair}").parse().map_err(Error::internal)?);
    } else {
        form.append_pair("client_id", &grant.client_id)
            .extend_pairs(secret.map(|secret| ("client_secret", secret)));
    }
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    *request.body_mut() = Some(form.finish().into());
    Ok(request)
}
