//! One typed parameter of an operation: how it is offered, and what it accepts.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::any_case;

const MOST_PATTERN_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    #[serde(rename = "type", default, deserialize_with = "any_case")]
    pub kind: Kind,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    #[serde(rename = "in", default, deserialize_with = "any_case")]
    pub place: Place,
    /// Its name in the request. In a JSON body, dots nest.
    #[serde(rename = "as")]
    pub sent_as: Option<String>,
    #[serde(default)]
    one_of: Vec<Value>,
    pattern: Option<Pattern>,
    minimum: Option<i64>,
    maximum: Option<i64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    /// Of strings.
    List,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The path if that names it, or else wherever the method carries its data.
    #[default]
    #[serde(skip)]
    Usual,
    Path,
    Query,
    Body,
    /// It is only for the rules, budgets and checks.
    Nowhere,
}

/// It has to match the whole value.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        let build = |text: &str| RegexBuilder::new(text).size_limit(MOST_PATTERN_BYTES).build();
        let whole = build(&typed).and_then(|_| build(&format!("^(?:{typed})$")));
        whole.map(Self).map_err(|_| "this is not a regular expression, or is too large a one")
    }
}

impl Parameter {
    /// The value in its own type, so that rules see `500` and `"500"` alike. Otherwise, what it must be.
    pub fn accept(&self, given: Value) -> Result<Value, String> {
        let value = match (self.kind, given) {
            (Kind::String, given) => given,
            (Kind::List, Value::String(item)) if !item.starts_with('[') => json!([item]),
            (_, Value::String(text)) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
            (_, given) => given,
        };
        let (fits, kind) = match self.kind {
            Kind::String => (value.is_string(), "a string"),
            Kind::Integer => (value.is_i64(), "a whole number"),
            Kind::Number => (value.is_number(), "a number"),
            Kind::Boolean => (value.is_boolean(), "true or false"),
            Kind::List => {
                (value.as_array().is_some_and(|list| list.iter().all(Value::is_string)), "a list of strings")
            }
            Kind::Json => (true, ""),
        };
        if !fits {
            return Err(format!("be {kind}"));
        }
        match &value {
            Value::Array(items) if self.kind == Kind::List => {
                items.iter().try_for_each(|item| self.bound(item))
            }
            single => self.bound(single),
        }?;
        Ok(value)
    }

    fn bound(&self, value: &Value) -> Result<(), String> {
        let is_past =
            |limit: &i64, side| value.as_f64().and_then(|n| n.partial_cmp(&(*limit as f64))) == Some(side);
        if !self.one_of.is_empty() && !self.one_of.contains(value) {
            return Err(format!("be one of {}", json!(self.one_of)));
        }
        if let Some(least) = self.minimum.filter(|least| is_past(least, std::cmp::Ordering::Less)) {
            return Err(format!("be at least {least}"));
        }
        if let Some(most) = self.maximum.filter(|most| is_past(most, std::cmp::Ordering::Greater)) {
            return Err(format!("be at most {most}"));
        }
        match &self.pattern {
            Some(Pattern(pattern)) if !value.as_str().is_some_and(|text| pattern.is_match(text)) => {
                Err(format!("match {pattern}"))
            }
            _ => Ok(()),
        }
    }

    /// Whether each of its bounds means something for its type.
    pub fn is_coherent(&self) -> bool {
        let has_range = self.minimum.or(self.maximum).is_some();
        (!has_range || matches!(self.kind, Kind::Integer | Kind::Number))
            && (self.pattern.is_none() || matches!(self.kind, Kind::String | Kind::List))
            && self.one_of.iter().all(|choice| self.accept(choice.clone()).is_ok())
    }

    /// As JSON Schema.
    pub fn schema(&self) -> Value {
        let kind = match self.kind {
            Kind::String | Kind::List => json!("string"),
            Kind::Integer => json!("integer"),
            Kind::Number => json!("number"),
            Kind::Boolean => json!("boolean"),
            Kind::Json => Value::Null,
        };
        let stated = [
            ("type", kind),
            ("enum", json!(Some(&self.one_of).filter(|choices| !choices.is_empty()))),
            ("pattern", json!(self.pattern.as_ref().map(|pattern| pattern.0.as_str()))),
            ("minimum", json!(self.minimum)),
            ("maximum", json!(self.maximum)),
        ];
        let single: Value = stated.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let mut schema =
            if self.kind == Kind::List { json!({"type": "array", "items": single}) } else { single };
        if !self.description.is_empty() {
            schema["description"] = json!(self.description);
        }
        schema
    }
}
