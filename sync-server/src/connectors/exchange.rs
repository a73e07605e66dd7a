//! One call on the wire: the check before it, the request, and the read-back.

use std::time::Duration;

use recant_shared::api::{CallOutcome, Called};
use recant_shared::session::Evidence;
use recant_shared::tool::Outline;
use reqwest::header::HeaderMap;
use reqwest::{Request, StatusCode};
use serde_json::{Map, Value};
use tokio::task::block_in_place;

use super::definition::{Definition, Operation, Probe};
use super::expect::{Finding, compare};
use super::template::Known;
use crate::egress::{Egress, Failure, Terms};
use crate::error::Result;
use crate::vault::{Contents, Scrubber};

const USUAL_TIMEOUT_SECONDS: u64 = 20;
const MOST_ANSWER_BYTES: usize = 4 << 20;
/// An API may serve reads from a copy that is a little behind.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(1);

pub struct Exchange<'a> {
    pub egress: &'a Egress,
    pub scrubber: &'a Scrubber,
    pub headers: HeaderMap,
    pub definition: &'a Definition,
    pub operation: &'a Operation,
    pub arguments: &'a Map<String, Value>,
}

struct Heard {
    status: StatusCode,
    /// With no secret in it. What is not JSON is a string.
    answer: Value,
}

impl Definition {
    pub fn terms(&self) -> Terms {
        let seconds =
            self.timeout_seconds.as_ref().map_or(USUAL_TIMEOUT_SECONDS, |seconds| *seconds.get_ref());
        Terms {
            private: self.private,
            follows_redirects: true,
            most_bytes: MOST_ANSWER_BYTES,
            patience: Duration::from_secs(seconds),
        }
    }

    pub fn secret<'a>(&self, vault: &'a Contents) -> Result<Option<&'a str>> {
        let name = self.credential.as_ref().map(|credential| &credential.get_ref().secret);
        name.map(|name| vault.value_for(name, &self.base_url)).transpose()
    }

    pub fn hint(&self, failure: &Failure) -> String {
        match failure {
            Failure::NotAllowed(_) if !self.private => {
                "If that is meant, put `private = true` in the file.".to_owned()
            }
            _ => failure.hint(),
        }
    }
}

impl Exchange<'_> {
    pub async fn make(&self, request: Request) -> Called {
        let mut called = self.attempt(request).await;
        called.message = self.scrubber.scrub(&called.message).into_owned();
        called
    }

    async fn attempt(&self, request: Request) -> Called {
        let Operation { writes, check_first, read_back, .. } = self.operation;
        let name = self.definition.name.get_ref();
        if let Some(probe) = check_first
            && let Finding::Differs(why) | Finding::Untold(why) =
                self.probe(probe.get_ref(), &Value::Null).await
        {
            let message = format!("Nothing was sent, since the check before the call failed: {why}.");
            return Called::without_answer(CallOutcome::Failed, message);
        }
        let unknown =
            |why: String| (CallOutcome::Unknown, format!("It is not known whether {name} did it: {why}."));
        let heard = match self.send(request).await {
            Ok(heard) => heard,
            Err(failure) => {
                let (outcome, message) = if *writes && failure.may_have_arrived() {
                    unknown(failure.to_string())
                } else {
                    (CallOutcome::Failed, format!("The call to {name} failed: {failure}."))
                };
                return Called::without_answer(outcome, message);
            }
        };
        let mut evidence = Evidence::Claimed;
        let answered = format!("{name} answered {}", heard.status);
        let (outcome, message) = match (self.fault(&heard), read_back) {
            (Some(why), _) if *writes && self.is_inconclusive(&heard) => unknown(why),
            (Some(why), _) => (CallOutcome::Failed, format!("The call to {name} failed: {why}.")),
            (None, None) => (CallOutcome::Done, format!("{answered}.")),
            (None, Some(probe)) => match self.read_back(probe.get_ref(), &heard.answer).await {
                Finding::Untold(why) => {
                    (CallOutcome::Done, format!("{answered}, but it could not be read back: {why}."))
                }
                Finding::Met => {
                    evidence = Evidence::ReadBack;
                    (CallOutcome::Done, format!("{answered}, and reading back confirmed it."))
                }
                Finding::Differs(how) => {
                    (CallOutcome::Mismatch, format!("{answered}, but reading back shows otherwise: {how}."))
                }
            },
        };
        Called { outcome, evidence, message, status: Some(heard.status.as_u16()), answer: heard.answer }
    }

    async fn read_back(&self, probe: &Probe, answer: &Value) -> Finding {
        let first = self.probe(probe, answer).await;
        if !matches!(first, Finding::Differs(_)) {
            return first;
        }
        tokio::time::sleep(SECOND_LOOK_AFTER).await;
        match self.probe(probe, answer).await {
            Finding::Untold(_) => first,
            second => second,
        }
    }

    async fn probe(&self, probe: &Probe, answer: &Value) -> Finding {
        let known = Known { arguments: self.arguments, answer };
        let heard = match self.definition.probe(probe, known) {
            Ok(request) => self.send(request).await.map_err(|failure| failure.to_string()),
            Err(hole) => Err(format!("there was no usable {hole}")),
        };
        let heard = match heard {
            Ok(heard) => heard,
            Err(why) => return Finding::Untold(why),
        };
        let is_gone = matches!(heard.status, StatusCode::NOT_FOUND | StatusCode::GONE);
        match (probe.gone, is_gone, self.fault(&heard)) {
            (true, true, _) => Finding::Met,
            (false, true, _) => Finding::Differs("it is not there".to_owned()),
            (_, false, Some(why)) => Finding::Untold(why),
            (true, false, None) => Finding::Differs("it is still there".to_owned()),
            (false, false, None) => compare(&probe.expect, &heard.answer, known),
        }
    }

    async fn send(&self, mut request: Request) -> Result<Heard, Failure> {
        request.headers_mut().extend(self.headers.clone());
        let reply = self.egress.send(request, self.definition.terms()).await?;
        block_in_place(|| {
            let text = String::from_utf8_lossy(&reply.body);
            let text = self.scrubber.scrub(text.trim_start_matches('\u{feff}'));
            if text.trim_start().starts_with(['{', '[']) {
                let outline = Outline::of(text.as_bytes());
                outline.check().map_err(|fault| Failure::Broken(format!("the answer {fault}")))?;
            }
            let unparsed = |_| if text.is_empty() { Value::Null } else { Value::from(&*text) };
            Ok(Heard { status: reply.status, answer: serde_json::from_str(&text).unwrap_or_else(unparsed) })
        })
    }

    /// Why this is no success.
    fn fault(&self, heard: &Heard) -> Option<String> {
        if !heard.status.is_success() {
            return Some(format!("it answered {}", heard.status));
        }
        match compare(&self.definition.success, &heard.answer, self.known(heard)) {
            Finding::Differs(how) => Some(format!("in its answer, {how}")),
            Finding::Met | Finding::Untold(_) => None,
        }
    }

    /// A proxy's 504, or a redirect to a result, does not say that nothing was done. Nor does a 200
    /// that is not the API's own.
    fn is_inconclusive(&self, heard: &Heard) -> bool {
        let says_so =
            compare(&self.definition.outcome_unknown, &heard.answer, self.known(heard)) == Finding::Met;
        let is_foreign = heard.status.is_success() && !heard.answer.is_object();
        heard.status.is_server_error() || heard.status.is_redirection() || says_so || is_foreign
    }

    fn known<'a>(&'a self, heard: &'a Heard) -> Known<'a> {
        Known { arguments: self.arguments, answer: &heard.answer }
    }
}
