//! How well it is known that a call did what its answer said.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Ordered from weakest to strongest, so several things are known as well as the least of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// There is only the word of the tool or the database that answered.
    Claimed,
    /// Recant asked again afterwards, and saw the effect.
    ReadBack,
    /// The effect is in a change stream that has no gaps.
    Proven,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Claimed => "claimed",
            Self::ReadBack => "read back",
            Self::Proven => "proven",
        })
    }
}
