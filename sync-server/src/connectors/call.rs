//! Takes a call to a connector along the path of every tool call.

use recant_shared::api::{CallOutcome, Called};
use recant_shared::problem::Code;
use recant_shared::tool::Fate;
use serde_json::{Map, Value};
use tokio::task::block_in_place;

use super::exchange::Exchange;
use super::request::header_name;
use super::{Connectors, IDEMPOTENCY_KEY, valid};
use crate::error::{Error, Result};
use crate::tools::{Actor, Answer, Refusal, Request};

impl Connectors {
    /// An error means that the call is wrong and was not attempted. Its words are fit for an agent.
    /// Drop this when the caller goes away.
    pub async fn call(
        &self,
        actor: &Actor,
        connector: &str,
        operation: &str,
        arguments: Map<String, Value>,
    ) -> Result<Called> {
        let (text, name) = (self.text(actor.org, connector).await?, operation.to_ascii_lowercase());
        let definition = block_in_place(|| valid(&text))?;
        let operation = definition.operations.get(name.as_str()).ok_or_else(|| {
            let names: Vec<_> = definition.operations.keys().map(|name| name.get_ref().as_str()).collect();
            Error::new(Code::NotFound, "The connector has no operation of that name.")
                .hint(format!("It has: {}", names.join(", ")))
        })?;
        let vault = self.vault.open(actor.org).await?;
        if vault.scrubber.find(&serde_json::to_string(&arguments)?).is_some() {
            return Err(Error::new(
                Code::InvalidInput,
                "An argument holds a secret that Recant keeps. Nothing was sent.",
            ));
        }
        let request = Request::from(definition.admit(&name, operation, arguments)?);
        let call = &request.call;
        let mut sent = definition.request(operation, &call.arguments)?;
        definition.secret(&vault)?;

        let run = async {
            // A wait for approval may have outlasted the definition or the secret.
            if self.text(actor.org, connector).await? != text {
                return Err(Error::new(
                    Code::Conflict,
                    "The connector was changed meanwhile. Nothing was sent.",
                ));
            }
            let vault = self.vault.open(actor.org).await?;
            let headers = definition.headers(definition.secret(&vault)?)?;
            let header = definition.idempotency_header.as_ref().filter(|_| operation.writes);
            let key = header.map(|_| self.retries.key(actor, call));
            if let Some((header, key)) = header.zip(key.as_ref()) {
                sent.headers_mut()
                    .insert(header_name(&header.0)?, key.text.parse().map_err(Error::internal)?);
            }
            let span = self.spans.begin(actor, call).await;
            let (egress, scrubber, arguments) = (&self.egress, &*vault.scrubber, &call.arguments);
            let exchange =
                Exchange { egress, scrubber, headers, definition: &definition, operation, arguments };
            let mut called = exchange.make(sent).await;
            span.end().await;
            match (key, called.outcome) {
                (Some(key), CallOutcome::Unknown) => {
                    called.message +=
                        &format!(" To retry safely, add the argument {IDEMPOTENCY_KEY}={}", key.text);
                }
                (None, CallOutcome::Unknown) => called.message += " Look before you make the call again.",
                (Some(key), CallOutcome::Done | CallOutcome::Mismatch) => key.succeeded(),
                (Some(key), _) => key.failed(),
                (None, _) => {}
            }
            Ok(called)
        };
        let screened = async {
            let called = run.await.unwrap_or_else(|error: Error| {
                Called::without_answer(CallOutcome::Failed, error.problem.message)
            });
            self.screened(actor, &request, called).await
        };
        Ok(self
            .tools
            .call(actor, &request, screened)
            .await
            .unwrap_or_else(|refusal| refused(refusal, call.writes)))
    }

    /// What the agent gets, and what the log does. The message may quote what was read back.
    async fn screened(&self, actor: &Actor, request: &Request, called: Called) -> (Called, Answer) {
        let text = called.text();
        let mut fate = match called.outcome {
            CallOutcome::Done => Fate::Succeeded,
            CallOutcome::Mismatch => Fate::Contradicted,
            CallOutcome::Unknown => Fate::Interrupted,
            CallOutcome::Failed | CallOutcome::Refused => Fate::Failed,
        };
        let Called { outcome, evidence, status, .. } = called;
        let whole = serde_json::json!({"message": called.message, "answer": called.answer});
        let called = match self.tools.screen(actor, &request.call, &whole, text.len()).await {
            Ok(()) => called,
            Err(withheld) => {
                if fate == Fate::Succeeded {
                    fate = Fate::Withheld;
                }
                let outcome = if request.call.writes { outcome } else { CallOutcome::Refused };
                Called { evidence, status, ..Called::without_answer(outcome, withheld.text) }
            }
        };
        (called, Answer { evidence, ..Answer::claimed(fate, &text) })
    }
}

fn refused(refusal: Refusal, writes: bool) -> Called {
    let outcome = if writes && refusal.was_running { CallOutcome::Unknown } else { CallOutcome::Refused };
    Called::without_answer(outcome, refusal.text)
}
