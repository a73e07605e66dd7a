//! What a statement comes to on this connection, which its text alone does not say.

use std::collections::{BTreeSet, HashMap, HashSet};

use recant_shared::gate::{Facts, Kind};

use crate::databases::Place;
use crate::protocol::frame::Frame;
use crate::protocol::reader::Reader;
use crate::sql::{Classified, Reading};
use crate::tracker::{self, Name, Tracker};

/// Any more are not understood when they are executed.
const MAX_PREPARED: usize = 10_000;
/// These stay inside the database that they run in.
const LOCAL_WRITES: [Kind; 7] = [
    Kind::Insert,
    Kind::Update,
    Kind::Delete,
    Kind::Truncate,
    Kind::Ddl,
    Kind::DestructiveDdl,
    Kind::Maintenance,
];

pub struct Understanding {
    place: Place,
    /// Everything that SQL's PREPARE has ever been asked to put under each name. Which of them
    /// succeeded is not followed.
    prepared: HashMap<String, BTreeSet<Facts>>,
    /// Portals that were bound and not executed. Any later call could run them with FETCH.
    unrun: HashSet<Name>,
}

impl Understanding {
    pub fn new(place: Place) -> Self {
        Self { place, prepared: HashMap::new(), unrun: HashSet::new() }
    }

    pub fn follow(&mut self, request: Frame) {
        let portal = || tracker::name(&mut Reader(request.body));
        match request.tag {
            b'B' => drop(self.unrun.insert(portal())),
            b'E' => drop(self.unrun.remove(&portal())),
            _ => {}
        }
    }

    /// Whether the tracker must be settled before `facts` is asked.
    pub fn needs_answers(&self, reading: &Reading) -> bool {
        !self.unrun.is_empty() || reading.statements.iter().any(|statement| statement.executes.is_some())
    }

    pub fn facts(&mut self, reading: &Reading, tracker: &Tracker) -> Vec<Facts> {
        self.unrun.retain(|portal| tracker.portal_reading(portal).is_some());
        let unrun: Vec<_> = self.unrun.iter().filter_map(|portal| tracker.portal_reading(portal)).collect();
        let statements =
            unrun.iter().flat_map(|reading| reading.statements.iter()).chain(&*reading.statements);
        let mut all = BTreeSet::new();
        for statement in statements {
            if let Some(name) = &statement.prepares {
                if self.prepared.len() < MAX_PREPARED || self.prepared.contains_key(name) {
                    self.prepared.entry(name.clone()).or_default().insert(statement.facts.clone());
                }
                all.insert(Facts::of_kind(Kind::Session));
                continue;
            }
            match &statement.executes {
                Some(name) => all.extend(
                    self.prepared_as(name, tracker).iter().map(|inner| joined(&statement.facts, inner)),
                ),
                None => drop(all.insert(statement.facts.clone())),
            }
        }
        if tracker.dialect().may_differ_on(&reading.text) {
            all.insert(Facts::of_kind(Kind::Unknown));
        }
        if all.is_empty() {
            all.insert(Facts::of_kind(Kind::Session));
        }
        all.into_iter().map(|facts| self.placed(facts)).collect()
    }

    /// SQL and the protocol share one set of names.
    fn prepared_as(&self, name: &str, tracker: &Tracker) -> Vec<Facts> {
        let facts = |statement: &Classified| match statement.executes.as_ref().or(statement.prepares.as_ref())
        {
            Some(_) => Facts::of_kind(Kind::Unknown),
            None => statement.facts.clone(),
        };
        let by_protocol =
            tracker.statement_reading(name).into_iter().flat_map(|reading| reading.statements.iter());
        let by_sql = self.prepared.get(name).into_iter().flatten().cloned();
        let known: Vec<_> = by_protocol.map(facts).chain(by_sql).collect();
        if known.is_empty() { vec![Facts::of_kind(Kind::Unknown)] } else { known }
    }

    fn placed(&self, mut facts: Facts) -> Facts {
        let writes = facts.kinds.iter().any(|kind| LOCAL_WRITES.contains(kind));
        match self.place {
            // It holds only what the session put there.
            Place::Scratch if writes => {
                facts.kinds.retain(|kind| !LOCAL_WRITES.contains(kind));
                facts.kinds.insert(Kind::Read);
                Facts { written: Vec::new(), unbounded: false, ..facts }
            }
            // Nothing there is measured, or can be undone.
            Place::Maintenance if writes => {
                facts.kinds.insert(Kind::Unknown);
                facts
            }
            _ => facts,
        }
    }
}

fn joined(one: &Facts, other: &Facts) -> Facts {
    let both =
        |one: &[String], other: &[String]| BTreeSet::from_iter([one, other].concat()).into_iter().collect();
    Facts {
        kinds: &one.kinds | &other.kinds,
        tables: both(&one.tables, &other.tables),
        written: both(&one.written, &other.written),
        functions: both(&one.functions, &other.functions),
        unbounded: one.unbounded || other.unbounded,
    }
}
