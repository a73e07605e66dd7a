//! A message, signed as the Standard Webhooks specification lays down.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use url::Url;

use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Target {
    url: String,
    #[serde(with = "hex")]
    key: Vec<u8>,
}

pub struct Message {
    /// The same at every attempt, so that a receiver can tell a repeat.
    pub id: String,
    pub body: String,
}

#[derive(Serialize)]
struct Payload<'a, T> {
    r#type: &'a str,
    timestamp: Timestamp,
    data: T,
}

impl Message {
    pub fn new(kind: &str, data: impl Serialize) -> Result<Self> {
        let body = serde_json::to_string(&Payload { r#type: kind, timestamp: Timestamp::now(), data })?;
        Ok(Self { id: format!("msg_{}", hex::encode(rand::random::<[u8; 16]>())), body })
    }
}

impl Target {
    pub fn new(url: Url) -> Self {
        Self { url: url.into(), key: rand::random::<[u8; 32]>().into() }
    }

    pub fn secret(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(&self.key))
    }

    pub fn origin(&self) -> Result<String> {
        Ok(self.url()?.origin().ascii_serialization())
    }

    fn url(&self) -> Result<Url> {
        self.url.parse().map_err(Error::internal)
    }

    pub fn request(&self, Message { id, body }: &Message, at: Timestamp) -> Result<Request> {
        let seconds = at.as_second().to_string();
        let mac = Hmac::<Sha256>::new_from_slice(&self.key).map_err(Error::internal)?;
        let mac = mac.chain_update(format!("{id}.{seconds}.{body}")).finalize().into_bytes();
        let signature = format!("v1,{}", BASE64_STANDARD.encode(mac));
        let mut request = Request::new(Method::POST, self.url()?);
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in
            [("webhook-id", id), ("webhook-timestamp", &seconds), ("webhook-signature", &signature)]
        {
            request.headers_mut().insert(name, value.parse().map_err(Error::internal)?);
        }
        *request.body_mut() = Some(body.clone().into());
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_what_another_implementation_makes() {
        // printf 'msg_1.1700000000.{"a":1}' | openssl dgst -sha256 -hmac 'twenty-four bytes of key' -binary | base64
        let target = Target { url: "https://hooks.example/".into(), key: b"twenty-four bytes of key".into() };
        let message = Message { id: "msg_1".into(), body: r#"{"a":1}"#.into() };
        let request = target.request(&message, Timestamp::from_second(1_700_000_000).unwrap()).unwrap();
        assert_eq!(request.headers()["webhook-signature"], "v1,oPan303GeQoC5CaoZjut52lIeTAIU+rEY63ni6Z7XoA=");
    }
}
