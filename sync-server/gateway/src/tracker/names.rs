//! The prepared statements and portals that Postgres has confirmed.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use recant_shared::chunk::Statement;
use recant_shared::gate::Ruling;

use super::call::OpenCall;
use super::display::Bound;
use super::outlook::Runs;
use super::request::{Name, Prepared, Target};
use crate::sql::Reading;

/// A statement past these is shown by its name, unless it is of note.
const MAX_PREPARED: usize = 50_000;

#[derive(Default)]
pub struct Names {
    statements: HashMap<Name, Prepared>,
    portals: BTreeMap<Name, Portal>,
}

#[derive(Default)]
struct Portal {
    bound: Option<Statement>,
    reading: Option<Arc<Reading>>,
    /// A call that is running or suspended.
    call: Option<OpenCall>,
}

impl Names {
    pub fn prepare(&mut self, name: Name, prepared: Prepared) {
        let has_room = self.statements.len() < MAX_PREPARED || self.statements.contains_key(&name);
        if has_room || name.is_empty() || prepared.reading.is_of_note() {
            self.statements.insert(name, prepared);
        }
    }

    pub fn describe(&mut self, name: &Name, types: Vec<u32>) {
        if let Some(prepared) = self.statements.get_mut(name) {
            prepared.types = types;
        }
    }

    pub fn statement(&self, name: &Name, values: Vec<Bound>) -> Statement {
        let prepared = self.statements.get(name);
        let mut types = prepared.iter().flat_map(|prepared| prepared.types.iter().copied());
        Statement {
            // SQL's own PREPARE makes statements that never passed through as a Parse.
            sql: prepared
                .map_or_else(|| format!("EXECUTE {}", String::from_utf8_lossy(name)), |p| p.sql.clone()),
            parameters: values.into_iter().map(|value| value.show(types.next())).collect(),
            ..Statement::default()
        }
    }

    pub fn prepared_reading(&self, name: &[u8]) -> Option<&Arc<Reading>> {
        Some(&self.statements.get(name)?.reading)
    }

    pub fn statement_reading(&self, name: &Name) -> Arc<Reading> {
        let by_sql = || Arc::new(Reading::executing(&String::from_utf8_lossy(name)));
        self.prepared_reading(name).cloned().unwrap_or_else(by_sql)
    }

    pub fn runs(&self, portal: &Name) -> Runs {
        match self.portals.get(portal) {
            Some(Portal { reading: Some(reading), call: None, .. }) => Runs::Statement(reading.clone()),
            // One that no Bind made is a cursor, which was judged when it was declared.
            _ => Runs::Remainder,
        }
    }

    pub fn portal_reading(&self, name: &Name) -> Option<&Arc<Reading>> {
        self.portals.get(name)?.reading.as_ref()
    }

    pub fn bound(&self, portal: &Name) -> Statement {
        self.portals.get(portal).and_then(|portal| portal.bound.clone()).unwrap_or_default()
    }

    /// Returns the suspended call that the portal held, if any.
    pub fn bind(&mut self, portal: Name, statement: &Name, values: Vec<Bound>) -> Option<OpenCall> {
        let bound = Some(self.statement(statement, values));
        let reading = Some(self.statement_reading(statement));
        self.portals.insert(portal, Portal { bound, reading, call: None })?.call
    }

    /// Returns the suspended call that the target held, if any.
    pub fn close(&mut self, target: &Target) -> Option<OpenCall> {
        match target {
            Target::Statement(name) => {
                self.statements.remove(name);
                None
            }
            Target::Portal(name) => self.portals.remove(name)?.call,
        }
    }

    /// Returns the calls that were left suspended.
    pub fn close_portals(&mut self) -> impl Iterator<Item = OpenCall> + use<> {
        mem::take(&mut self.portals).into_values().filter_map(|portal| portal.call)
    }

    /// The call on `portal`, which begins `at` unless it has begun already.
    pub fn running(&mut self, portal: &Name, at: Timestamp, ruling: &Option<Arc<Ruling>>) -> &mut OpenCall {
        let Portal { bound, reading, call } = self.portals.entry(portal.clone()).or_default();
        call.get_or_insert_with(|| {
            // SQL's own DECLARE makes portals that never passed through as a Bind.
            let fetch = || Statement {
                sql: format!("FETCH {}", String::from_utf8_lossy(portal)),
                ..Statement::default()
            };
            let mut call = OpenCall::new(at, bound.clone().unwrap_or_else(fetch), reading.clone());
            call.ruling.clone_from(ruling);
            call
        })
    }

    pub fn take_call(&mut self, portal: &Name) -> Option<OpenCall> {
        self.portals.get_mut(portal)?.call.take()
    }

    /// Follows SQL that drops prepared statements, so that a name used again is not shown with
    /// its old text. Any word of `sql` counts as a name, since forgetting too much is harmless
    /// except for statements of note.
    pub fn deallocate(&mut self, tag: &str, sql: &str) {
        if tag != "DEALLOCATE" {
            self.statements.retain(|name, _| name.is_empty());
            return;
        }
        let words = sql.split(|c: char| c.is_whitespace() || c == ';').map(str::to_ascii_lowercase);
        for name in words.chain(sql.split('"').map(String::from)).filter(|name| !name.is_empty()) {
            if self.statements.get(name.as_bytes()).is_some_and(|prepared| !prepared.reading.is_of_note()) {
                self.statements.remove(name.as_bytes());
            }
        }
    }
}
