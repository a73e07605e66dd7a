//! Reads a transaction's row changes a page at a time, opening only the chunks that hold the page.

use std::ops::Range;

use recant_shared::chunk::{Change, Image, RowChunk, Shape, Value};
use recant_shared::id::{Digest, RelationId, Xid};
use recant_shared::session::{TableName, Transaction};
use serde::Serialize;

use super::sensitive;
use crate::store::{self, Cached, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowChange {
    pub xid: Xid,
    /// Within the transaction, from 0.
    pub number: u64,
    pub relation: RelationId,
    pub table: TableName,
    pub kind: Kind,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Insert,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub column: String,
    pub is_key: bool,
    /// As last seen: after an insert or update, and before a delete.
    pub value: Value,
    /// What an update replaced, if it changed this column.
    pub was: Option<Value>,
}

/// Which of a transaction's tables to read, and how much of each value.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub relation: Option<RelationId>,
    /// Values are cut to this many bytes, so that a page of huge rows stays small.
    pub value_bytes: usize,
}

impl RowChange {
    pub fn new(chunk: &RowChunk, number: u64, change: &Change, value_bytes: usize) -> Self {
        let shape = shape_of(chunk, change.latest());
        let cut = |value: &Value| {
            value.as_ref().map(|text| match text.split_at(text.floor_char_boundary(value_bytes)) {
                (all, "") => all.to_owned(),
                (start, _) => format!("{start}…"),
            })
        };
        let (kind, before) = match change {
            Change::Insert(_) => (Kind::Insert, None),
            Change::Update { before, .. } => (Kind::Update, Some(before)),
            Change::Delete(_) => (Kind::Delete, None),
        };
        let cells =
            shape.columns.iter().zip(&change.latest().values).enumerate().map(|(index, (column, value))| {
                // A row that moved between partitions may have had its columns in another order.
                let was = before.and_then(|before| {
                    let columns = &shape_of(chunk, before).columns;
                    let same_place = columns.get(index).is_some_and(|old| old.name == column.name);
                    let index = if same_place {
                        index
                    } else {
                        columns.iter().position(|old| old.name == column.name)?
                    };
                    before.values.get(index).filter(|was| *was != value)
                });
                Cell {
                    column: column.name.clone(),
                    is_key: shape.key.contains(&index),
                    value: cut(value),
                    was: was.map(cut),
                }
            });
        let table = TableName { schema: shape.schema.clone(), name: shape.name.clone() };
        Self { xid: chunk.xid, number, relation: shape.relation, table, kind, cells: cells.collect() }
    }

    /// For a list, which others may see over a shoulder or in a recording. NULL stays NULL.
    pub fn masked(&self) -> Self {
        let (mut row, mask) =
            (self.clone(), |value: &mut Value| value.iter_mut().for_each(|text| *text = "****".to_owned()));
        for cell in row.cells.iter_mut().filter(|cell| sensitive::is_sensitive(&cell.column)) {
            cell.was.iter_mut().chain([&mut cell.value]).for_each(mask);
        }
        row
    }
}

impl Kind {
    pub fn past(self) -> &'static str {
        match self {
            Self::Insert => "inserted",
            Self::Update => "updated",
            Self::Delete => "deleted",
        }
    }
}

/// How many of a transaction's changes are in one table, or in all.
pub fn count(transaction: &Transaction, relation: Option<RelationId>) -> u64 {
    let tables =
        transaction.tables.iter().filter(|table| relation.is_none_or(|wanted| wanted == table.relation));
    tables.map(|table| table.rows()).sum()
}

/// Reads the changes at `offsets`, which count the window's rows from 0 and must ascend.
pub fn read(
    store: &Store,
    transaction: &Transaction,
    window: Window,
    offsets: impl IntoIterator<Item = u64>,
) -> store::Result<Cached<Vec<RowChange>>> {
    let (mut offsets, mut page) = (offsets.into_iter().peekable(), Vec::new());
    for (digest, held) in spans(transaction, window.relation) {
        if !offsets.peek().is_some_and(|offset| held.contains(offset)) {
            continue;
        }
        let chunk: RowChunk = match store.chunk(digest)? {
            Cached::Here(chunk) => chunk,
            absent => return Ok(absent.map(|_| page)),
        };
        for (offset, (number, change)) in held.zip(changes(&chunk, window.relation)) {
            if offsets.next_if_eq(&offset).is_some() {
                page.push(RowChange::new(&chunk, number, change, window.value_bytes));
            }
        }
    }
    Ok(Cached::Here(page))
}

/// Where a change is among the rows searched, and within its transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: u64,
    pub number: u64,
}

/// A search that is made a step at a time, so that a screen can answer keys meanwhile.
pub struct Search {
    lowercase: String,
    /// The changes with a value, before or after, that holds the text.
    pub found: Vec<Found>,
    /// How many rows have been looked at.
    pub searched: u64,
}

impl Search {
    const STEP_ROWS: u64 = 5_000;

    pub fn new(lowercase: String) -> Self {
        Self { lowercase, found: vec![], searched: 0 }
    }

    /// Stops short at a chunk that is not here. The next step begins with that chunk.
    pub fn step(
        &mut self,
        store: &Store,
        transaction: &Transaction,
        relation: Option<RelationId>,
    ) -> store::Result<Cached<()>> {
        let step = self.searched..self.searched + Self::STEP_ROWS;
        for (digest, held) in spans(transaction, relation).filter(|(_, held)| step.contains(&held.start)) {
            let chunk: RowChunk = match store.chunk(digest)? {
                Cached::Here(chunk) => chunk,
                absent => return Ok(absent.map(drop)),
            };
            self.searched = held.end;
            for (offset, (number, change)) in held.zip(changes(&chunk, relation)) {
                let images = change.before().into_iter().chain(change.after());
                let mut values = images.flat_map(|image| &image.values).flatten();
                if values.any(|text| text.to_lowercase().contains(&self.lowercase)) {
                    self.found.push(Found { offset, number });
                }
            }
        }
        // Chunks that hold fewer rows than the log counts must not keep a search going for ever.
        self.searched = self.searched.max(step.end);
        Ok(Cached::Here(()))
    }
}

/// Each chunk with rows of the table, and the offsets of those rows.
fn spans(
    transaction: &Transaction,
    relation: Option<RelationId>,
) -> impl Iterator<Item = (Digest, Range<u64>)> {
    let spans = transaction.chunks.iter().scan(0, move |end, chunk| {
        let counts = transaction.tables.iter().zip(&chunk.rows);
        let counts = counts.filter(|(table, _)| relation.is_none_or(|wanted| wanted == table.relation));
        let start = *end;
        *end += counts.map(|(_, &rows)| u64::from(rows)).sum::<u64>();
        Some((chunk.digest, start..*end))
    });
    spans.filter(|(_, held)| !held.is_empty())
}

fn changes(chunk: &RowChunk, relation: Option<RelationId>) -> impl Iterator<Item = (u64, &Change)> {
    (chunk.first..).zip(&chunk.changes).filter(move |(_, change)| {
        relation.is_none_or(|wanted| wanted == shape_of(chunk, change.latest()).relation)
    })
}

fn shape_of<'a>(chunk: &'a RowChunk, image: &Image) -> &'a Shape {
    // `Chunk::unpack` has checked the index.
    &chunk.shapes[image.shape]
}
