//! As much of MCP as a server of tools needs, in every revision. It does no I/O.

use recant_shared::problem::Problem;
use recant_shared::tool::{Fault, Heard, INTERNAL_ERROR};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::words;

/// Those that begin with `initialize`, newest first. 2025-03-26 is left out, as it requires batches.
const GREETED: [&str; 3] = ["2025-11-25", "2025-06-18", "2024-11-05"];
const STATELESS: &str = "2026-07-28";
const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub enum Incoming {
    Request(Box<Request>),
    /// With the request's key.
    Cancelled(String),
    /// With the error that it is answered by.
    Unreadable(Value),
    Other,
}

pub struct Request {
    id: Value,
    pub method: String,
    pub params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params {
    pub name: String,
    pub arguments: Option<Map<String, Value>>,
    protocol_version: String,
    request_id: Value,
    #[serde(rename = "_meta")]
    meta: Option<Map<String, Value>>,
}

#[derive(Serialize)]
pub struct Failure {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

impl Incoming {
    pub fn of(frame: Heard) -> Self {
        #[derive(Deserialize)]
        struct Envelope {
            id: Option<Value>,
            method: Option<String>,
            params: Option<Value>,
        }
        let refuse = |id: Option<Value>, code, why: &dyn std::fmt::Display| {
            let error = Failure::new(code, format!("Recant refused a message, as it {why}."));
            Self::Unreadable(json!({"jsonrpc": "2.0", "id": id, "error": error}))
        };
        let text = match frame {
            Heard::Message(_, text) => text,
            Heard::Unreadable(_, fault, heading) => {
                let id = heading.and_then(|heading| serde_json::from_str(&heading.id?).ok());
                return refuse(id, -32600, &fault);
            }
            _ => return Self::Other,
        };
        let Envelope { id, method, params } = match serde_json::from_str(&text) {
            _ if text.starts_with('[') => return refuse(None, -32600, &Fault::Batch),
            Ok(envelope) => envelope,
            Err(error) if error.is_data() => return refuse(None, -32600, &Fault::NotJsonRpc),
            Err(_) => return refuse(None, -32700, &Fault::NotJson),
        };
        match (id, method, params.map_or_else(|| Ok(Params::default()), serde_json::from_value)) {
            (Some(id), Some(method), Ok(params)) => Self::Request(Request { id, method, params }.into()),
            (id @ Some(_), Some(_), Err(_)) => refuse(id, -32602, &"has parameters of the wrong types"),
            (None, Some(method), Ok(params)) if method == "notifications/cancelled" => {
                Self::Cancelled(params.request_id.to_string())
            }
            _ => Self::Other,
        }
    }
}

impl Request {
    pub fn key(&self) -> String {
        self.id.to_string()
    }

    /// From 2026-07-28 on, each request names it.
    fn revision(&self) -> Option<&Value> {
        self.params.meta.as_ref()?.get(REVISION_KEY)
    }

    pub fn unsupported_revision(&self) -> Option<Failure> {
        let data = json!({"supported": [STATELESS], "requested": self.revision().filter(|named| *named != STATELESS)?});
        Some(Failure { data: Some(data), ..Failure::new(-32022, "Unsupported protocol version") })
    }

    pub fn greeting(&self, instructions: &str) -> Value {
        let server = json!({"name": "recant", "version": env!("CARGO_PKG_VERSION")});
        let mut greeting = json!({"capabilities": {"tools": {}}, "instructions": instructions});
        if self.method == "initialize" {
            let asked = GREETED.into_iter().find(|known| *known <= self.params.protocol_version.as_str());
            (greeting["protocolVersion"], greeting["serverInfo"]) =
                (asked.unwrap_or(GREETED[0]).into(), server);
        } else {
            greeting["supportedVersions"] = json!([STATELESS]);
            greeting["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server});
        }
        self.uncached(greeting)
    }

    pub fn listing(&self, tools: Vec<Value>) -> Value {
        self.uncached(json!({"tools": tools}))
    }

    fn uncached(&self, mut result: Value) -> Value {
        if self.revision().is_some() {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
        result
    }

    pub fn reply(&self, answer: Result<Value, Failure>) -> Value {
        match answer {
            Ok(mut result) => {
                if self.revision().is_some() {
                    result["resultType"] = "complete".into();
                }
                json!({"jsonrpc": "2.0", "id": self.id, "result": result})
            }
            Err(failure) => json!({"jsonrpc": "2.0", "id": self.id, "error": failure}),
        }
    }
}

pub fn tool_result(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

impl Failure {
    fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn no_such_method() -> Self {
        Self::new(-32601, "Method not found")
    }

    pub fn no_such_tool() -> Self {
        Self::new(-32602, "There is no tool of that name.")
    }

    pub fn too_many(limit: usize) -> Self {
        Self::new(-32600, format!("A request with this id is still open, or {limit} others are."))
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::new(INTERNAL_ERROR, words::problem(&problem))
    }
}
