//! A person signs in to a remote server once, by OAuth's code flow with PKCE. The server is the
//! OAuth client, so no token ever reaches the person's machine or the agent's.

mod discovery;
mod tokens;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use recant_shared::api::{NewRemoteLogin, RemoteInfo, RemoteLoginBegun, RemoteServer};
use recant_shared::id::{OrgId, PersonId};
use recant_shared::problem::Code;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use self::discovery::{Found, Issuer};
pub use self::tokens::Token;
use super::{Remotes, invalid};
use crate::error::{Error, Result};
use crate::http::{Caller, quoted};
use crate::mutex::lock;
use crate::root_key::random_secret;
use crate::vault::secret_name;

const LOGIN_TIME: Duration = Duration::from_secs(15 * 60);

/// All that renewing a token takes, but for the secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub issuer: String,
    token_endpoint: Url,
    resource: String,
    client_id: String,
    /// Its name in the vault.
    client_secret: Option<String>,
    /// Rather than by Basic authentication.
    posts_secret: bool,
}

#[derive(Clone, Default)]
pub struct Logins {
    begun: ByServer<Begun>,
    /// A refresh token may serve only once.
    renewing: ByServer<Arc<tokio::sync::Mutex<Setback>>>,
}

type ByServer<T> = Arc<Mutex<HashMap<(OrgId, String), T>>>;
/// When renewing last failed, and why.
type Setback = Option<(Instant, String)>;

struct Begun {
    server: RemoteServer,
    person: PersonId,
    at: Instant,
    grant: Grant,
    /// What registering gave, which is kept only if the sign-in succeeds.
    new_secret: Option<String>,
    redirect: String,
    state: String,
    verifier: String,
    names_itself: bool,
}

/// RFC 7591.
#[derive(Deserialize)]
struct Client {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

impl Remotes {
    pub(super) async fn begin_login(
        &self,
        caller: &Caller,
        name: &str,
        new: NewRemoteLogin,
    ) -> Result<RemoteLoginBegun> {
        let server = self.named(caller.org, name).await?;
        if server.secret.is_some() {
            return Err(Error::new(Code::Conflict, "This server has a token from the vault.")
                .hint("To use OAuth, add it again without --secret."));
        }
        let Found { issuer, resource, scope } = self.discover(&server).await?;
        let (redirect, scope) = (format!("http://127.0.0.1:{}/callback", new.port), new.scope.or(scope));
        let own_secret = new.client_secret.as_deref().map(secret_name).transpose()?;
        if let Some(secret) = &own_secret {
            self.vault.open(caller.org).await?.value_for(secret, &issuer.token_endpoint)?;
        }
        let client = match new.client_id {
            Some(client_id) => Client { client_id, client_secret: None, token_endpoint_auth_method: None },
            None => self.register(&server, &issuer, &redirect, scope.as_deref()).await?,
        };
        let method = client.token_endpoint_auth_method.as_deref();
        let grant = Grant {
            client_secret: client
                .client_secret
                .as_ref()
                .map(|_| Token::Client.name(&server.name))
                .or(own_secret),
            posts_secret: method.or(issuer.first_method(&[POST, BASIC])) == Some(POST),
            client_id: client.client_id,
            issuer: issuer.issuer,
            token_endpoint: issuer.token_endpoint,
            resource,
        };

        let (state, verifier, mut url) = (random_secret(), random_secret(), issuer.authorization_endpoint);
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &grant.client_id),
                ("redirect_uri", &redirect),
                ("state", &state),
                ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
                ("code_challenge_method", "S256"),
                ("resource", &grant.resource),
            ])
            .extend_pairs(scope.map(|scope| ("scope", scope)));
        let key = (caller.org, server.name.clone());
        let begun = Begun {
            person: caller.person,
            at: Instant::now(),
            new_secret: client.client_secret,
            names_itself: issuer.authorization_response_iss_parameter_supported == Some(true),
            server,
            grant,
            redirect,
            state,
            verifier,
        };
        lock(&self.logins.begun).insert(key, begun);
        Ok(RemoteLoginBegun { url: url.into() })
    }

    async fn register(
        &self,
        server: &RemoteServer,
        issuer: &Issuer,
        redirect: &str,
        scope: Option<&str>,
    ) -> Result<Client> {
        let endpoint = issuer.registration_endpoint.clone().ok_or_else(|| {
            invalid("The OAuth server does not let clients register themselves.")
                .hint(format!("Register one for {redirect}, and give its --client-id and that --port."))
        })?;
        let mut client = serde_json::json!({
            "client_name": "Recant",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": issuer.first_method(&["none", POST, BASIC]).unwrap_or("none"),
        });
        if let Some(scope) = scope {
            client["scope"] = scope.into();
        }
        let mut request = Request::new(Method::POST, endpoint);
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() = Some(client.to_string().into());
        self.ask_issuer(server, request).await
    }

    /// `query` is what the browser brought back.
    pub(super) async fn finish_login(&self, caller: &Caller, name: &str, query: &str) -> Result<RemoteInfo> {
        let (org, server) = (caller.org, self.named(caller.org, name).await?);
        let answer: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_answered = |begun: &Begun| {
            (&begun.server, begun.person, Some(&begun.state)) == (&server, caller.person, answer.get("state"))
                && begun.at.elapsed() < LOGIN_TIME
        };
        let begun = {
            let (mut all, key) = (lock(&self.logins.begun), (org, server.name.clone()));
            all.get(&key).is_some_and(is_answered).then(|| all.remove(&key)).flatten()
        };
        let begun = begun.ok_or_else(|| {
            Error::new(Code::Conflict, "That does not answer a sign-in that you have just begun.")
                .hint(format!("Begin again: recant mcp remote login {}", server.name))
        })?;
        // A code from one OAuth server must not be handed to another.
        if answer.get("iss").map_or(begun.names_itself, |issuer| *issuer != begun.grant.issuer) {
            return Err(invalid("The answer is not from the OAuth server that was asked."));
        }
        let code = answer.get("code").ok_or_else(|| {
            invalid(format!(
                "The sign-in was refused: {}.",
                quoted(answer.get("error").map_or("", String::as_str))
            ))
        })?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &begun.redirect),
            ("code_verifier", &begun.verifier),
        ];
        self.adopt(org, &server, &begun.grant, begun.new_secret, &form, &caller.name).await?;
        Ok(RemoteInfo { server, issuer: Some(begun.grant.issuer) })
    }
}

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

impl Issuer {
    /// The first of these ways for a client to name itself that it lists.
    fn first_method(&self, wanted: &[&'static str]) -> Option<&'static str> {
        let listed = self.token_endpoint_auth_methods_supported.as_ref()?;
        wanted.iter().copied().find(|method| listed.iter().any(|listed| listed == method))
    }
}
