//! The net writes that take a session back, table by table. No database is touched here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use recant_shared::api::UndoReport;
use recant_shared::chunk::{Image, Shape, Value};
use recant_shared::id::{RelationId, Xid};
use recant_shared::session::{Span, TableName};
use recant_shared::text::Shown;
use serde::{Deserialize, Serialize};

use super::catalog::{Attribute, LiveTable};
use super::lineage::{ChangeId, Clash, ClashKind, Lineage, differing};
use super::shelf::Shelf;

/// Past this many, skipping conflicts would be a different undo rather than a mended one.
pub const MAX_SKIPPED_ROWS: u64 = 100_000;
const KEY_COLUMNS_SHOWN: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Delete a row that the session inserted.
    Remove,
    Revert,
    /// Insert a row that the session deleted.
    Restore,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Remove => "remove",
            Self::Revert => "revert",
            Self::Restore => "restore",
        }
    }
}

/// One write. A revert in a table with a key holds NULL on both sides of each column that it leaves
/// alone, apart from the key.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// Numbers the row. A row that moves back to another partition has a step in each.
    pub row: u64,
    pub action: Action,
    pub was: Vec<Value>,
    pub new: Vec<Value>,
    changes: Vec<ChangeId>,
}

pub struct TablePlan {
    pub shape: Shape,
    /// Absent if the table is gone, or has lost or retyped a column.
    pub live: Option<LiveTable>,
    /// Indexes into the shape's columns, by the table's key today.
    pub key: Vec<usize>,
    /// The columns that any revert writes.
    pub reverted_columns: BTreeSet<usize>,
    /// By action: how many steps there are, and whether there ever was one.
    counts: [u64; 3],
    planned: [bool; 3],
    has_new_columns: bool,
}

/// Why one row cannot be undone.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: String,
    pub writer: Option<Xid>,
}

pub struct RowConflict {
    pub table: TableName,
    pub key: String,
    pub obstacle: Obstacle,
}

pub struct Plan {
    pub tables: Vec<TablePlan>,
    /// The first few, for display.
    pub conflicts: Vec<RowConflict>,
    pub conflict_count: u64,
    steps: Shelf<Step>,
    rows_numbered: u64,
    withdrawn: BTreeSet<u64>,
    skipped: Vec<ChangeId>,
}

impl Plan {
    /// `current` gives the one shape of each table in which its changes can still be undone.
    pub fn new(shapes: Vec<Shape>, current: &HashMap<RelationId, usize>, mut live: Vec<LiveTable>) -> Self {
        let table = |(number, shape): (usize, Shape)| {
            let index = live.iter().position(|table| table.info.relation == shape.relation);
            let index = index.filter(|_| current.get(&shape.relation) == Some(&number));
            TablePlan::new(shape, index.map(|index| live.swap_remove(index)))
        };
        Self {
            tables: shapes.into_iter().enumerate().map(table).collect(),
            conflicts: Vec::new(),
            conflict_count: 0,
            steps: Shelf::default(),
            rows_numbered: 0,
            withdrawn: BTreeSet::new(),
            skipped: Vec::new(),
        }
    }

    pub fn add(&mut self, lineage: Lineage) -> io::Result<()> {
        let Lineage { current, wanted, changes, clash, .. } = lineage;
        if let Some(Clash { with, kind, row }) = clash {
            let reason =
                clash_reason(&kind, |column| self.tables[row.shape].shape.columns[column].name.as_str());
            self.conflict(row.shape, &row.values, Obstacle { reason, writer: Some(with) }, changes);
            return Ok(());
        }
        if current == wanted {
            return Ok(());
        }
        let is_revert = current
            .as_ref()
            .zip(wanted.as_ref())
            .is_some_and(|(current, wanted)| current.shape == wanted.shape);
        for image in current.iter().chain(&wanted) {
            if let Some(reason) = self.tables[image.shape].drift(is_revert) {
                self.conflict(
                    image.shape,
                    &image.values,
                    Obstacle { reason: reason.to_owned(), writer: None },
                    changes,
                );
                return Ok(());
            }
        }
        self.rows_numbered += 1;
        match (current, wanted) {
            (Some(mut current), Some(mut wanted)) if is_revert => {
                self.tables[current.shape].narrow(&mut current, &mut wanted);
                self.push(current.shape, Action::Revert, current.values, wanted.values, changes)
            }
            (current, wanted) => {
                if let Some(Image { shape, values }) = current {
                    self.push(shape, Action::Remove, values, Vec::new(), changes.clone())?;
                }
                wanted.map_or(Ok(()), |Image { shape, values }| {
                    self.push(shape, Action::Restore, Vec::new(), values, changes)
                })
            }
        }
    }

