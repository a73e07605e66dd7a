//! What a connector's file says. `docs/connectors.md` describes each key.

use std::collections::BTreeMap;

use reqwest::Method;
use reqwest::header::HeaderName;
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toml::Spanned;
use url::Url;

use super::parameter::Parameter;
use super::template::Template;

/// Each key remembers its place in the file.
pub type Named<T> = BTreeMap<Spanned<String>, T>;
/// What an answer must hold, by dotted path. A list offers alternatives.
pub type Expectations = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "format")]
    _format: u32,
    pub name: Spanned<String>,
    #[serde(default)]
    pub description: String,
    #[serde(deserialize_with = "base_url")]
    pub base_url: Url,
    #[serde(default)]
    pub private: bool,
    pub timeout_seconds: Option<Spanned<u64>>,
    #[serde(default, deserialize_with = "any_case")]
    pub body: Encoding,
    pub credential: Option<Spanned<Credential>>,
    #[serde(default)]
    pub headers: BTreeMap<Header, Spanned<String>>,
    pub idempotency_header: Option<Header>,
    /// For an API that answers 200 to what it did not do.
    #[serde(default)]
    pub success: Expectations,
    /// A failure that may have had its effect.
    #[serde(default)]
    pub outcome_unknown: Expectations,
    pub operations: Named<Operation>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    Json,
    Form,
}

/// With only a secret, it is sent as a bearer token.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub secret: String,
    /// Sends it by Basic authentication, as this user's password.
    pub user: Option<String>,
    /// Sends it in this header, after `prefix`.
    #[serde(default, deserialize_with = "credential_header")]
    pub header: Option<HeaderName>,
    #[serde(default)]
    pub prefix: String,
}

/// A header that neither frames the request nor carries a credential.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Header(pub String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub description: String,
    #[serde(deserialize_with = "method")]
    pub method: Method,
    pub path: Spanned<Template>,
    pub writes: bool,
    #[serde(default)]
    pub parameters: Named<Parameter>,
    /// Sent with every call, where its parameters go.
    #[serde(default)]
    pub fixed: Map<String, Value>,
    pub money: Option<Spanned<Money>>,
    pub check_first: Option<Spanned<Probe>>,
    pub read_back: Option<Spanned<Probe>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Money {
    /// A parameter: an integer of minor units, or a string such as `12.50`.
    pub amount: String,
    /// A parameter, or else a code such as `USD`.
    pub currency: String,
}

/// A GET whose answer should show something.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub path: Template,
    #[serde(default)]
    pub query: BTreeMap<String, Template>,
    #[serde(default)]
    pub expect: Expectations,
    /// It should answer 404 or 410.
    #[serde(default)]
    pub gone: bool,
}

const FRAMING: &str =
    "host content-length content-type transfer-encoding connection upgrade te expect accept-encoding";

impl TryFrom<String> for Header {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        match header_name(&typed)?.as_str() {
            "authorization" | "cookie" => Err("this header is for a secret, which goes under [credential]"),
            name => Ok(Self(name.to_owned())),
        }
    }
}

fn header_name(typed: &str) -> Result<HeaderName, &'static str> {
    let name: HeaderName = typed.parse().map_err(|_| "this is not the name of a header")?;
    if FRAMING.split(' ').any(|framing| name == framing) {
        Err("Recant sets this header itself")
    } else {
        Ok(name)
    }
}

fn credential_header<'de, D: Deserializer<'de>>(from: D) -> Result<Option<HeaderName>, D::Error> {
    header_name(&String::deserialize(from)?).map(Some).map_err(Error::custom)
}

pub fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(from)?.to_lowercase().into_deserializer())
}

fn method<'de, D: Deserializer<'de>>(from: D) -> Result<Method, D::Error> {
    let typed = String::deserialize(from)?;
    let all = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    let known = all.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(&typed));
    known.ok_or_else(|| Error::custom("the method is GET, POST, PUT, PATCH or DELETE"))
}

fn base_url<'de, D: Deserializer<'de>>(from: D) -> Result<Url, D::Error> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}{}", url.origin().ascii_serialization(), url.path())
    };
    let url = String::deserialize(from)?.parse().ok().filter(is_plain);
    url.ok_or_else(|| Error::custom("give a URL such as https://api.example.com/v1, with no login or query"))
}
