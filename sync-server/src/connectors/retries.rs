//! Idempotency keys. An agent that hears nothing tends to call again, so a call whose outcome is
//! unknown leaves its key for the next one like it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use recant_shared::gate::ToolCall;
use recant_shared::id::{Digest, OrgId};
use serde_json::Value;

use super::IDEMPOTENCY_KEY;
use crate::mutex::lock;
use crate::tools::Actor;

/// The oldest is forgotten past this.
const MOST_UNSETTLED: usize = 10_000;

type Likeness = (OrgId, Digest);

#[derive(Clone, Default)]
pub struct Retries(Arc<Mutex<VecDeque<(Likeness, String)>>>);

/// Dropped before its outcome is known, it is left for a retry.
pub struct Key {
    pub text: String,
    /// A retry's key is still in doubt after a plain failure, which says nothing of the first call.
    is_retry: bool,
    likeness: Likeness,
    retries: Option<Retries>,
}

impl Retries {
    pub fn key(&self, actor: &Actor, call: &ToolCall) -> Key {
        let mut arguments = call.arguments.clone();
        let chosen = arguments.remove(IDEMPOTENCY_KEY).and_then(|key| Some(key.as_str()?.to_owned()));
        let mut like = serde_json::json!([actor.agent, call.server, call.name, Value::Object(arguments)]);
        like.sort_all_objects();
        let likeness = (actor.org, Digest::of(like.to_string().as_bytes()));
        let mut unsettled = lock(&self.0);
        let is_it = |(other, key): &(Likeness, String)| {
            *other == likeness && chosen.as_ref().is_none_or(|it| it == key)
        };
        let left =
            unsettled.iter().position(is_it).and_then(|place| unsettled.remove(place)).map(|(_, key)| key);
        let is_retry = left.is_some();
        let text = left.or(chosen).unwrap_or_else(|| hex::encode(rand::random::<[u8; 16]>()));
        Key { text, is_retry, likeness, retries: Some(self.clone()) }
    }
}

impl Key {
    pub fn succeeded(mut self) {
        self.retries = None;
    }

    pub fn failed(mut self) {
        self.retries.take_if(|_| !self.is_retry);
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        if let Some(retries) = &self.retries {
            let mut unsettled = lock(&retries.0);
            if unsettled.len() == MOST_UNSETTLED {
                unsettled.pop_front();
            }
            unsettled.push_back((self.likeness, std::mem::take(&mut self.text)));
        }
    }
}
