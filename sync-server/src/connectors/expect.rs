//! Compares an answer with what a definition expects of it.

use recant_shared::text::Shown;
use serde_json::Value;

use super::definition::Expectations;
use super::template::{ANSWER, Known, Template, at, plain};

const QUOTED_COLUMNS: usize = 60;

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Met,
    /// In words, how.
    Differs(String),
    /// In words, why.
    Untold(String),
}

/// Values are compared as text. One that names an argument that was not given is passed over.
pub fn compare(expected: &Expectations, found: &Value, known: Known) -> Finding {
    let mut finding = Finding::Untold("there was nothing to compare".to_owned());
    for (path, choices) in expected {
        let wanted = choices_of(choices).iter().map(|choice| match Template::try_from(plain(choice)) {
            Ok(template) => template.fill(known),
            Err(_) => Ok(plain(choice)),
        });
        let wanted: Vec<String> = match wanted.collect() {
            Ok(wanted) => wanted,
            Err(hole) if hole.starts_with(ANSWER) => return Finding::Untold(format!("there was no {hole}")),
            Err(_omitted) => continue,
        };
        let found: Vec<String> = at(found, path).into_iter().map(plain).collect();
        if !found.iter().any(|value| wanted.contains(value)) {
            return Finding::Differs(format!("{path} is {}, not {}", listed(&found), listed(&wanted)));
        }
        finding = Finding::Met;
    }
    finding
}

pub fn templates(expected: &Expectations) -> Result<Vec<Template>, &'static str> {
    let template = |choice: &Value| match choice {
        Value::Object(_) | Value::Array(_) => Err("a dotted path under `expect` needs quotes: \"a.b\" = 1"),
        _ => Template::try_from(plain(choice)),
    };
    expected.values().flat_map(choices_of).map(template).collect()
}

fn choices_of(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn listed(values: &[String]) -> String {
    if values.is_empty() {
        return "missing".to_owned();
    }
    let joined = values.join("` or `");
    format!(
        "`{}`",
        Shown::line(&joined[..joined.floor_char_boundary(4 * QUOTED_COLUMNS)]).fit(QUOTED_COLUMNS)
    )
}
