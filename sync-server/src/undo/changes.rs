//! Reads the changes that matter to an undo out of a session's chunks.

use std::collections::{HashMap, HashSet};

use deadpool_postgres::Client;
use futures_util::{Stream, TryStreamExt, future};
use recant_shared::chunk::{Change, Chunk, RowChunk, Shape};
use recant_shared::id::{Digest, OrgId, RelationId, SessionId};
use recant_shared::ledger::Event;
use recant_shared::session::{Target, Transaction, Writer};
use tokio::task::block_in_place;

use super::buckets::Buckets;
use super::lineage::{Fate, Fated};
use super::scope::Scope;
use crate::error::Result;
use crate::ledger::{Ledger, Topic};

pub struct Changes {
    pub shapes: Vec<Shape>,
    pub buckets: Buckets,
    pub tally: Tally,
    shape_numbers: HashMap<Digest, usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// Commits to every chunk that was read and to the fate of each change in it.
    pub manifest: Digest,
    pub to_undo: u64,
    /// The agent's changes that reviewers left out.
    pub changes_left_out: u64,
    pub transactions_left_out: u64,
    /// Some of another writer's changes were put back.
    pub includes_others: bool,
}

pub fn transactions(
    client: &Client,
    org: OrgId,
    session: SessionId,
) -> impl Stream<Item = Result<Transaction>> + Unpin + '_ {
    Topic::Transactions.records(client, org, session).try_filter_map(|record| {
        future::ok(if let Event::Transaction(transaction) = record.event { Some(transaction) } else { None })
    })
}

impl Changes {
    pub async fn read(ledger: &Ledger, client: &Client, scope: &Scope) -> Result<Self> {
        let tally = Tally {
            manifest: Digest::ZERO,
            to_undo: 0,
            changes_left_out: 0,
            transactions_left_out: 0,
            includes_others: false,
        };
        let mut changes =
            Self { shapes: Vec::new(), buckets: Buckets::new(), tally, shape_numbers: HashMap::new() };
        let chosen_rows: HashSet<_> = (scope.selection.choices())
            .filter_map(|choice| match choice.target {
                Target::Row { xid, relation, .. } if choice.included => Some((xid, relation)),
                _ => None,
            })
            .collect();
        // A kept write matters only after the undo's first change in the same table.
        let mut tables_undone = HashSet::new();
        let mut transactions = transactions(client, scope.org, scope.opened.session);
        while let Some(transaction) = transactions.try_next().await? {
            let (xid, writer) = (transaction.xid, transaction.writer(scope.opened.pass));
            changes.tally.count(&transaction, writer, scope.selection.rows_included(&transaction, writer));
            let relations = || transaction.tables.iter().map(|table| table.relation);
            let is_chosen = |&relation: &RelationId| {
                scope.selection.includes_table(xid, writer, relation)
                    || chosen_rows.contains(&(xid, relation))
            };
            tables_undone.extend(relations().filter(is_chosen));
            for chunk in &transaction.chunks {
                let matters = |(relation, &rows)| rows > 0 && tables_undone.contains(&relation);
                // A row that moves out of such a table is listed under the one it moves to.
                if writer == Writer::Agent && !tables_undone.is_empty()
                    || relations().zip(&chunk.rows).any(matters)
                {
                    let packed = ledger.chunk(client, scope.org, chunk.digest).await?;
                    block_in_place(|| {
                        changes.add(chunk.digest, RowChunk::unpack(chunk.digest, &packed)?, writer, scope)
                    })?;
                }
            }
        }
        Ok(changes)
    }

    fn add(&mut self, digest: Digest, chunk: RowChunk, writer: Writer, scope: &Scope) -> Result<()> {
        let numbers: Vec<usize> = chunk.shapes.into_iter().map(|shape| self.number(shape)).collect();
        let mut manifest = [self.tally.manifest.0, digest.0].concat();
        for (number, mut change) in (chunk.first..).zip(chunk.changes) {
            match &mut change {
                Change::Insert(image) | Change::Delete(image) => image.shape = numbers[image.shape],
                Change::Update { before, after } => {
                    (before.shape, after.shape) = (numbers[before.shape], numbers[after.shape])
                }
            }
            let fate = scope.fate(chunk.xid, writer, self.shapes[change.latest().shape].relation, number);
            self.tally.to_undo += u64::from(fate == Fate::Undo);
            manifest.push(fate as u8);
            self.buckets.add(&Fated { id: (chunk.xid, number), fate, change }, &self.shapes)?;
        }
        self.tally.manifest = Digest::of(&manifest);
        Ok(())
    }

    fn number(&mut self, shape: Shape) -> usize {
        *self.shape_numbers.entry(shape.id()).or_insert_with(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        })
    }
}

impl Tally {
    fn count(&mut self, transaction: &Transaction, writer: Writer, included: u64) {
        self.transactions_left_out += u64::from(included == 0 && transaction.rows() > 0);
        match writer {
            Writer::Agent => self.changes_left_out += transaction.rows().saturating_sub(included),
            Writer::Other | Writer::Unknown => self.includes_others |= included > 0,
        }
    }
}
