//! From 2026-07-28 on, a request repeats parts of its body in headers. Recant writes those from the
//! body that it judged and passes on none of the client's, so that nothing is routed by other words.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::mcp::calls::is_call;
use crate::mcp::message::REVISION_KEY;
use crate::tools::json::Json;

pub const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// `tool` is the definition of the tool that it calls.
pub fn headers(message: &Json, tool: Option<&Json>) -> HeaderMap {
    let mut mirrored = standard(message);
    if !mirrored.is_empty()
        && let Some((schema, arguments)) =
            tool.and_then(|tool| tool.get("inputSchema")).zip(message.at(&["params", "arguments"]))
    {
        parameters(schema, arguments, &mut mirrored);
    }
    mirrored.into_iter().filter_map(|(name, text)| Some((name, encode(&text).parse().ok()?))).collect()
}

/// The first header that does not say what the body does.
pub fn mismatch(message: &Json, given: &HeaderMap) -> Option<HeaderName> {
    let differs =
        |(name, text): &(HeaderName, String)| given.get(name).and_then(decode).as_ref() != Some(text);
    standard(message).into_iter().find(differs).filter(|_| message.get("id").is_some()).map(|(name, _)| name)
}

fn standard(message: &Json) -> Vec<(HeaderName, String)> {
    let text = |path: &[&str]| message.at(path).and_then(Json::string);
    let Some((revision, method)) = text(&["params", "_meta", REVISION_KEY]).zip(text(&["method"])) else {
        return vec![];
    };
    let name = match method.as_str() {
        "resources/read" => text(&["params", "uri"]),
        method if is_call(method) => text(&["params", "name"]),
        method if method.starts_with("tasks/") => text(&["params", "taskId"]),
        _ => None,
    };
    [(REVISION, revision), (METHOD, method)].into_iter().chain(name.map(|name| (NAME, name))).collect()
}

fn parameters(schema: &Json, arguments: &Json, mirrored: &mut Vec<(HeaderName, String)>) {
    for (key, property) in schema.get("properties").and_then(Json::members).into_iter().flatten() {
        let Some(argument) = arguments.get(key) else { continue };
        if argument.members().is_some() {
            parameters(property, argument, mirrored);
        } else if let Some(name) = property.get("x-mcp-header").and_then(Json::string)
            && let Ok(name) = format!("mcp-param-{name}").parse()
        {
            mirrored.push((name, argument.string().unwrap_or_else(|| argument.text().to_owned())));
        }
    }
}

fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    match is_plain && encoded_part(text).is_none() {
        true => text.to_owned(),
        false => [ENCODED.0, &BASE64_STANDARD.encode(text), ENCODED.1].concat(),
    }
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match encoded_part(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn encoded_part(text: &str) -> Option<&str> {
    text.strip_prefix(ENCODED.0)?.strip_suffix(ENCODED.1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(value: serde_json::Value) -> Json {
        Json::parse(value.to_string().as_bytes()).unwrap()
    }

    fn call(name: &str, arguments: serde_json::Value) -> Json {
        let params = json!({"name": name, "arguments": arguments, "_meta": {REVISION_KEY: "2026-07-28"}});
        parsed(json!({"id": 1, "method": "tools/call", "params": params}))
    }

    #[test]
    fn arguments_stay_text_in_their_headers() {
        let marked = |name: &str| json!({"x-mcp-header": name});
        let properties = json!({
            "a": marked("A"), "b": {"properties": {"c": marked("C")}}, "d": marked("D"), "e": marked("E\r\nHost"), "f": {},
        });
        let tool = parsed(json!({"inputSchema": {"properties": properties}}));
        let call = call("go", json!({"a": "x\r\nHost: y", "b": {"c": 7}, "d": null, "e": "e", "f": "f"}));
        let headers = headers(&call, Some(&tool));
        let lines = headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap()));
        let expected = [
            "mcp-protocol-version: 2026-07-28",
            "mcp-method: tools/call",
            "mcp-name: go",
            "mcp-param-a: =?base64?eA0KSG9zdDogeQ==?=",
            "mcp-param-c: 7",
        ];
        assert_eq!(Vec::from_iter(lines), expected);
    }

    #[test]
    fn a_header_that_names_another_tool_is_a_mismatch() {
        for name in ["go", " gö ", "=?base64?Z28=?="] {
            let (own, other) = (call(name, json!({})), call("stop", json!({})));
            assert_eq!(mismatch(&own, &headers(&own, None)), None);
            assert_eq!(mismatch(&other, &headers(&own, None)), Some(NAME));
        }
    }
}
