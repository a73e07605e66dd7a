//! Sets a transaction's commands beside its changes, kind by kind. Two totals can agree by chance.

use super::{Command, Finding, ObjectId, TableChanges, Transaction, Verb, Verdict};
use crate::id::RelationId;

/// A command that was not rolled back.
pub struct Lasting {
    pub command: Command,
    pub has_no_where: bool,
}

/// `told` is the [`super::Account`]'s. Side effects in `expected` tables are passed over.
pub fn examine(
    transaction: &Transaction,
    commands: &[Lasting],
    told: Option<u64>,
    expected: impl Fn(RelationId) -> bool,
) -> Vec<Finding> {
    let failure = commands.iter().find_map(|lasting| lasting.command.sqlstate.clone());
    let mut findings: Vec<_> =
        failure.map(|sqlstate| Finding::FailedYetCommitted { sqlstate }).into_iter().collect();
    // MERGE has one count for all three kinds.
    if told.is_some() && told_of(commands, &["MERGE"]).is_none() {
        findings.extend(other_kinds(transaction, commands));
    }
    findings.extend(destroyed(transaction));
    for tag in ["UPDATE", "DELETE"] {
        let unbounded = commands.iter().filter(|lasting| lasting.has_no_where && lasting.command.tag == tag);
        // A table of one row, such as a version number, is written that way on purpose.
        let rows = sum(unbounded.filter_map(|lasting| lasting.command.rows).filter(|rows| *rows > 1));
        findings.extend((rows > 0).then(|| Finding::NoWhere { command: tag.to_owned(), rows }));
    }
    if Verdict::of_transaction(transaction, told, &expected) != Verdict::Matches {
        let surprising =
            transaction.tables.iter().filter(|table| table.side_effect && !expected(table.relation));
        findings.extend(surprising.map(|&TableChanges { ref table, inserted, updated, deleted, .. }| {
            Finding::SideEffect { table: table.clone(), inserted, updated, deleted }
        }));
    }
    findings
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// Nothing if there was no such command.
fn told_of(commands: &[Lasting], tags: &[&str]) -> Option<u64> {
    let of_kind = commands.iter().filter(|lasting| tags.contains(&lasting.command.tag.as_str()));
    of_kind.filter_map(|lasting| lasting.command.rows).reduce(u64::saturating_add)
}

fn other_kinds(transaction: &Transaction, commands: &[Lasting]) -> Vec<Finding> {
    let (inserts, updates, deletes) = (
        told_of(commands, &["INSERT", "COPY"]),
        told_of(commands, &["UPDATE"]),
        told_of(commands, &["DELETE"]),
    );
    // A view's trigger writes only tables that were not named, so those are counted if there are no others.
    let is_direct = transaction.tables.iter().any(|table| !table.side_effect);
    let changed = |only_named: bool, count: fn(&TableChanges) -> u64| {
        sum(transaction.tables.iter().filter(|table| !(only_named && table.side_effect)).map(count))
    };
    let (mut findings, mut spare_updates) =
        (Vec::new(), changed(is_direct, |table| table.updated).saturating_sub(updates.unwrap_or(0)));
    let shortfall = |command: &str, told: Option<u64>, count| {
        let changed = changed(false, count);
        told.filter(|told| *told > changed).map(|told| Finding::FellShort {
            command: command.to_owned(),
            told,
            changed,
        })
    };

    let (told, added) = (inserts.unwrap_or(0), changed(is_direct, |table| table.inserted));
    match told.saturating_sub(added).min(spare_updates) {
        0 => findings.extend(shortfall("INSERT", inserts, |table| table.inserted)),
        overwritten => {
            spare_updates -= overwritten;
            findings.push(Finding::Overwrote { told, added, overwritten });
        }
    }
    findings.extend(shortfall("UPDATE", updates, |table| table.updated));
    // Postgres answers DELETE 0 when a rule or a BEFORE trigger has done something else instead.
    let was_diverted = |told: &u64| match told {
        0 => is_direct && updates.is_none(),
        _ => *told > changed(is_direct, |table| table.deleted),
    };
    match deletes.filter(|told| spare_updates > 0 && was_diverted(told)) {
        Some(told) => findings.push(Finding::NotDeleted { told, updated: spare_updates }),
        None => findings.extend(shortfall("DELETE", deletes, |table| table.deleted)),
    }
    findings
}

fn destroyed(transaction: &Transaction) -> Vec<Finding> {
    let Some(work) = &transaction.schema else { return vec![] };
    let befell = |verb, relation| {
        let object = ObjectId::of_relation(relation);
        work.changes
            .iter()
            .any(|change| (change.verb, change.object) == (verb, object) && change.kind == "table")
    };
    // Truncated rows are recorded as deleted, and a dropped table's as a copy.
    let truncated = (transaction.tables.iter().filter(|table| befell(Verb::Emptied, table.relation)))
        .map(|changes| (&changes.table, changes.deleted, false));
    let dropped = (work.saved.iter().filter(|saved| befell(Verb::Dropped, saved.relation)))
        .map(|saved| (&saved.table, saved.rows, true));
    (truncated.chain(dropped).filter(|(_, rows, _)| *rows > 0))
        .map(|(table, rows, dropped)| Finding::Destroyed { table: table.clone(), rows, dropped })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::{Digest, Lsn, Xid};
    use crate::session::TableName;

    /// Each table is its inserts, updates and deletes. Only the first was named.
    fn said(commands: &[(&str, u64)], tables: &[[u64; 3]]) -> Vec<String> {
        let table = |(relation, &[inserted, updated, deleted]): (u32, &[u64; 3])| TableChanges {
            relation: RelationId(relation),
            shape: Digest::ZERO,
            table: TableName { schema: "public".into(), name: "t".into() },
            inserted,
            updated,
            deleted,
            side_effect: relation > 0,
        };
        let transaction = Transaction {
            sessions: vec![],
            xid: Xid(9),
            commit_lsn: Lsn(1),
            committed_at: jiff::Timestamp::UNIX_EPOCH,
            stamp: None,
            tables: (0..).zip(tables).map(table).filter(|table| table.rows() > 0).collect(),
            chunks: vec![],
            schema: None,
        };
        let lasting = |&(tag, rows): &(&str, u64)| Lasting {
            command: Command { tag: tag.into(), rows: Some(rows), ..Command::default() },
            has_no_where: false,
        };
        let (told, commands) =
            (commands.iter().map(|told| told.1).sum(), Vec::from_iter(commands.iter().map(lasting)));
        examine(&transaction, &commands, Some(told), |_| true).iter().map(Finding::to_string).collect()
    }

    #[test]
    fn equal_totals_do_not_hide_another_kind_of_change() {
        assert_eq!(
            said(&[("UPDATE", 2), ("INSERT", 4)], &[[1, 5, 0]]),
            ["told INSERT 4: 1 added, 3 overwritten"]
        );
        assert_eq!(
            said(&[("INSERT", 2)], &[[1, 1, 0], [2, 0, 0]]),
            ["told INSERT 2: 1 added, 1 overwritten"]
        );
        assert_eq!(
            said(&[("DELETE", 1)], &[[0; 3], [0, 1, 0]]),
            ["told DELETE 1, but it was an update of 1 row"]
        );
        assert_eq!(
            said(&[("UPDATE", 3)], &[[0; 3], [3, 0, 0]]),
            ["told UPDATE 3, but that happened to 0 rows"]
        );
    }

    #[test]
    fn ordinary_work_gives_no_finding() {
        let none: [&str; 0] = [];
        assert_eq!(said(&[("INSERT", 1), ("UPDATE", 2), ("DELETE", 0)], &[[1, 2, 0]]), none);
        assert_eq!(said(&[("INSERT", 1), ("MERGE", 3)], &[[1, 2, 1]]), none);
        assert_eq!(said(&[("INSERT", 2)], &[[0; 3], [2, 0, 0]]), none);
        assert_eq!(said(&[("DELETE", 0)], &[[0; 3], [0, 1, 0]]), none);
        assert_eq!(said(&[("DELETE", 1)], &[[0, 3, 1]]), none);
    }
}
