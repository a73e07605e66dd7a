//! What a program needs in order to change a text of rules, and leave the rest as it was typed.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub id: String,
    pub is_permit: bool,
    /// From its first annotation through its semicolon.
    pub span: Range<usize>,
}

/// As a Cedar string, whose escapes are Rust's.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.escape_debug())
}
