//! Reads a transaction's row changes a page at a time, opening only the chunks that hold the page.

use recant_shared::chunk::{Change, Image, RowChunk, Shape, Value};
use recant_shared::id::{RelationId, Xid};
use recant_shared::session::{ChunkRef, TableName, Target, Transaction};
use serde::Serialize;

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

/// Which of a transaction's changes to read.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub relation: Option<RelationId>,
    pub offset: u64,
    pub limit: usize,
    /// Values are cut to this many bytes, so that a page of huge rows stays small.
    pub value_bytes: usize,
}

impl RowChange {
    pub fn target(&self) -> Target {
        Target::Row { xid: self.xid, relation: self.relation, change: self.number }
    }

    fn new(chunk: &RowChunk, number: u64, change: &Change, value_bytes: usize) -> Self {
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

pub fn read(
    store: &Store,
    transaction: &Transaction,
    window: Window,
) -> store::Result<Cached<Vec<RowChange>>> {
    let wanted = |relation| window.relation.is_none_or(|wanted| wanted == relation);
    let held_by = |chunk: &ChunkRef| -> u64 {
        let counts = transaction.tables.iter().zip(&chunk.rows).filter(|(table, _)| wanted(table.relation));
        counts.map(|(_, &rows)| u64::from(rows)).sum()
    };
    let (mut skip, mut page) = (window.offset, Vec::new());
    for reference in &transaction.chunks {
        if page.len() == window.limit {
            break;
        }
        if let Some(rest) = skip.checked_sub(held_by(reference)) {
            skip = rest;
            continue;
        }
        let chunk: RowChunk = match store.chunk(reference.digest)? {
            Cached::Here(chunk) => chunk,
            absent => return Ok(absent.map(|_| page)),
        };
        let changes = (chunk.first..)
            .zip(&chunk.changes)
            .filter(|(_, change)| wanted(shape_of(&chunk, change.latest()).relation))
            .skip(std::mem::take(&mut skip) as usize)
            .take(window.limit - page.len());
        page.extend(
            changes.map(|(number, change)| RowChange::new(&chunk, number, change, window.value_bytes)),
        );
    }
    Ok(Cached::Here(page))
}

fn shape_of<'a>(chunk: &'a RowChunk, image: &Image) -> &'a Shape {
    // `Chunk::unpack` has checked the index.
    &chunk.shapes[image.shape]
}
