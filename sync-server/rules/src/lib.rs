//! Rules: Cedar policies that allow a call, hold it for a person, or deny it. Nothing here does I/O.

mod judge;
mod names;
mod parse;
mod replay;
mod request;
#[cfg(test)]
mod tests;
mod thresholds;

use std::collections::{BTreeSet, HashMap};

use cedar_policy::PolicySet;
pub use recant_shared::gate::Diagnostic;

pub use self::replay::{Replayed, Replayer};

/// What a new organisation starts with.
pub const STARTER: &str = include_str!("starter.cedar");
/// What rules can see. It uses no extension type, so that a solver can reason about all of it.
pub const SCHEMA: &str = include_str!("schema.cedarschema");

/// Who is calling, and where.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub agent: &'a str,
    pub database: &'a str,
}

/// One version of an organisation's rules, known to be valid.
#[derive(Debug, Default)]
pub struct Rules {
    text: String,
    /// The permits, and the forbids that no approval lifts.
    firm: PolicySet,
    holds: PolicySet,
    reasons: HashMap<String, String>,
    /// The only row counts at which an outcome can differ from that of one row fewer.
    thresholds: BTreeSet<u64>,
}

impl Rules {
    /// As it was given, but with plain line ends and no byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn count(&self) -> usize {
        self.firm.num_of_policies() + self.holds.num_of_policies()
    }

    /// What the agent is told when this rule stops it.
    pub fn reason(&self, id: &str) -> Option<&str> {
        self.reasons.get(id).map(String::as_str)
    }
}
