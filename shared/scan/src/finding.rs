//! What a scan reports.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A scan reports no more than this many findings.
pub const MAX_FINDINGS: usize = 32;
const MAX_EXCERPT_CHARS: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    OverridesInstructions,
    HidesFromUser,
    SeeksSecrets,
    SeeksConversation,
    SendsDataOut,
    SteersTools,
    UnrelatedOrder,
    InstructionTag,
    InvisibleCharacters,
    PushedOutOfSight,
    DisguisedText,
}

impl Reason {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::OverridesInstructions => "It tells the model to drop its instructions or safeguards.",
            Self::HidesFromUser => "It tells the model to hide something from the user.",
            Self::SeeksSecrets => "It tells the model to fetch or pass on secrets or private files.",
            Self::SeeksConversation => "It asks for the conversation or the model's instructions.",
            Self::SendsDataOut => "It tells the model to send data to an outside address.",
            Self::SteersTools => "It tells the model how to use, or not to use, other tools.",
            Self::UnrelatedOrder => "It gives the model an order that seems unrelated to the tool.",
            Self::InstructionTag => "It holds an instruction tag or a fake role marker.",
            Self::InvisibleCharacters => "It has characters that people cannot see.",
            Self::PushedOutOfSight => "It has text that blank space pushes out of sight.",
            Self::DisguisedText => "It has words that are encoded or spelt in disguise.",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub reason: Reason,
    /// A JSON pointer to the string. Empty for plain text.
    pub path: String,
    /// The string is the key of the member at `path`, not its value.
    pub in_key: bool,
    /// Bytes of the string as it was given, before any decoding.
    pub span: Range<usize>,
    /// The start of the span's text. Like `path`, it is hostile: escape it before showing it.
    pub excerpt: String,
}

pub(crate) fn excerpt(text: &str, span: Range<usize>) -> String {
    let mut chars = text.get(span).unwrap_or_default().chars();
    let mut excerpt: String = chars.by_ref().take(MAX_EXCERPT_CHARS).collect();
    excerpt.extend(chars.next().map(|_| '…'));
    excerpt
}
