//! Finds who issues a remote server's tokens, in the order that MCP prescribes.

use recant_shared::api::RemoteServer;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::error::Result;
use crate::remotes::{Remotes, invalid, terms, unusable, url_of};

pub struct Found {
    pub issuer: Issuer,
    /// What the tokens are asked for.
    pub resource: String,
    pub scope: Option<String>,
}

/// RFC 8414.
#[derive(Deserialize)]
pub struct Issuer {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    /// RFC 9207.
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// RFC 9728.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<Url>,
    scopes_supported: Option<Vec<String>>,
}

impl Remotes {
    pub(super) async fn discover(&self, server: &RemoteServer) -> Result<Found> {
        let (url, challenge) = (url_of(server)?, self.challenge(server).await?);
        let places = match parameter(&challenge, "resource_metadata").and_then(|named| named.parse().ok()) {
            Some(named) => vec![named],
            None => ["", url.path()]
                .map(|path| well_known(&url, "oauth-protected-resource", path))
                .into_iter()
                .rev()
                .collect(),
        };
        let described: Option<Resource> = self.first_of(server, places).await?;
        // It could otherwise collect a token that was meant for another server.
        if described.as_ref().is_some_and(|described| !covers(&described.resource, &url)) {
            return Err(invalid("The server asks for a token for another address than its own."));
        }
        // In 2025-03-26 a server issued its own.
        let named = described.as_ref().and_then(|described| described.authorization_servers.first().cloned());
        let named = named.unwrap_or_else(|| at_path(&url, ""));
        let issuer: Issuer = self.first_of(server, issuer_places(&named)).await?.ok_or_else(|| {
            invalid("The server does not say where to sign in.")
                .hint("If it takes a token, put that in the vault, and add the server with --secret NAME.")
        })?;
        if issuer.issuer.parse::<Url>().ok().is_none_or(|own| trimmed(&own) != trimmed(&named)) {
            return Err(invalid(
                "The OAuth server gives another name than the one under which it was found.",
            ));
        }
        if !issuer.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") {
            return Err(invalid("The OAuth server does not offer PKCE, which MCP requires."));
        }
        let page = self.egress.check(&issuer.authorization_endpoint, terms(server)).await;
        page.map_err(|failure| unusable("The sign-in page", &failure, server))?;
        let (resource, scopes) =
            described.map_or((server.url.clone(), None), |it| (it.resource, it.scopes_supported));
        let scope = parameter(&challenge, "scope").or(scopes.map(|scopes| scopes.join(" ")));
        Ok(Found { issuer, resource, scope: scope.filter(|scope| !scope.is_empty()) })
    }

    /// What it says to a request with no token.
    async fn challenge(&self, server: &RemoteServer) -> Result<String> {
        let mut request = Request::new(Method::POST, url_of(server)?);
        request.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
        ]);
        *request.body_mut() = Some(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#.into());
        let reply = self.egress.open(request, terms(server)).await;
        let headers = reply.map_err(|failure| unusable("The server", &failure, server))?.headers;
        Ok(Vec::from_iter(headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok()))
            .join(","))
    }

    async fn first_of<T: DeserializeOwned>(
        &self,
        server: &RemoteServer,
        places: Vec<Url>,
    ) -> Result<Option<T>> {
        for place in places {
            let reply = self.egress.send(Request::new(Method::GET, place), terms(server)).await;
            let reply = reply.map_err(|failure| unusable("The OAuth server", &failure, server))?;
            if let (true, Ok(found)) = (reply.status.is_success(), serde_json::from_slice(&reply.body)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn issuer_places(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut places = vec![
        well_known(issuer, "oauth-authorization-server", path),
        well_known(issuer, "openid-configuration", path),
        at_path(issuer, &format!("{path}/.well-known/openid-configuration")),
    ];
    places.dedup();
    places
}

fn well_known(url: &Url, name: &str, path: &str) -> Url {
    at_path(url, &format!("/.well-known/{name}{}", path.trim_end_matches('/')))
}

fn at_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

fn trimmed(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

fn covers(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    (resource.parse::<Url>()).is_ok_and(|resource| {
        resource.origin() == server.origin() && folder(server).starts_with(&folder(&resource))
    })
}

/// Of a `WWW-Authenticate` header.
fn parameter(challenge: &str, name: &str) -> Option<String> {
    let pairs = regex::Regex::new(r#"([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))"#).ok()?;
    let pair = pairs.captures_iter(challenge).find(|pair| pair[1].eq_ignore_ascii_case(name))?;
    Some(pair.get(2).or(pair.get(3))?.as_str().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_asked_for_only_the_server_itself_or_what_it_is_part_of() {
        let covers = |resource| covers(resource, &"https://a.example/team/mcp".parse().unwrap());
        assert!(
            ["https://a.example", "https://A.example/team/", "https://a.example/team/mcp"].map(covers)
                == [true; 3]
        );
        let others = [
            "https://b.example/team/mcp",
            "http://a.example",
            "https://a.example/te",
            "https://a.example:8/",
            "",
        ];
        assert!(others.map(covers) == [false; 5]);
    }

    #[test]
    fn an_issuer_is_looked_for_where_the_specification_says() {
        let places = |issuer: &str| {
            Vec::from_iter(issuer_places(&issuer.parse().unwrap()).iter().map(|url| url.path().to_owned()))
        };
        assert_eq!(
            places("https://a.example"),
            ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"]
        );
        assert_eq!(
            places("https://a.example/t/"),
            [
                "/.well-known/oauth-authorization-server/t",
                "/.well-known/openid-configuration/t",
                "/t/.well-known/openid-configuration"
            ]
        );
    }

    #[test]
    fn a_challenge_is_read_past_what_its_quotes_hold() {
        let challenge = r#"Bearer error_description="no scope=all \" here", Scope="a b", realm=mcp"#;
        let found = ["scope", "realm", "resource_metadata"].map(|name| parameter(challenge, name));
        assert_eq!(found, [Some("a b".to_owned()), Some("mcp".to_owned()), None]);
    }
}
