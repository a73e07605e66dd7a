//! Makes unsound requests from a sound one, by changing one thing in each.

use serde_json::{Value, json};

/// The value itself and all within it, each by its JSON pointer.
fn parts<'a>(value: &'a Value, at: &str) -> Vec<(String, &'a Value)> {
    let within: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => vec![],
    };
    let within = within.into_iter().flat_map(|(name, part)| parts(part, &format!("{at}/{name}")));
    [(at.to_owned(), value)].into_iter().chain(within).collect()
}

fn each_replaced(body: &str, replacements: impl Fn(&Value) -> Vec<Value>) -> Vec<String> {
    let sound: Value = serde_json::from_str(body).unwrap_or_default();
    let mut bodies = Vec::new();
    for (pointer, part) in parts(&sound, "") {
        for replacement in replacements(part) {
            let mut spoilt = sound.clone();
            *spoilt.pointer_mut(&pointer).unwrap() = replacement;
            bodies.push(spoilt.to_string());
        }
    }
    bodies
}

/// Bodies that no route may take. `secret` goes where it would be quoted back.
pub fn malformed(body: &str, secret: &str) -> Vec<String> {
    let mistyped = each_replaced(body, |part| match part {
        Value::Object(fields) => {
            let with = |name: &str| fields.clone().into_iter().chain([(name.to_owned(), json!(1))]).collect();
            vec![with("verified_at"), with("state"), with(secret), json!(7)]
        }
        Value::String(_) => vec![json!(7), json!("a\0b")],
        Value::Number(_) => vec![json!(-1), json!(0.5), json!(1e30), json!(secret)],
        Value::Bool(_) | Value::Array(_) => vec![json!(secret)],
        Value::Null => vec![],
    });
    let broken = ["{", "[]", "null", r#"{"state": "sealed"}"#, r#"{"a": "\ud800"}"#].map(str::to_owned);
    mistyped.into_iter().chain(broken).chain([format!(r#"{{"a": {}"#, "[".repeat(60_000))]).collect()
}

/// Bodies of the right form, with values at the edges. None of the texts is an address.
pub fn extreme(body: &str) -> Vec<String> {
    each_replaced(body, |part| match part {
        Value::String(_) => ["", &"雪".repeat(30_000), "\u{202e}\u{1b}[2J\r\n", "'); DROP TABLE org; --"]
            .map(|text| json!(text))
            .into(),
        Value::Number(_) => {
            [0, u32::MAX.into(), i64::MAX.cast_unsigned(), u64::MAX].map(|number| json!(number)).into()
        }
        _ => vec![],
    })
}
