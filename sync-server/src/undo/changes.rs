//! Reads the changes that matter to an undo out of a session's chunks.

use std::collections::{BTreeMap, HashMap, HashSet};

use deadpool_postgres::Client;
use futures_util::{Stream, TryStreamExt, future};
use recant_shared::chunk::{Change, Chunk, Image, RowChunk, Shape};
use recant_shared::id::{Digest, OrgId, RelationId, SessionId};
use recant_shared::ledger::Event;
use recant_shared::session::{Target, Transaction, Writer};
use tokio::task::block_in_place;

use super::buckets::Buckets;
use super::lineage::{Fate, Fated};
use super::rebuild::Router;
use super::scope::Scope;
use super::successors::Successors;
use crate::error::Result;
use crate::ledger::{Ledger, Topic};
use crate::schema::Moment;

pub struct Changes {
    pub shapes: Vec<Shape>,
    /// Of the shapes that a table has had, the one of its last change to be undone.
    pub current: HashMap<RelationId, usize>,
    pub buckets: Buckets<Fated>,
    pub router: Router,
    pub tally: Tally,
    successors: Successors,
    shape_numbers: HashMap<Digest, usize>,
    first_undone: HashMap<RelationId, Moment>,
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
    pub async fn read(ledger: &Ledger, client: &Client, scope: &Scope, router: Router) -> Result<Self> {
        let tally = Tally {
            manifest: Digest::ZERO,
            to_undo: 0,
            changes_left_out: 0,
            transactions_left_out: 0,
            includes_others: false,
        };
        let mut changes = Self {
            shapes: Vec::new(),
            current: HashMap::new(),
            buckets: Buckets::default(),
            router,
            tally,
            successors: Successors::load(client, scope.org, &scope.opened).await?,
            shape_numbers: HashMap::new(),
            first_undone: HashMap::new(),
        };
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
                let matters = |(relation, &rows)| {
                    rows > 0 && (tables_undone.contains(&relation) || changes.router.follows(relation))
                };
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
        for (relation, digest) in changes.router.copies() {
            let chunk = ledger.open_chunk(client, scope.org, digest).await?;
            block_in_place(|| changes.router.add_copy(relation, chunk))?;
        }
        Ok(changes)
    }

    /// Old values mean nothing in a table whose values a kept transaction has recomputed since.
    pub fn forget_recomputed(&mut self, recomputed: &BTreeMap<RelationId, Moment>) {
        self.current.retain(|relation, _| recomputed.get(relation) <= self.first_undone.get(relation));
    }

    fn add(&mut self, digest: Digest, mut chunk: RowChunk, writer: Writer, scope: &Scope) -> Result<()> {
        let views = self.router.views(&mut chunk.shapes);
        let relations: Vec<RelationId> = chunk.shapes.iter().map(|shape| shape.relation).collect();
        let numbers: Vec<usize> =
            chunk.shapes.into_iter().map(|shape| self.number(self.successors.follow(shape))).collect();
        let mut manifest = [self.tally.manifest.0, digest.0].concat();
        for (number, change) in (chunk.first..).zip(chunk.changes) {
            let (relation, moment) = (relations[change.latest().shape], (chunk.commit_lsn, number));
            let fate = scope.fate(chunk.xid, writer, relation, number);
            self.tally.to_undo += u64::from(fate == Fate::Undo);
            manifest.push(fate as u8);
            let Some(mut change) = self.router.route(&views, chunk.xid, moment, fate, change)? else {
                continue;
            };
            let mut renumber = |image: &mut Image| {
                image.shape = numbers[image.shape];
                let relation = self.shapes[image.shape].relation;
                if fate == Fate::Undo && self.current.insert(relation, image.shape).is_none() {
                    self.first_undone.insert(relation, moment);
                }
            };
            match &mut change {
                Change::Insert(image) | Change::Delete(image) => renumber(image),
                Change::Update { before, after } => [before, after].into_iter().for_each(renumber),
            }
            self.buckets.add_change(&Fated { id: (chunk.xid, number), fate, change }, &self.shapes)?;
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
