//! One question and its answer, in Anthropic's Messages API or in OpenAI's Chat Completions.

use std::time::Duration;

use recant_hindsight::wording::INSTRUCTIONS;
use recant_shared::api::{ModelApi, Wording};
use recant_shared::problem::Code;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::egress::{Failure, Terms};
use crate::error::{Error, Result};
use crate::vault::Contents;

const MOST_ANSWER_TOKENS: u64 = 200;
/// For the roles and the marks that a service puts round each message.
const FRAMING_TOKENS: u64 = 50;

pub struct Question<'a> {
    pub wording: &'a Wording,
    pub template: &'a str,
}

#[derive(Deserialize)]
struct Message {
    content: [Block; 1],
    stop_reason: String,
}

#[derive(Deserialize)]
struct Block {
    text: String,
}

#[derive(Deserialize)]
struct Completion {
    choices: [Choice; 1],
}

#[derive(Deserialize)]
struct Choice {
    message: Said,
    finish_reason: String,
}

#[derive(Deserialize)]
struct Said {
    content: String,
}

pub fn terms(wording: &Wording) -> Terms {
    Terms {
        private: wording.private,
        most_bytes: 64 << 10,
        patience: Duration::from_secs(20),
        ..Terms::default()
    }
}

/// Each API's own clients take the base this way: Anthropic's without `/v1`, and OpenAI's with it.
pub fn endpoint(wording: &Wording) -> Result<Url> {
    let base = wording.base_url.trim().trim_end_matches('/');
    let url = match wording.api {
        ModelApi::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        ModelApi::OpenAi => format!("{base}/chat/completions"),
    };
    url.parse()
        .ok()
        .filter(|url: &Url| url.query().or(url.fragment()).is_none())
        .ok_or_else(|| Failure::NotHttp.unusable())
}

impl Question<'_> {
    /// No token is shorter than a byte.
    pub fn most_tokens(&self) -> u64 {
        (INSTRUCTIONS.len() + self.template.len()) as u64 + FRAMING_TOKENS + MOST_ANSWER_TOKENS
    }

    pub fn request(&self, secrets: &Contents) -> Result<Request> {
        let (Wording { api, model, secret, .. }, url) = (self.wording, endpoint(self.wording)?);
        let key = secret.as_deref().map(|name| secrets.value_for(name, &url)).transpose()?;
        let asked = json!({ "role": "user", "content": self.template });
        let (body, key) = match api {
            ModelApi::Anthropic => (
                json!({ "model": model, "max_tokens": MOST_ANSWER_TOKENS, "system": INSTRUCTIONS, "messages": [asked] }),
                key.map(|key| (HeaderName::from_static("x-api-key"), key.to_owned())),
            ),
            ModelApi::OpenAi => {
                // OpenAI's newer models refuse the old name, and many other services know no other.
                let limit = if url.host_str() == Some("api.openai.com") {
                    "max_completion_tokens"
                } else {
                    "max_tokens"
                };
                let messages = [json!({ "role": "system", "content": INSTRUCTIONS }), asked];
                (
                    json!({ "model": model, limit: MOST_ANSWER_TOKENS, "messages": messages }),
                    key.map(|key| (AUTHORIZATION, format!("Bearer {key}"))),
                )
            }
        };
        let mut request = Request::new(Method::POST, url);
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if *api == ModelApi::Anthropic {
            request.headers_mut().insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some((name, key)) = key {
            let mut value = HeaderValue::try_from(key)
                .map_err(|_| Error::new(Code::InvalidInput, "That secret cannot go in a header."))?;
            value.set_sensitive(true);
            request.headers_mut().insert(name, value);
        }
        *request.body_mut() = Some(body.to_string().into());
        Ok(request)
    }

    /// Nothing unless the model came to its own end.
    pub fn answer(&self, body: &[u8]) -> Option<String> {
        match self.wording.api {
            ModelApi::Anthropic => {
                let Message { content: [block], stop_reason } = serde_json::from_slice(body).ok()?;
                (stop_reason == "end_turn").then_some(block.text)
            }
            ModelApi::OpenAi => {
                let Completion { choices: [choice] } = serde_json::from_slice(body).ok()?;
                (choice.finish_reason == "stop").then_some(choice.message.content)
            }
        }
    }
}
