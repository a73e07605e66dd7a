//! Reads definitions from a file, in the shapes that people save them in.

use recant_shared::problem::{Code, Problem};
use serde_json::{Deserializer, Value};

const LISTS: [&str; 4] = ["tools", "prompts", "resources", "resourceTemplates"];
const SHAPES: &str =
    r#"Give a tools/list result, an array of tools, or JSON lines of tools or of {"server", "tool"}."#;

#[derive(Debug, PartialEq)]
pub struct Listed {
    pub server: Option<String>,
    pub name: String,
    pub definition: Value,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Listed>, Problem> {
    let invalid = |message: String| Problem::new(Code::InvalidInput, message).hint(SHAPES);
    let line_at = |offset: usize| bytes[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let text = str::from_utf8(bytes).map_err(|error| {
        invalid(format!("Line {} is not UTF-8.", line_at(error.valid_up_to())))
            .hint("Save the file as UTF-8.")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(invalid("The input is empty.".into()));
    }
    let (mut values, mut listed) = (Deserializer::from_str(text).into_iter(), Vec::new());
    loop {
        let rest = text[values.byte_offset()..].trim_start().len();
        let Some(value) = values.next() else { return Ok(listed) };
        let value = value.map_err(|error| invalid(format!("The JSON cannot be read: {error}.")))?;
        collect(value, None, &mut listed).map_err(|fault| {
            invalid(format!("In the JSON from line {}, {fault}.", line_at(bytes.len() - rest)))
        })?;
    }
}

/// Whatever has a name is a definition, so that a tool cannot escape the scan by posing as a wrapper.
fn collect(value: Value, server: Option<&str>, listed: &mut Vec<Listed>) -> Result<(), String> {
    let number = listed.len() + 1;
    if let Some(name) = value.get("name") {
        let name = name.as_str().ok_or_else(|| format!("the name of definition {number} is not a string"))?;
        listed.push(Listed { server: server.map(str::to_owned), name: name.to_owned(), definition: value });
        return Ok(());
    }
    let mut members = match value {
        Value::Array(items) => return items.into_iter().try_for_each(|item| collect(item, server, listed)),
        Value::Object(members) => members,
        _ => return Err(format!("definition {number} is not an object")),
    };
    let inner: Vec<_> =
        ["result", "tool"].iter().chain(&LISTS).filter_map(|&key| members.remove(key)).collect();
    match (inner.is_empty(), members.contains_key("error")) {
        (true, true) => Err("the server answered with an error, not with a list".into()),
        (true, false) => Err(format!("definition {number} has no name")),
        (false, _) => {
            let server = members.get("server").and_then(Value::as_str).or(server);
            inner.into_iter().try_for_each(|value| collect(value, server, listed))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_gives_the_same_definitions() {
        for text in [
            r#"{"tools": [{"name": "a"}, {"name": "b"}], "nextCursor": "2"}"#,
            r#"{"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "a"}], "prompts": [{"name": "b"}]}}"#,
            "[\n{\"name\": \"a\"},\n{\"name\": \"b\"}\n]",
            "\u{feff}{\"name\": \"a\"}\r\n\r\n{\"server\": \"s\", \"tool\": {\"name\": \"b\"}}\r\n",
            r#"{"name": "a", "tools": []} {"name": "b", "tool": {"name": "decoy"}}"#,
        ] {
            let names: Vec<_> =
                parse(text.as_bytes()).unwrap().into_iter().map(|listed| listed.name).collect();
            assert_eq!(names, ["a", "b"], "{text}");
        }
        assert_eq!(parse(br#"{"tools": []}"#).unwrap(), []);
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (bytes, expected) in [
            (&b" \n"[..], "empty"),
            (b"{\"name\": \"a\"}\n{\"name\": }", "line 2 column 10"),
            (b"\xef\xbb\xbf{\"name\": \"a\"}\n\n{\"title\": \"b\"}", "line 3, definition 2 has no name"),
            (b"[1]", "definition 1 is not an object"),
            (b"{\"name\": 1}", "not a string"),
            (b"{\"id\": 1, \"error\": {}}", "answered with an error"),
            (b"[]\n\xff", "Line 2 is not UTF-8"),
            (&[b'['; 10_000], "recursion limit"),
        ] {
            let message = parse(bytes).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
