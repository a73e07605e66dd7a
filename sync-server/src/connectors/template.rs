//! Text with `{holes}`, which arguments fill, and after a call `{answer.some.path}` too.

use recant_shared::text::percent_encoded;
use serde::Deserialize;
use serde_json::{Map, Value};

pub const ANSWER: &str = "answer.";

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub arguments: &'a Map<String, Value>,
    pub answer: &'a Value,
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let braces: String = text.matches(['{', '}']).collect();
        if braces.replace("{}", "").is_empty() { Ok(Self { text }) } else { Err("its braces do not pair up") }
    }
}

impl Template {
    pub fn holes(&self) -> impl Iterator<Item = &str> {
        self.text.split(['{', '}']).skip(1).step_by(2)
    }

    /// Fails with the name of a hole that has no value.
    pub fn fill(&self, known: Known) -> Result<String, String> {
        self.fill_with(|hole| known.text(hole))
    }

    /// Fails with the name of a hole whose value would leave its segment. A slash is refused rather
    /// than escaped, since some servers decode it before they route.
    pub fn fill_path(&self, known: Known) -> Result<String, String> {
        self.fill_with(|hole| {
            let is_contained = |text: &String| {
                !text.trim_matches('.').is_empty()
                    && !text.contains(|c: char| c.is_control() || "/\\".contains(c))
            };
            known.text(hole).filter(is_contained).map(|text| percent_encoded(&text))
        })
    }

    fn fill_with(&self, value: impl Fn(&str) -> Option<String>) -> Result<String, String> {
        let pieces = self.text.split(['{', '}']).enumerate();
        let filled = pieces.map(|(place, piece)| match place % 2 {
            0 => Ok(piece.to_owned()),
            _ => value(piece).ok_or_else(|| piece.to_owned()),
        });
        filled.collect()
    }
}

impl Known<'_> {
    fn text(self, hole: &str) -> Option<String> {
        let value = match hole.strip_prefix(ANSWER) {
            Some(path) => at(self.answer, path).into_iter().next(),
            None => self.arguments.get(hole),
        };
        value.filter(|value| !value.is_null()).map(plain)
    }
}

/// The values at a dotted path, in which a number picks an item of a list, and `*` all of them.
pub fn at<'a>(json: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![json], |values, step| {
        let children = values.into_iter().flat_map(|value| match value {
            Value::Array(items) if step == "*" => items.iter().collect(),
            Value::Array(items) => {
                Vec::from_iter(step.parse().ok().and_then(|place: usize| items.get(place)))
            }
            _ => Vec::from_iter(value.get(step)),
        });
        children.collect()
    })
}

/// A string without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
