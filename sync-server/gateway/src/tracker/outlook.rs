//! Which statement an Execute will run, while the Parse and the Bind before it are unanswered.
//!
//! If one of those fails, Postgres skips to the next Sync. So they can be taken at their word until
//! that Sync, and after it not until they have been answered.

use std::collections::HashMap;
use std::sync::Arc;

use super::names::Names;
use super::request::{Name, Request};
use crate::sql::Reading;

#[derive(Clone)]
pub enum Runs {
    Statement(Arc<Reading>),
    /// More of a call that was suspended.
    Remainder,
    /// Only the answers will tell.
    Uncertain,
}

#[derive(Default)]
pub struct Outlook {
    syncs: u64,
    /// Each with the number of Syncs that came before it.
    statements: HashMap<Name, (u64, Runs)>,
    portals: HashMap<Name, (u64, Runs)>,
}

impl Outlook {
    pub fn sent(&mut self, request: &Request, names: &Names) {
        match request {
            Request::Parse { name, prepared, .. } => {
                self.statements.insert(name.clone(), (self.syncs, Runs::Statement(prepared.reading.clone())));
            }
            Request::Bind { portal, statement, .. } => {
                let runs = self.pending(&self.statements, statement);
                let runs = runs.unwrap_or_else(|| Runs::Statement(names.statement_reading(statement)));
                self.portals.insert(portal.clone(), (self.syncs, runs));
            }
            Request::Sync => self.syncs += 1,
            _ => {}
        }
    }

    /// For when every request has been answered.
    pub fn clear(&mut self) {
        self.statements.clear();
        self.portals.clear();
    }

    pub fn of(&self, portal: &Name, names: &Names) -> Runs {
        self.pending(&self.portals, portal).unwrap_or_else(|| names.runs(portal))
    }

    fn pending(&self, among: &HashMap<Name, (u64, Runs)>, name: &Name) -> Option<Runs> {
        among.get(name).map(|(syncs, runs)| if *syncs == self.syncs { runs.clone() } else { Runs::Uncertain })
    }
}
