//! What an agent did outside the watched database. The record of that database is still whole, and
//! an undo still exact, but it does not reach these.

use std::fmt;

use serde::{Deserialize, Serialize};

const NOTIFIERS_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caveat {
    /// One that the session created, or the server's maintenance database.
    UnwatchedDatabase {
        name: String,
    },
    Notifications,
    /// Triggers, rules and functions that can notify, and that the agent set off.
    Notifiers {
        names: Vec<String>,
    },
    /// A kind from a newer server.
    #[serde(other)]
    Unknown,
}

impl Caveat {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::UnwatchedDatabase { name } => vec![name],
            Self::Notifiers { names } => names.iter_mut().collect(),
            Self::Notifications | Self::Unknown => vec![],
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnwatchedDatabase { name } => write!(f, "Not watched: the agent also used database {name}"),
            Self::Notifications => f.write_str("Not undoable: the agent may have sent notifications"),
            Self::Notifiers { names } => {
                let more = if names.len() > NOTIFIERS_NAMED { " and others" } else { "" };
                let named = names[..names.len().min(NOTIFIERS_NAMED)].join(", ");
                write!(f, "Not undoable: notifications may have been sent by {named}{more}")
            }
            Self::Unknown => f.write_str("There is a caveat that only a newer Recant can describe"),
        }
    }
}
