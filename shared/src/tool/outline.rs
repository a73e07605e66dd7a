//! The limits on one message of JSON, and what can be told of a message without keeping it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// From a message's first byte to its last.
pub const MAX_MESSAGE_SECONDS: u64 = 5;
const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 500_000;
const MAX_OUTLINE_BYTES: usize = 4096;

/// Why a message is not relayed. It reads on from "the message".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    #[error("is over {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("holds more than {MAX_VALUES} values")]
    TooManyValues,
    #[error("took more than {MAX_MESSAGE_SECONDS} seconds to arrive")]
    TooSlow,
    #[error("is not JSON")]
    NotJson,
    #[error("has a key twice, or in another letter case, so it can be read in two ways")]
    RepeatedKey,
    #[error("is not valid JSON-RPC")]
    NotJsonRpc,
    #[error("is a batch, which this revision of MCP does not have")]
    Batch,
    #[error("could not be checked for secrets while the server's store is down")]
    Unchecked,
}

/// Measures a message as it streams by, and keeps its top level with `0` for all that is nested.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    top: Vec<u8>,
    bytes: usize,
    values: usize,
    depth: usize,
    deepest: usize,
    in_string: bool,
    is_escaped: bool,
}

/// What kind of JSON-RPC message it is, and whose.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    /// As JSON.
    pub id: Option<String>,
    pub has_method: bool,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(bytes);
        outline
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len();
        for &byte in bytes {
            let was_shallow = self.depth <= 1;
            match (self.in_string, byte) {
                (true, _) if self.is_escaped => self.is_escaped = false,
                (true, b'\\') => self.is_escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b',') => self.values += 1,
                (false, b'{' | b'[') => {
                    (self.depth, self.values) = (self.depth + 1, self.values + 1);
                    self.deepest = self.deepest.max(self.depth);
                }
                (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if was_shallow && self.top.len() < MAX_OUTLINE_BYTES {
                self.top.push(if self.depth <= 1 { byte } else { b'0' });
            }
        }
    }

    pub fn check(&self) -> Result<(), Fault> {
        let limits = [
            (self.bytes > MAX_MESSAGE_BYTES, Fault::TooLarge),
            (self.deepest > MAX_DEPTH, Fault::TooDeep),
            (self.values > MAX_VALUES, Fault::TooManyValues),
        ];
        limits.into_iter().find(|(is_past, _)| *is_past).map_or(Ok(()), |(_, fault)| Err(fault))
    }

    /// `None` unless the message is an object whose top level is whole and short.
    pub fn heading(&self) -> Option<Heading> {
        #[derive(Deserialize)]
        struct Top {
            id: Option<Box<RawValue>>,
            method: Option<Box<RawValue>>,
        }
        let top = Some(self.top.trim_ascii_start()).filter(|top| top.starts_with(b"{"))?;
        let Top { id, method } = serde_json::from_slice(top).ok()?;
        Some(Heading { id: id.map(|id| id.get().to_owned()), has_method: method.is_some() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_is_found_after_a_result_that_is_past_the_limits() {
        let message = format!(r#"{{"result":{}"}}\"id\":1"{},"id":"a"}}"#, "[".repeat(99), "]".repeat(99));
        let mut outline = Outline::default();
        message.as_bytes().chunks(7).for_each(|piece| outline.feed(piece));
        assert_eq!(outline.check(), Err(Fault::TooDeep));
        assert_eq!(outline.heading(), Some(Heading { id: Some(r#""a""#.into()), has_method: false }));
    }

    #[test]
    fn each_limit_binds_just_past_it_and_text_counts_only_as_bytes() {
        let check = |text: String| Outline::of(text.as_bytes()).check();
        assert_eq!(check("[".repeat(MAX_DEPTH)), Ok(()));
        assert_eq!(check("[".repeat(MAX_DEPTH + 1)), Err(Fault::TooDeep));
        assert_eq!(check(format!("[{}0]", "0,".repeat(MAX_VALUES))), Err(Fault::TooManyValues));
        assert_eq!(check(format!("\"{}\"", "[,".repeat(MAX_VALUES))), Ok(()));
    }
}