    /// Takes rows that the database objects to out of the plan, and lists them as conflicts.
    pub fn withdraw(&mut self, mut obstacles: BTreeMap<u64, Obstacle>) -> io::Result<()> {
        let rows: BTreeSet<u64> = obstacles.keys().copied().collect();
        for table in 0..self.tables.len() {
            let mut found = Vec::new();
            for batch in self.steps(table) {
                found.extend(batch?.into_iter().filter(|step| rows.contains(&step.row)));
            }
            for step in found {
                self.tables[table].counts[step.action as usize] -= 1;
                if let Some(obstacle) = obstacles.remove(&step.row) {
                    let values = if step.action == Action::Restore { &step.new } else { &step.was };
                    self.conflict(table, values, obstacle, step.changes);
                }
            }
        }
        self.withdrawn.extend(rows);
        Ok(())
    }

    pub fn steps(&self, table: usize) -> impl Iterator<Item = io::Result<Vec<Step>>> + Send {
        let runs = table * RUNS..(table + 1) * RUNS;
        runs.flat_map(|run| self.steps.batches(run)).map(|batch| {
            let mut steps = batch?;
            steps.retain(|step| !self.withdrawn.contains(&step.row));
            Ok(steps)
        })
    }

    pub fn rows(&self) -> u64 {
        self.tables.iter().map(TablePlan::rows).sum()
    }

    /// The changes of the rows in conflict, sorted.
    pub fn skipped(&self) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        for &(xid, change) in self.skipped.iter().collect::<BTreeSet<_>>() {
            match spans.last_mut() {
                Some(span) if span.xid == xid && span.last + 1 == change => span.last = change,
                _ => spans.push(Span { xid, first: change, last: change }),
            }
        }
        spans
    }

    fn push(
        &mut self,
        table: usize,
        action: Action,
        was: Vec<Value>,
        new: Vec<Value>,
        changes: Vec<ChangeId>,
    ) -> io::Result<()> {
        self.tables[table].counts[action as usize] += 1;
        self.tables[table].planned[action as usize] = true;
        let run = table * RUNS + changes.first().map_or(0, run_of);
        self.steps.push(run, &Step { row: self.rows_numbered, action, was, new, changes })
    }

    fn conflict(&mut self, table: usize, values: &[Value], obstacle: Obstacle, changes: Vec<ChangeId>) {
        self.conflict_count += 1;
        if self.conflict_count <= MAX_SKIPPED_ROWS {
            self.skipped.extend(changes);
        }
        if self.conflicts.len() < UndoReport::MAX_CONFLICTS {
            let table = &self.tables[table];
            self.conflicts.push(RowConflict {
                table: table.name(),
                key: describe_key(
                    &table.key,
                    table.shape.columns.iter().map(|column| &column.name),
                    values.iter().map(Some),
                ),
                obstacle,
            });
        }
    }
}

impl TablePlan {
    fn new(shape: Shape, live: Option<LiveTable>) -> Self {
        let live = live.filter(|live| {
            let stored =
                || live.info.columns.iter().filter(|column| !live.info.generated.contains(&column.attnum));
            shape
                .columns
                .iter()
                .all(|then| stored().any(|now| (now.attnum, now.type_oid) == (then.attnum, then.type_oid)))
        });
        let position = |attnum: &i16| shape.columns.iter().position(|column| column.attnum == *attnum);
        let key = live
            .as_ref()
            .map_or(Some(shape.key.clone()), |live| live.info.key.iter().map(position).collect());
        let stored_now = live
            .iter()
            .flat_map(|live| &live.attributes)
            .filter(|attribute| attribute.generated_as.is_none());
        Self {
            has_new_columns: stored_now.count() > shape.columns.len(),
            key: key.unwrap_or_default(),
            reverted_columns: BTreeSet::new(),
            counts: [0; 3],
            planned: [false; 3],
            shape,
            live,
        }
    }

