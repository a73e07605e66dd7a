//! Which agents a person has stopped.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::PersonId;
use crate::text::Shown;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stop {
    /// Without one, all agents.
    pub agent: Option<String>,
    pub person: PersonId,
    pub by: String,
    pub reason: Option<String>,
    #[schema(value_type = String)]
    pub at: Timestamp,
}

/// An organisation's stops: at most one for all agents, which comes first, and one for each name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stopped(pub Vec<Stop>);

impl Stopped {
    pub fn of(&self, agent: &str) -> Option<&Stop> {
        self.0.iter().find(|stop| stop.agent.as_deref().is_none_or(|named| named == agent))
    }

    pub fn put(&mut self, stop: Stop) {
        match self.0.binary_search_by(|other| other.agent.cmp(&stop.agent)) {
            Ok(place) => self.0[place] = stop,
            Err(place) => self.0.insert(place, stop),
        }
    }
}

impl Stop {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        self.agent.iter_mut().chain(&mut self.reason).chain([&mut self.by]).collect()
    }
}

/// `ana stopped all agents: wrong database`.
impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whom = Shown::line(self.agent.as_deref().unwrap_or("all agents"));
        write!(f, "{} stopped {whom}", Shown::line(&self.by))?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {}", Shown::line(reason)))
    }
}
