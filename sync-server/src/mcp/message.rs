//! JSON-RPC, read so that no peer can take a message for another than the one that was judged.

use recant_shared::tool::{Fault, INTERNAL_ERROR, rpc_error};

use crate::error::Error;
use crate::tools::Refusal;
use crate::tools::json::{Json, quoted};

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INVALID_PARAMS: i32 = -32602;
/// MCP's code for a request that the user turned down. It is outside the range that JSON-RPC reserves.
const REJECTED: i32 = -1;
const MAX_ID_BYTES: usize = 1024;
pub const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub enum Message {
    Request(Rpc),
    Notification(String),
    /// With the key of the request that it answers.
    Response(String),
    /// An error that answers no request in particular.
    Complaint,
}

pub struct Rpc {
    /// As it was written.
    pub id: String,
    /// The id, however it is written.
    pub key: String,
    pub method: String,
    pub json: Json,
}

/// Why a request gets another answer than its peer's.
#[derive(Clone, Debug)]
pub enum Failure {
    Refused(Refusal),
    Broken(i32, String),
    /// It is known not to have been acted on.
    Unsent(String),
}

impl Message {
    pub fn of(json: &Json) -> Result<Self, Fault> {
        let (id, method) = (member(json, "id")?, member(json, "method")?);
        let has =
            |key| member(json, key).map(|_| json.members().is_some_and(|members| members.contains_key(key)));
        let (has_result, has_error) = (has("result")?, member(json, "error")?.is_some());
        member(json, "params")?;
        let method = method.map(|method| method.string().filter(|method| !method.contains('\0')));
        match (method, id) {
            (_, Some(id)) if !is_id(id) => Err(Fault::NotJsonRpc),
            (Some(_), _) if has_result || has_error => Err(Fault::NotJsonRpc),
            (Some(Some(method)), Some(id)) => Ok(Self::Request(Rpc {
                id: id.text().to_owned(),
                key: id.canonical(),
                method,
                json: json.clone(),
            })),
            (Some(Some(method)), None) => Ok(Self::Notification(method)),
            (None, Some(id)) if has_result || has_error => Ok(Self::Response(id.canonical())),
            (None, None) if has_error && !has_result => Ok(Self::Complaint),
            _ => Err(Fault::NotJsonRpc),
        }
    }
}

impl Rpc {
    /// A model sees a tool's error, and may not see the protocol's. A task has no place for one.
    pub fn failed(&self, failure: &Failure) -> String {
        let is_plain_call = self.method == "tools/call" && self.json.at(&["params", "task"]).is_none();
        match failure {
            Failure::Refused(refusal) if is_plain_call => {
                let kind = if is_stateless(&self.json) { r#""resultType":"complete","# } else { "" };
                let content = format!(r#"[{{"type":"text","text":{}}}]"#, quoted(&refusal.text));
                format!(
                    r#"{{"jsonrpc":"2.0","id":{},"result":{{{kind}"content":{content},"isError":true}}}}"#,
                    self.id
                )
            }
            Failure::Refused(refusal) => rpc_error(&self.id, REJECTED, &refusal.text),
            Failure::Broken(code, message) => rpc_error(&self.id, *code, message),
            Failure::Unsent(message) => rpc_error(&self.id, INTERNAL_ERROR, message),
        }
    }
}

impl Failure {
    pub fn text(&self) -> &str {
        match self {
            Self::Refused(Refusal { text, .. }) | Self::Broken(_, text) | Self::Unsent(text) => text,
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Broken(INTERNAL_ERROR, Refusal::from(error).text)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Broken(code_of(fault), format!("Recant refused a message, as it {fault}."))
    }
}

/// A member that decides what is governed. Go's parser would also take `Name`, and C's `name\0`.
pub fn member<'a>(json: &'a Json, key: &str) -> Result<Option<&'a Json>, Fault> {
    let wanted = folded(key);
    match json.members().into_iter().flatten().any(|(other, _)| other != key && folded(other) == wanted) {
        true => Err(Fault::RepeatedKey),
        false => Ok(json.get(key)),
    }
}

pub fn folded(key: &str) -> String {
    key.split('\0').next().unwrap_or_default().to_uppercase().to_lowercase()
}

pub fn cancellation(id: &str) -> String {
    let params = format!(r#"{{"requestId":{id},"reason":"Stopped by Recant"}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#)
}

pub fn is_id(id: &Json) -> bool {
    id.text().len() <= MAX_ID_BYTES
        && id.text().starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'))
}

/// From 2026-07-28 on, each request says which revision it speaks.
pub fn is_stateless(request: &Json) -> bool {
    request.at(&["params", "_meta", REVISION_KEY]).is_some()
}

pub fn code_of(fault: Fault) -> i32 {
    match fault {
        Fault::NotJson => PARSE_ERROR,
        Fault::Unchecked => INTERNAL_ERROR,
        _ => INVALID_REQUEST,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_could_be_two_things_is_neither() {
        let fault = |text: &str| Message::of(&Json::parse(text.as_bytes()).unwrap()).err();
        for (text, expected) in [
            (r#"{"id":1,"method":"ping","Method":"tools/call"}"#, Some(Fault::RepeatedKey)),
            (r#"{"id":1,"method":"ping","paramſ":{}}"#, Some(Fault::RepeatedKey)),
            (r#"{"id":1,"result":{},"result\u0000":{}}"#, Some(Fault::RepeatedKey)),
            (r#"{"id":1,"method":"ping","result":null}"#, Some(Fault::NotJsonRpc)),
            (r#"{"id":1,"method":["tools/call"]}"#, Some(Fault::NotJsonRpc)),
            (r#"{"id":1,"method":"tools/call\u0000"}"#, Some(Fault::NotJsonRpc)),
            (r#"{"id":[1],"result":{}}"#, Some(Fault::NotJsonRpc)),
            (r#"{"id":null,"result":{}}"#, Some(Fault::NotJsonRpc)),
            (r#"{"id":1,"result":null,"x-Extra":1}"#, None),
        ] {
            assert_eq!(fault(text), expected, "{text}");
        }
    }
}
