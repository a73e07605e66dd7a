//! One session as a reviewer works on it: its transactions, and what an undo would cover.

use std::collections::{BTreeSet, HashSet};

use recant_shared::id::{RelationId, SessionId};
use recant_shared::session::{AppliedUndo, Selection, TableName, Target, Writer};

use crate::store::{self, Member, Objections, Reviews, Store, Summary, ToolEntry};

pub struct Detail {
    pub summary: Summary,
    pub members: Vec<Member>,
    /// Oldest first.
    pub tool_calls: Vec<ToolEntry>,
    /// For each member, how many of its rows an undo covers.
    pub covered: Vec<u64>,
    pub reviews: Reviews,
    pub selection: Selection,
    pub expected: BTreeSet<RelationId>,
    pub tables: Vec<(RelationId, TableName)>,
    /// Each with whether it still stands.
    pub undos: Vec<(AppliedUndo, bool)>,
    pub objections: Objections,
    /// How many log entries all of this reflects.
    pub seen: u64,
}

impl Detail {
    pub fn load(store: &Store, id: SessionId) -> store::Result<Self> {
        store.snapshot(|| {
            let (summary, members, reviews) = (store.summary(id)?, store.members(id)?, store.reviews(id)?);
            let selection = reviews.selection();
            Ok(Self {
                covered: coverage(store, id, &members, &selection)?,
                expected: store.expected(summary.database_id)?,
                tool_calls: store.tool_calls_in(id)?,
                tables: store.tables(id)?,
                undos: store.undos_of(id)?,
                objections: store.objections(id, summary.pass)?,
                seen: store.status()?.entries,
                summary,
                members,
                reviews,
                selection,
            })
        })
    }

    pub fn covered_rows(&self) -> u64 {
        self.covered.iter().sum()
    }

    /// Whether an undo covers what the member at `index` did to the schema.
    pub fn covers_ddl(&self, index: usize) -> bool {
        let member = &self.members[index];
        member.is_ddl && self.selection.includes_transaction(member.xid, member.writer)
    }

    pub fn covers_any_ddl(&self) -> bool {
        (0..self.members.len()).any(|index| self.covers_ddl(index))
    }

    /// How much of some members an undo covers, and how much there is. A member's DDL counts as one.
    pub fn share(&self, indexes: &[usize]) -> (u64, u64) {
        let covered = indexes.iter().map(|&index| self.covered[index] + u64::from(self.covers_ddl(index)));
        let all =
            indexes.iter().map(|&index| self.members[index].rows + u64::from(self.members[index].is_ddl));
        (covered.sum(), all.sum())
    }

    /// Whether an undo would take back nothing of the member at `index`.
    pub fn is_left_out(&self, index: usize) -> bool {
        match &self.members[index] {
            Member { rows: 0, xid, writer, .. } => !self.selection.includes_transaction(*xid, *writer),
            _ => self.share(&[index]).0 == 0,
        }
    }

    pub fn table_name(&self, relation: RelationId) -> String {
        let known = self.tables.iter().find(|(other, _)| *other == relation);
        known.map_or_else(|| format!("table {relation}"), |(_, name)| name.to_string())
    }

    /// The indexes of the members for which `keep` holds, with neighbours by other writers grouped.
    pub fn runs(&self, keep: impl Fn(&Member) -> bool) -> Vec<Vec<usize>> {
        let mut runs: Vec<Vec<usize>> = Vec::new();
        let is_other = |index: usize| self.members[index].writer != Writer::Agent;
        let during = |index: usize| &self.members[index].during;
        for index in (0..self.members.len()).filter(|&index| keep(&self.members[index])) {
            match runs.last_mut() {
                Some(run) if is_other(index) && is_other(run[0]) && during(index) == during(run[0]) => {
                    run.push(index)
                }
                _ => runs.push(vec![index]),
            }
        }
        runs
    }
}

/// Only a transaction with a choice about some part of it has to be read in full.
fn coverage(
    store: &Store,
    id: SessionId,
    members: &[Member],
    selection: &Selection,
) -> store::Result<Vec<u64>> {
    let mut divided = HashSet::new();
    for choice in selection.choices() {
        match choice.target {
            Target::Transaction { .. } => {}
            Target::Table { relation } => divided.extend(store.writers_of(id, relation)?),
            Target::TransactionTable { xid, .. } | Target::Row { xid, .. } => divided.extend([xid]),
        }
    }
    let covered = |member: &Member| {
        Ok(if divided.contains(&member.xid) {
            selection.rows_included(&store.transaction(member.position)?, member.writer)
        } else if selection.includes_transaction(member.xid, member.writer) {
            member.rows
        } else {
            0
        })
    };
    members.iter().map(covered).collect()
}
