//! What an undo of a session covers: the agent's work, as amended by reviewers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::TableChanges;
use super::{Action, Decision, Target, Transaction, Writer};
use crate::id::{DeviceId, RelationId, Xid};

/// A reviewer's standing choice about one part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub target: Target,
    pub included: bool,
    pub by: String,
    pub device: DeviceId,
    /// The log entry that made it.
    pub position: u64,
}

/// The smallest part with a choice wins. Choosing for a part forgets the choices inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    choices: BTreeMap<Target, Choice>,
}

impl Selection {
    /// Takes in a decision that the log holds, without a conflict, at `position`.
    pub fn apply(&mut self, decision: &Decision, by: &str, position: u64) {
        let Some((targets, included)) = effect(decision) else { return };
        self.choices.retain(|held, _| !held.parents().iter().any(|parent| targets.contains(parent)));
        for target in targets {
            self.choices.insert(
                target,
                Choice { target, included, by: by.to_owned(), device: decision.device, position },
            );
        }
    }

    /// An opposite choice about the same rows, made elsewhere, that the reviewer had not seen.
    pub fn contradiction(&self, decision: &Decision) -> Option<&Choice> {
        let (targets, included) = effect(decision)?;
        let around: BTreeSet<Target> = targets.iter().flat_map(|target| target.parents()).collect();
        self.choices().find(|choice| {
            let overlaps = targets.contains(&choice.target)
                || around.contains(&choice.target)
                || choice.target.parents().iter().any(|parent| targets.contains(parent));
            overlaps
                && choice.included != included
                && choice.position >= decision.seen
                && choice.device != decision.device
        })
    }

    pub fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.choices.values()
    }

    pub fn choice(&self, target: Target) -> Option<&Choice> {
        self.choices.get(&target)
    }

    pub fn includes_transaction(&self, xid: Xid, writer: Writer) -> bool {
        self.chosen(Target::Transaction { xid }).unwrap_or(writer == Writer::Agent)
    }

    pub fn includes_table(&self, xid: Xid, writer: Writer, relation: RelationId) -> bool {
        // Putting a whole table back only lifts its leave-out. It never takes in other writers.
        self.chosen(Target::TransactionTable { xid, relation }).unwrap_or_else(|| {
            self.chosen(Target::Table { relation }) != Some(false) && self.includes_transaction(xid, writer)
        })
    }

    pub fn includes_row(&self, xid: Xid, writer: Writer, relation: RelationId, change: u64) -> bool {
        self.chosen(Target::Row { xid, relation, change })
            .unwrap_or_else(|| self.includes_table(xid, writer, relation))
    }

    /// How many of a transaction's changes are covered.
    pub fn rows_included(&self, transaction: &Transaction, writer: Writer) -> u64 {
        transaction.tables.iter().map(|table| self.rows_included_of(transaction.xid, writer, table)).sum()
    }

    pub fn rows_included_of(&self, xid: Xid, writer: Writer, table: &TableChanges) -> u64 {
        let (relation, rows) = (table.relation, table.rows());
        let whole = self.includes_table(xid, writer, relation);
        let row = |change| Target::Row { xid, relation, change };
        let exceptions =
            self.choices.range(row(0)..=row(u64::MAX)).filter(|(_, choice)| choice.included != whole);
        let exceptions = exceptions.count() as u64;
        if whole { rows.saturating_sub(exceptions) } else { exceptions.min(rows) }
    }

    fn chosen(&self, target: Target) -> Option<bool> {
        self.choice(target).map(|choice| choice.included)
    }
}

impl FromIterator<Choice> for Selection {
    fn from_iter<I: IntoIterator<Item = Choice>>(choices: I) -> Self {
        Self { choices: choices.into_iter().map(|choice| (choice.target, choice)).collect() }
    }
}

fn effect(decision: &Decision) -> Option<(BTreeSet<Target>, bool)> {
    match &decision.action {
        Action::LeaveOut { targets } => Some((targets.iter().copied().collect(), false)),
        Action::PutBack { targets } => Some((targets.iter().copied().collect(), true)),
        Action::Note { .. } | Action::Reviewed { .. } | Action::Expect { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::{DecisionId, SessionId};

    const XID: Xid = Xid(5);
    const ORDERS: RelationId = RelationId(1);
    const TRANSACTION: Target = Target::Transaction { xid: XID };
    const ROW: Target = Target::Row { xid: XID, relation: ORDERS, change: 3 };

    fn decision(device: u8, seen: u64, included: bool, target: Target) -> Decision {
        let targets = vec![target];
        let action = if included { Action::PutBack { targets } } else { Action::LeaveOut { targets } };
        Decision {
            id: DecisionId::random(),
            session: SessionId([0; 8]),
            device: DeviceId([device; 8]),
            seen,
            action,
        }
    }

    fn after(choices: &[(bool, Target)]) -> Selection {
        let mut selection = Selection::default();
        for (position, (included, target)) in (10..).zip(choices) {
            selection.apply(&decision(1, 0, *included, *target), "first", position);
        }
        selection
    }

    #[test]
    fn only_the_agent_starts_included() {
        let included = [Writer::Agent, Writer::Other, Writer::Unknown]
            .map(|writer| after(&[]).includes_row(XID, writer, ORDERS, 0));
        assert_eq!(included, [true, false, false]);
    }

    #[test]
    fn the_smallest_part_wins_until_a_larger_one_is_chosen_again() {
        let selection = after(&[(false, TRANSACTION), (true, ROW)]);
        assert!(selection.includes_row(XID, Writer::Agent, ORDERS, 3));
        assert!(!selection.includes_row(XID, Writer::Agent, ORDERS, 4));
        assert!(!after(&[(true, ROW), (false, TRANSACTION)]).includes_row(XID, Writer::Agent, ORDERS, 3));
    }

    #[test]
    fn putting_a_table_back_takes_in_no_other_writer() {
        let table = Target::Table { relation: ORDERS };
        assert!(!after(&[(false, table)]).includes_row(XID, Writer::Agent, ORDERS, 0));
        let selection = after(&[(false, table), (true, table)]);
        assert!(selection.includes_row(XID, Writer::Agent, ORDERS, 0));
        assert!(!selection.includes_row(XID, Writer::Other, ORDERS, 0));
    }

    #[test]
    fn only_an_unseen_opposite_choice_from_another_device_contradicts() {
        let selection = after(&[(false, ROW)]);
        assert_eq!(selection.contradiction(&decision(2, 10, true, TRANSACTION)).unwrap().position, 10);
        assert!(selection.contradiction(&decision(2, 11, true, TRANSACTION)).is_none());
        assert!(selection.contradiction(&decision(1, 10, true, TRANSACTION)).is_none());
        assert!(selection.contradiction(&decision(2, 10, false, TRANSACTION)).is_none());
        assert!(
            selection.contradiction(&decision(2, 10, true, Target::Transaction { xid: Xid(6) })).is_none()
        );
    }
}
