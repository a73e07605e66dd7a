//! The oracle: what the database would hold if it had only got the other writer's effects.
//!
//! An effect is the difference between two plain SELECTs of everything, one on each side of the
//! other writer's commit. So it takes in cascades and triggers, and owes nothing to logical decoding
//! or to Recant.

use std::collections::{BTreeMap, BTreeSet};

use recant_tests::Connection;

use super::schema::Schema;
use super::values::Value;

pub type Row = BTreeMap<String, Value>;

/// A table's name and a row's tag.
type RowId = (String, String);

#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    rows: BTreeMap<RowId, Row>,
    /// How many copies of each row `bag` has; never zero. In a twin it is negative where the other
    /// writer removed a copy that only the agent had put there, and no database can equal that.
    bag: BTreeMap<String, i64>,
}

impl Snapshot {
    pub fn take(connection: &Connection, schema: &Schema) -> Self {
        let mut snapshot = Self::default();
        let tables = schema.tables.iter().map(|table| (table.name.as_str(), table.stored_columns()));
        for (table, columns) in tables.chain([("audit", vec!["what"])]) {
            for mut values in connection.query(&format!("SELECT {}, tag FROM {table}", columns.join(", "))) {
                let tag = values.pop().flatten().unwrap();
                let row = columns.iter().map(|&column| column.to_owned()).zip(values).collect();
                let earlier = snapshot.rows.insert((table.to_owned(), tag.clone()), row);
                assert!(earlier.is_none(), "row {tag} of {table} is there twice");
            }
        }
        for row in connection.query("SELECT bag::text FROM bag").into_iter().flatten().flatten() {
            snapshot.add_to_bag(&row, 1);
        }
        snapshot
    }

    /// The tags and rows of one table.
    pub fn table(&self, name: &str) -> impl Iterator<Item = (&String, &Row)> {
        self.rows.iter().filter(move |((table, _), _)| table == name).map(|((_, tag), row)| (tag, row))
    }

    fn add_to_bag(&mut self, row: &str, copies: i64) {
        *self.bag.entry(row.to_owned()).or_default() += copies;
        self.bag.retain(|_, copies| *copies != 0);
    }

    #[track_caller]
    pub fn assert_is(&self, wanted: &Self, when: &str) {
        let ids: BTreeSet<_> = self.rows.keys().chain(wanted.rows.keys()).collect();
        let mut differences: Vec<_> = (ids.into_iter())
            .map(|id| (id, self.rows.get(id), wanted.rows.get(id)))
            .filter(|(_, found, wanted)| found != wanted)
            .map(|(id, found, wanted)| format!("{id:?}\n  found  {found:?}\n  wanted {wanted:?}"))
            .collect();
        if self.bag != wanted.bag {
            differences.push(format!("bag\n  found  {:?}\n  wanted {:?}", self.bag, wanted.bag));
        }
        assert!(differences.is_empty(), "{when}:\n{}", differences.join("\n"));
    }
}

pub struct Twin {
    pub expected: Snapshot,
    /// Rows that the other writer updated, but that only the agent inserted.
    adopted: BTreeSet<RowId>,
}

impl Twin {
    pub fn of(start: &Snapshot) -> Self {
        Self { expected: start.clone(), adopted: BTreeSet::new() }
    }

    /// Takes in what the other writer did between two snapshots.
    pub fn follow(&mut self, before: &Snapshot, after: &Snapshot) {
        self.expected.rows.retain(|id, _| after.rows.contains_key(id) || !before.rows.contains_key(id));
        for (id, row) in &after.rows {
            match (before.rows.get(id), self.expected.rows.get_mut(id)) {
                (None, _) => drop(self.expected.rows.insert(id.clone(), row.clone())),
                (Some(old), Some(twin)) => {
                    twin.extend(row.clone().into_iter().filter(|(column, value)| old[column] != *value));
                }
                (Some(old), None) => self.adopted.extend((old != row).then(|| id.clone())),
            }
        }
        for (snapshot, sign) in [(before, -1), (after, 1)] {
            for (row, copies) in &snapshot.bag {
                self.expected.add_to_bag(row, sign * copies);
            }
        }
    }

    /// A row that an undo of `state` could only remove together with the other writer's update.
    pub fn adopted_row_in(&self, state: &Snapshot) -> Option<&RowId> {
        self.adopted.iter().find(|id| state.rows.contains_key(id))
    }
}