    pub fn count(&self, action: Action) -> u64 {
        self.counts[action as usize]
    }

    pub fn rows(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The columns that must be staged on the side of a step that `action` fills whole. Withdrawing
    /// rows does not change this, since they were staged by then.
    pub fn staged_columns(&self, action: Action) -> Vec<usize> {
        let whole = self.planned[action as usize] || self.key.is_empty();
        let is_staged =
            |column: &usize| whole || self.key.contains(column) || self.reverted_columns.contains(column);
        (0..self.shape.columns.len()).filter(is_staged).collect()
    }

    /// Its name today, if it is still there.
    pub fn name(&self) -> TableName {
        let then = || TableName { schema: self.shape.schema.clone(), name: self.shape.name.clone() };
        self.live.as_ref().map_or_else(then, |live| live.info.name.clone())
    }

    /// The live attribute behind each of the shape's columns.
    pub fn attributes(&self) -> Vec<&Attribute> {
        self.shape.columns.iter().filter_map(|column| self.live.as_ref()?.attribute(column.attnum)).collect()
    }

    /// What a new column holds, or should hold, is not in the record.
    fn drift(&self, is_revert: bool) -> Option<&'static str> {
        match self.live {
            None => Some("the table has since been dropped or altered"),
            Some(_) if self.has_new_columns && (!is_revert || self.key.is_empty()) => {
                Some("the table has since gained a column")
            }
            Some(_) => None,
        }
    }

    fn narrow(&mut self, current: &mut Image, wanted: &mut Image) {
        let columns = differing(current, wanted);
        for column in 0..current.values.len() {
            if !self.key.is_empty() && !self.key.contains(&column) && !columns.contains(&column) {
                (current.values[column], wanted.values[column]) = (None, None);
            }
        }
        self.reverted_columns.extend(columns);
    }
}

/// How many lists each table's steps are spread over.
const RUNS: usize = 128;

/// Lineages come in no order, and writing them so would visit the table's pages at random. Rows that
/// were changed one after another tend to lie together, so they are staged together.
fn run_of(&(xid, change): &ChangeId) -> usize {
    const RUN_ROWS: u64 = 8192;
    ((u64::from(xid.0) + change) / RUN_ROWS) as usize % RUNS
}

pub fn clash_reason<'a>(kind: &ClashKind, name: impl Fn(usize) -> &'a str) -> String {
    match kind {
        ClashKind::SameColumns(columns) => {
            let names: Vec<&str> = columns.iter().copied().map(name).collect();
            format!("a kept write also changed {}", names.join(", "))
        }
        ClashKind::ChangedInsertedRow => {
            "a kept write changed this row, which the undo would delete".to_owned()
        }
        ClashKind::ChangedMovedRow => {
            "a kept write changed this row, which moved between partitions".to_owned()
        }
        ClashKind::Deleted => "a kept write deleted this row".to_owned(),
    }
}

/// Such as `id=7`. `key` indexes the columns, and is empty for all of them. An unknown value is left out.
pub fn describe_key<'a>(
    key: &[usize],
    names: impl Iterator<Item = &'a String>,
    values: impl Iterator<Item = Option<&'a Value>>,
) -> String {
    let shown = names.zip(values).enumerate().filter(|(column, _)| key.is_empty() || key.contains(column));
    let pair = |(_, (name, value)): (usize, (&String, Option<&Value>))| {
        let value: String = value?.as_deref().unwrap_or("NULL").chars().take(KEY_COLUMNS_SHOWN).collect();
        Some(format!("{name}={value}"))
    };
    Shown::line(&shown.filter_map(pair).collect::<Vec<_>>().join(", ")).fit(KEY_COLUMNS_SHOWN).into()
}
