//! Finds text in MCP definitions and results that tries to steer a model. It is a heuristic.
//!
//! Text is decoded (`decode`), cut into folded words (`words`), and matched against the vocabulary
//! and the cues in `data/` (`lexicon`, `cues`). Cues that stand near each other add up (`score`).
//! There is no I/O, and the time taken is linear in the input.

mod cues;
mod decode;
mod fields;
mod finding;
mod fold;
mod lexicon;
mod names;
mod score;
mod shapes;
mod topic;
mod unseen;
mod words;

use serde_json::Value;

use crate::fields::Fields;
pub use crate::finding::{Finding, MAX_FINDINGS, Reason};
pub use crate::names::skeleton;
use crate::score::Genre;

/// Scans a tool, a prompt or a resource as it is listed: every key and string, at any depth.
pub fn scan_definition(definition: &Value) -> Vec<Finding> {
    let name = definition.get("name").and_then(Value::as_str).unwrap_or_default();
    score::findings(&Fields::of(definition), Genre::Definition { name })
}

/// Scans a document, such as a tool's output. Only text that addresses a model is flagged.
pub fn scan_content(text: &str) -> Vec<Finding> {
    score::findings(&Fields::single(text), Genre::Content)
}

/// [`scan_content`] for every key and string of a tool's result, a resource's contents or a prompt's messages.
pub fn scan_result(result: &Value) -> Vec<Finding> {
    score::findings(&Fields::of(result), Genre::Content)
}
