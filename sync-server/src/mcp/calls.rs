//! Calls to tools, and reads of resources and prompts, on their way through the gate.

use std::collections::HashSet;

use recant_shared::gate::ToolCall;
use recant_shared::id::Digest;
use recant_shared::tool::{Fate, Fault, Obstacle, Side};

use super::message::{Failure, INVALID_PARAMS, Rpc, cancellation, folded, member};
use super::open::Slot;
use super::{Governor, Outlet, send};
use crate::tools::json::Json;
use crate::tools::{Answer, Refusal, Request};

const MAX_NAME_BYTES: usize = 256;

pub fn is_call(method: &str) -> bool {
    matches!(method, "tools/call" | "resources/read" | "prompts/get")
}

impl Governor {
    pub(super) async fn call(&self, slot: &Slot<'_>, rpc: &Rpc, out: &Outlet) -> Result<String, Failure> {
        let params =
            rpc.json.get("params").filter(|params| params.members().is_some()).ok_or_else(malformed)?;
        for object in [Some(params), member(params, "arguments")?].into_iter().flatten() {
            reads_one_way(object)?;
        }
        let mut request = match rpc.method.as_str() {
            "tools/call" => self.tool_request(params, out).await?,
            read => self.request(read, false, Some(params)),
        };
        request.is_continuation = self.paused.take(self.actor.org, || self.pause_key(&request, params));
        // The rules and the approver see only the arguments.
        let answers = member(params, "inputResponses")?.and_then(Json::members);
        if !request.is_continuation && answers.is_some_and(|answers| !answers.is_empty()) {
            let text = "Recant knows of no question that these inputResponses answer. Make the call again without them.";
            let refusal = Refusal::new(Obstacle::ServerRequest, text.to_owned());
            return Err(self.tools.refuse(&self.actor, &request, refusal).await.into());
        }
        self.run(slot, rpc, &request, out).await
    }

    async fn tool_request(&self, params: &Json, out: &Outlet) -> Result<Request, Failure> {
        let name = member(params, "name")?.and_then(Json::string);
        let name = name.filter(|name| name.len() <= MAX_NAME_BYTES).ok_or_else(malformed)?;
        let arguments = member(params, "arguments")?;
        let writes = self.writes(&name, params.get("_meta"), out).await?;
        let request = self.request(&name, writes != Ok(false), arguments);
        match writes {
            Ok(_) => Ok(request),
            Err(refusal) => Err(self.tools.refuse(&self.actor, &request, refusal).await.into()),
        }
    }

    /// What is not a tool is known to the rules by its method, and its parameters are its arguments.
    pub(super) fn request(&self, name: &str, writes: bool, arguments: Option<&Json>) -> Request {
        let is_transport =
            |key: &str| name.contains('/') && ["_meta", "requestState", "inputResponses"].contains(&key);
        let members =
            arguments.and_then(Json::members).into_iter().flatten().filter(|(key, _)| !is_transport(key));
        let call = ToolCall {
            server: self.terms.server.clone(),
            name: name.to_owned(),
            writes,
            arguments: members.map(|(key, value)| (key.clone(), value.value())).collect(),
            ..ToolCall::default()
        };
        match arguments {
            Some(exact) if exact.members().is_some_and(|members| members.len() == call.arguments.len()) => {
                Request { call, arguments: exact.text().to_owned(), is_continuation: false }
            }
            _ => call.into(),
        }
    }

    /// Forwards the request if the gate lets it, and gives its reply unless that is withheld.
    pub(super) async fn run(
        &self,
        slot: &Slot<'_>,
        rpc: &Rpc,
        request: &Request,
        out: &Outlet,
    ) -> Result<String, Failure> {
        let exchange = async {
            let reply = match slot.forward(rpc.json.text(), out).await {
                Ok(reply) => reply,
                Err(failure) => {
                    let fate =
                        if matches!(failure, Failure::Unsent(_)) { Fate::Failed } else { Fate::Interrupted };
                    return (Err(failure.clone()), Answer::claimed(fate, failure.text()));
                }
            };
            let vetted = if slot.from == Side::Client { self.vet(request, &reply).await } else { Ok(()) };
            let said = reply.get("error").or(reply.get("result")).map_or("null", Json::text);
            let answer = Answer::claimed(if vetted.is_ok() { fate_of(&reply) } else { Fate::Withheld }, said);
            (vetted.map(|()| reply.text().to_owned()), answer)
        };
        let ran = self.tools.call(&self.actor, request, exchange).await;
        if ran.is_err() && slot.is_unanswered() {
            send(out, Side::other(slot.from), &cancellation(&rpc.id)).await;
        }
        ran?
    }

    /// Whether the agent may be given this reply of the server's.
    pub(super) async fn vet(&self, request: &Request, reply: &Json) -> Result<(), Failure> {
        self.vet_input_requests(reply).await?;
        for said in [reply.get("result"), reply.get("error")] {
            let Some(said) = said else { continue };
            self.tools.screen(&self.actor, &request.call, &said.value(), said.text().len()).await?;
        }
        if let Some(result) = reply.get("result").filter(|_| fate_of(reply) == Fate::Paused) {
            self.paused.note(self.actor.org, self.pause_key(request, result));
        }
        Ok(())
    }

    /// The retry of a paused call has the same arguments, and hands back the state that the server gave.
    fn pause_key(&self, Request { call, arguments, .. }: &Request, holder: &Json) -> Digest {
        let asker = (&self.actor.agent, &self.actor.by, self.actor.pass.as_ref().map(|pass| pass.id));
        let arguments = Json::parse(arguments.as_bytes()).map(|arguments| arguments.canonical());
        let state = holder.get("requestState").map(Json::canonical);
        Digest::of(format!("{:?}", (asker, &call.server, &call.name, arguments, state)).as_bytes())
    }
}

/// The rules would judge `path`, and a lenient server read `Path`.
fn reads_one_way(object: &Json) -> Result<(), Failure> {
    let keys = object.members().ok_or_else(malformed)?.keys();
    match keys.clone().map(|key| folded(key)).collect::<HashSet<_>>().len() == keys.len() {
        true => Ok(()),
        false => Err(Fault::RepeatedKey.into()),
    }
}

fn fate_of(reply: &Json) -> Fate {
    if reply.get("error").is_some() || reply.at(&["result", "isError"]).is_some_and(Json::is_true) {
        Fate::Failed
    } else if reply.at(&["result", "resultType"]).and_then(Json::string).as_deref() == Some("input_required")
    {
        Fate::Paused
    } else {
        Fate::Succeeded
    }
}

fn malformed() -> Failure {
    let message = format!(
        "A call's params are an object, with a name of at most {MAX_NAME_BYTES} bytes and an object of arguments."
    );
    Failure::Broken(INVALID_PARAMS, message)
}
