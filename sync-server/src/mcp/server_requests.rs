//! Sampling and elicitation, by which a server reaches the agent's model or its person.

use recant_shared::tool::{Fate, Obstacle};

use super::message::{Failure, Rpc, member};
use super::open::Slot;
use super::{Governor, Outlet};
use crate::tools::json::Json;
use crate::tools::{Answer, Refusal, Request};

const ELICITATION: &str = "elicitation/create";
/// An error whose data asks the client to open a URL.
const URL_ELICITATION_REQUIRED: &str = "-32042";

pub fn is_governed(method: &str) -> bool {
    matches!(method, "sampling/createMessage" | ELICITATION)
}

impl Governor {
    /// Until 2025-11-25 they are requests of the server's own.
    pub(super) async fn ask_client(
        &self,
        slot: &Slot<'_>,
        rpc: &Rpc,
        out: &Outlet,
    ) -> Result<String, Failure> {
        let request = self.admit(&rpc.method, rpc.json.get("params")).await?;
        self.run(slot, rpc, &request, out).await
    }

    /// From 2026-07-28 on they come inside a result, and the client answers by calling again.
    pub(super) async fn vet_input_requests(&self, reply: &Json) -> Result<(), Failure> {
        let mut asked = Vec::new();
        if let Some(requests) =
            reply.get("result").map(|result| member(result, "inputRequests")).transpose()?
        {
            for request in requests.and_then(Json::members).into_iter().flat_map(|members| members.values()) {
                let method = member(request, "method")?.and_then(Json::string).unwrap_or_default();
                asked.extend(is_governed(&method).then_some((method, member(request, "params")?)));
            }
        }
        if reply.at(&["error", "code"]).is_some_and(|code| code.text() == URL_ELICITATION_REQUIRED) {
            asked.push((ELICITATION.to_owned(), reply.at(&["error", "data"])));
        }
        for (method, params) in asked {
            let passed_on = async { ((), Answer::claimed(Fate::Succeeded, "It was passed to the client.")) };
            self.tools.call(&self.actor, &self.admit(&method, params).await?, passed_on).await?;
        }
        Ok(())
    }

    /// Nobody has said that it only reads, so it counts as a write.
    async fn admit(&self, method: &str, params: Option<&Json>) -> Result<Request, Refusal> {
        let request = self.request(method, true, params);
        let why = if !self.terms.allow_server_requests {
            "A person can let this server ask with --allow-server-requests."
        } else if let Some(finding) =
            params.and_then(|params| recant_scan::scan_result(&params.value()).pop())
        {
            finding.reason.sentence()
        } else {
            return Ok(request);
        };
        let refusal =
            Refusal::new(Obstacle::ServerRequest, format!("Recant refused the server's {method}. {why}"));
        Err(self.tools.refuse(&self.actor, &request, refusal).await)
    }
}
