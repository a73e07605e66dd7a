//! JSON that remembers its own text, so that one part can be read or replaced and the rest relayed as it came.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use recant_shared::tool::{Fault, Outline};
use serde::Deserializer;
use serde::de::{self, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Clone, Debug)]
pub struct Json {
    source: Arc<str>,
    span: Range<usize>,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Object(BTreeMap<String, Json>),
    Array(Vec<Json>),
    Scalar,
}

impl Json {
    /// Refuses what is past the limits, and what two parsers could read differently.
    pub fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        Outline::of(bytes).check()?;
        let source: Arc<str> = str::from_utf8(bytes).map_err(|_| Fault::NotJson)?.into();
        Self::of(&source, serde_json::from_str(&source).map_err(|_| Fault::NotJson)?)
    }

    fn of(source: &Arc<str>, raw: &RawValue) -> Result<Self, Fault> {
        let text = raw.get();
        let shape = match text.as_bytes().first() {
            Some(b'{') => {
                let mut members = BTreeMap::new();
                let listed = serde_json::Deserializer::from_str(text).deserialize_map(Members);
                for (key, value) in listed.map_err(|_| Fault::NotJson)? {
                    let Entry::Vacant(member) = members.entry(key) else { return Err(Fault::RepeatedKey) };
                    member.insert(Self::of(source, value)?);
                }
                Shape::Object(members)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|_| Fault::NotJson)?;
                Shape::Array(items.into_iter().map(|item| Self::of(source, item)).collect::<Result<_, _>>()?)
            }
            _ => Shape::Scalar,
        };
        let start = text.as_ptr().addr() - source.as_ptr().addr();
        Ok(Self { source: source.clone(), span: start..start + text.len(), shape })
    }

    pub fn text(&self) -> &str {
        &self.source[self.span.clone()]
    }

    /// A member that is `null` counts as missing.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members()?.get(key).filter(|member| member.text() != "null")
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |json, key| json.get(key))
    }

    pub fn members(&self) -> Option<&BTreeMap<String, Self>> {
        if let Shape::Object(members) = &self.shape { Some(members) } else { None }
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let Shape::Array(items) = &self.shape { Some(items) } else { None }
    }

    pub fn is_true(&self) -> bool {
        self.text() == "true"
    }

    /// Half of a surrogate pair, as JavaScript leaves when it cuts a string, becomes U+FFFD.
    pub fn string(&self) -> Option<String> {
        let text = Some(self.text()).filter(|text| text.starts_with('"'))?;
        serde_json::Deserializer::from_str(text).deserialize_bytes(Lossy).ok()
    }

    /// A number that no float can hold becomes its text.
    pub fn value(&self) -> Value {
        match &self.shape {
            Shape::Object(members) => {
                members.iter().map(|(key, member)| (key.clone(), member.value())).collect()
            }
            Shape::Array(items) => items.iter().map(Self::value).collect(),
            Shape::Scalar => match self.string() {
                Some(string) => string.into(),
                None => serde_json::from_str(self.text()).unwrap_or_else(|_| self.text().into()),
            },
        }
    }

    /// The same for two texts exactly when only their spacing, order of keys and escapes differ.
    pub fn canonical(&self) -> String {
        let mut text = String::new();
        self.write_canonical(&mut text, 0);
        text
    }

    fn write_canonical(&self, out: &mut String, depth: usize) {
        let (brackets, parts): (_, Vec<(Option<&str>, &Self)>) = match &self.shape {
            Shape::Object(members) => {
                (['{', '}'], members.iter().map(|(key, part)| (Some(&**key), part)).collect())
            }
            Shape::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Shape::Scalar => {
                let plain = serde_json::from_str::<String>(self.text()).map(|string| quoted(&string));
                return out.push_str(plain.as_deref().unwrap_or(self.text()));
            }
        };
        out.push(brackets[0]);
        for (place, (key, part)) in parts.iter().enumerate() {
            out.push_str(if place == 0 { "\n" } else { ",\n" });
            out.push_str(&"  ".repeat(depth + 1));
            out.extend(key.map(|key| format!("{}: ", quoted(key))));
            part.write_canonical(out, depth + 1);
        }
        if !parts.is_empty() {
            out.push('\n');
            out.push_str(&"  ".repeat(depth));
        }
        out.push(brackets[1]);
    }

    /// This text, with `part` of it replaced.
    pub fn with(&self, part: &Self, replacement: &str) -> String {
        let (before, after) = (self.span.start..part.span.start, part.span.end..self.span.end);
        [&self.source[before], replacement, &self.source[after]].concat()
    }
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// Lists an object's members, repeated ones too.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        Json::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn a_part_is_replaced_and_the_rest_keeps_its_bytes() {
        let whole = json(r#" { "n" : 1e999, "a":{"b": [1, 2]}, "s": "\ud83d \u00e9" } "#);
        let part = whole.at(&["a", "b"]).unwrap();
        assert_eq!(whole.with(part, "[]"), r#"{ "n" : 1e999, "a":{"b": []}, "s": "\ud83d \u00e9" }"#);
        assert!(whole.get("s").unwrap().string().unwrap().ends_with("\u{fffd} é"));
        assert_eq!(whole.value()["n"], "1e999");
    }

    #[test]
    fn the_canonical_text_ignores_spelling_and_keeps_every_digit() {
        let canonical = |text| json(text).canonical();
        assert_eq!(canonical(r#"{"b":[],"a":"\u00e9"}"#), "{\n  \"a\": \"é\",\n  \"b\": []\n}");
        assert_ne!(canonical("[100000000000000000001]"), canonical("[100000000000000000002]"));
        assert_ne!(canonical(r#""\ud83d""#), canonical(r#""\ud83e""#));
    }

    #[test]
    fn what_parsers_read_differently_is_refused() {
        let fault = |text: &[u8]| Json::parse(text).err();
        assert_eq!(fault(br#"{"a": [{"name": 1, "n\u0061me": 2}]}"#), Some(Fault::RepeatedKey));
        for text in [&b"{} {}"[..], b"{\"a\": NaN}", b"\"\xff\"", b"{\"a\": 1,}", b"\"a\nb\"", b""] {
            assert_eq!(fault(text), Some(Fault::NotJson));
        }
        assert_eq!(fault(["[".repeat(10_000), "]".repeat(10_000)].concat().as_bytes()), Some(Fault::TooDeep));
    }
}
