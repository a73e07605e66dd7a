//! How far a control is in place.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InPlace,
    Partly,
    NotSetUp,
    NotApplicable,
    CannotTell,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InPlace => "in place",
            Self::Partly => "partly",
            Self::NotSetUp => "not set up",
            Self::NotApplicable => "not applicable",
            Self::CannotTell => "cannot tell",
        })
    }
}
