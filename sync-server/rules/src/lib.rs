//! Rules: Cedar policies that allow a call, hold it for a person, or deny it. Nothing here does I/O,
//! but for talking to the solver that a proof is given.

mod danger;
mod judge;
mod names;
mod outline;
mod parse;
mod proof;
mod request;
#[cfg(test)]
mod tests;
mod thresholds;

use std::collections::{BTreeSet, HashMap};

use cedar_policy::PolicySet;
pub use cedar_policy_symcc::solver::{LocalSolver, SolverError};
pub use recant_shared::gate::Diagnostic;

pub use self::outline::{Outline, quoted};
pub use self::proof::Claim;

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
    /// In the order of the text.
    outline: Vec<Outline>,
    reads_arguments: bool,
}

impl Rules {
    /// As it was given, but with plain line ends and no byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn count(&self) -> usize {
        self.firm.num_of_policies() + self.holds.num_of_policies()
    }

    pub fn outline(&self) -> &[Outline] {
        &self.outline
    }

    pub fn rule(&self, id: &str) -> Option<&Outline> {
        self.outline.iter().find(|rule| rule.id == id)
    }

    /// If not, a call to a tool can be judged without them.
    pub fn reads_arguments(&self) -> bool {
        self.reads_arguments
    }

    /// The fewest rows that every rule treats as it does `rows`.
    pub fn band(&self, rows: u64) -> u64 {
        self.thresholds.range(..=rows).next_back().copied().unwrap_or(0)
    }

    /// What the agent is told when this rule stops it.
    pub fn reason(&self, id: &str) -> Option<&str> {
        self.reasons.get(id).map(String::as_str)
    }
}
