//! What a session's record says about the schema, sorted into what is to be undone and what is kept.

use std::collections::{BTreeMap, BTreeSet};

use deadpool_postgres::Client;
use futures_util::TryStreamExt;
use recant_shared::id::{RelationId, Xid};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{ColumnFate, ObjectId, SavedTable, SchemaWork, Transaction, Writer};

use crate::error::Result;
use crate::ledger::Topic;
use crate::schema::{Claims, Moment};
use crate::undo::lineage::Fate;
use crate::undo::scope::Scope;

#[derive(Default)]
pub struct History {
    pub undone: Claims,
    pub kept: Claims,
    /// The transactions whose DDL is to be undone.
    pub transactions: Vec<Xid>,
    pub includes_others: bool,
    /// What the DDL to be undone did to columns.
    pub columns: BTreeMap<(RelationId, i16), Vec<(Moment, ColumnFate)>>,
    /// The first copy of each table, unless it had lost something unsaved by then.
    pub copies: BTreeMap<RelationId, Copy>,
    /// Tables whose values a kept transaction recomputed, and when it last did.
    pub recomputed: BTreeMap<RelationId, Moment>,
    /// Every position saved of each sequence by the transactions to be undone.
    pub positions: BTreeMap<RelationId, Vec<i64>>,
    /// Sequences that a kept transaction may have set back on purpose.
    pub kept_positions: BTreeSet<RelationId>,
    /// How kept transactions named the objects that they changed.
    pub kept_labels: BTreeMap<ObjectId, String>,
    spoiled: BTreeSet<RelationId>,
    agents_left_out: Option<Xid>,
    agents_included: bool,
}

#[derive(Clone)]
pub struct Copy {
    pub moment: Moment,
    pub saved: SavedTable,
}

impl History {
    pub async fn read(client: &Client, scope: &Scope) -> Result<Self> {
        let mut history = Self::default();
        let mut records = Topic::Schema.records(client, scope.org, scope.opened.session);
        while let Some(record) = records.try_next().await? {
            if let Event::Transaction(transaction) = record.event
                && let Some(work) = &transaction.schema
            {
                let writer = transaction.writer(scope.opened.pass);
                history.add(&transaction, work, writer, scope.schema_fate(transaction.xid, writer));
            }
        }
        Ok(history)
    }

    /// A migration cannot be half undone.
    pub fn objection(&self) -> Option<Problem> {
        let left_out = self.agents_left_out.filter(|_| self.agents_included)?;
        let message = format!(
            "The agent's schema changes are undone together, and transaction {left_out} is left out."
        );
        Some(
            Problem::new(Code::Conflict, message)
                .hint("Put it back, or leave out every transaction that changed the schema."),
        )
    }

    pub fn leaves_agents_out(&self) -> bool {
        self.agents_left_out.is_some()
    }

    fn add(&mut self, transaction: &Transaction, work: &SchemaWork, writer: Writer, fate: Fate) {
        let at = |after| (transaction.commit_lsn, after);
        self.spoiled.extend(work.unsaved.iter().filter(|table| !table.emptied).map(|table| table.relation));
        for saved in work.saved.iter().filter(|saved| !self.spoiled.contains(&saved.relation)) {
            self.copies
                .entry(saved.relation)
                .or_insert(Copy { moment: at(saved.after), saved: saved.clone() });
        }
        if fate != Fate::Undo {
            self.kept.add(transaction);
            // The copy would bring back rows that were since emptied out unrecorded.
            work.unsaved
                .iter()
                .filter(|table| table.emptied)
                .for_each(|table| drop(self.copies.remove(&table.relation)));
            self.kept_positions.extend(work.positions.iter().map(|position| position.sequence));
            for change in &work.changes {
                self.kept_labels.entry(change.object).or_insert(format!("{} {}", change.kind, change.name));
            }
            let recomputed = work.columns.iter().filter(|column| column.fate == ColumnFate::Recomputed);
            self.recomputed.extend(recomputed.map(|column| (column.relation, at(column.after))));
            if work.is_ddl() && writer == Writer::Agent && fate == Fate::Keep {
                self.agents_left_out = Some(transaction.xid);
            }
            return;
        }
        self.undone.add(transaction);
        for column in &work.columns {
            self.columns
                .entry((column.relation, column.attnum))
                .or_default()
                .push((at(column.after), column.fate));
        }
        for position in &work.positions {
            self.positions.entry(position.sequence).or_default().push(position.value);
        }
        if work.is_ddl() {
            self.transactions.push(transaction.xid);
            self.agents_included |= writer == Writer::Agent;
            self.includes_others |= writer != Writer::Agent;
        }
    }
}
