//! Whether what the agent was told is what Postgres changed.

use serde::{Deserialize, Serialize};

use super::{Command, Transaction};
use crate::id::RelationId;

/// Ordered by how much attention it needs, so a session's verdict is the greatest of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Matches,
    CannotCheck,
    Mismatch,
}

/// The agent's side of one transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    /// Indexes of the commands that were not rolled back to a savepoint.
    pub lasting: Vec<usize>,
    /// The rows it was told of, unless one of its writes came with no count.
    pub told: Option<u64>,
}

/// `commands` are the calls' commands that wrote in `transaction`, in the order they ran.
pub fn account(transaction: &Transaction, commands: &[Command]) -> Account {
    let last_stamp = transaction.stamp.as_ref().map_or(0, |stamp| stamp.count);
    let mut lasting: Vec<(usize, u32)> = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let Some(write) = command.writes.iter().find(|write| write.xid == transaction.xid) else {
            continue;
        };
        while lasting.pop_if(|(_, stamp)| *stamp >= write.stamp).is_some() {}
        lasting.push((index, write.stamp));
    }
    lasting.retain(|(_, stamp)| *stamp <= last_stamp);

    let seen_from_start = matches!(lasting.first(), Some((_, 1)));
    let told = lasting.iter().try_fold(0, |sum: u64, (index, _)| sum.checked_add(told(&commands[*index])?));
    Account {
        lasting: lasting.into_iter().map(|(index, _)| index).collect(),
        told: told.filter(|_| seen_from_start),
    }
}

fn told(command: &Command) -> Option<u64> {
    match command.tag.as_str() {
        "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "COPY" => command.rows,
        // These only run deferred triggers, whose rows nobody is told of.
        "COMMIT" | "SET CONSTRAINTS" | "PREPARE TRANSACTION" => Some(0),
        // An extension's script may write rows.
        "CREATE EXTENSION" | "ALTER EXTENSION" => None,
        "COMMENT" | "GRANT" | "REVOKE" => Some(0),
        tag if ["CREATE ", "ALTER ", "DROP "].iter().any(|verb| tag.starts_with(verb)) => Some(0),
        _ => None,
    }
}

impl Verdict {
    /// For one of the agent's transactions. Side effects in `expected` tables are not counted.
    pub fn of_transaction(
        transaction: &Transaction,
        told: Option<u64>,
        expected: impl Fn(RelationId) -> bool,
    ) -> Self {
        let excused: u64 = (transaction.tables.iter())
            .filter(|table| table.side_effect && expected(table.relation))
            .fold(0, |sum: u64, table| sum.saturating_add(table.rows()));
        match told {
            None if transaction.rows() == 0 => Self::Matches,
            None => Self::CannotCheck,
            Some(told) if told == transaction.rows() || told == transaction.rows() - excused => Self::Matches,
            Some(_) => Self::Mismatch,
        }
    }

    /// `by_others_alone` means that the database changed, and none of it through the gateway. An agent
    /// that has a service write for it looks the same as one that only reads beside a busy one.
    pub fn of_session(
        transactions: impl IntoIterator<Item = Self>,
        complete: bool,
        by_others_alone: bool,
    ) -> Self {
        let floor = if complete && !by_others_alone { Self::Matches } else { Self::CannotCheck };
        transactions.into_iter().fold(floor, Self::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::{Digest, Lsn, Xid};
    use crate::session::{Stamp, TableChanges, TableName, Write};

    fn transaction(stamps: u32, named: u64, side_effects: u64) -> Transaction {
        let table = |relation, updated, side_effect| TableChanges {
            relation: RelationId(relation),
            shape: Digest::ZERO,
            table: TableName { schema: "public".into(), name: "t".into() },
            inserted: 0,
            updated,
            deleted: 0,
            side_effect,
        };
        Transaction {
            schema: None,
            sessions: vec![],
            xid: Xid(9),
            commit_lsn: Lsn(1),
            committed_at: jiff::Timestamp::UNIX_EPOCH,
            stamp: Some(Stamp {
                pass: None,
                role: "app".into(),
                application: String::new(),
                connection: 1,
                count: stamps,
            }),
            tables: vec![table(1, named, false), table(2, side_effects, true)],
            chunks: vec![],
        }
    }

    fn command(tag: &str, rows: u64, stamp: u32) -> Command {
        Command {
            tag: tag.into(),
            rows: Some(rows),
            sqlstate: None,
            writes: vec![Write { xid: Xid(9), stamp }],
        }
    }

    #[test]
    fn commands_rolled_back_to_a_savepoint_are_not_counted() {
        let commands = [
            command("UPDATE", 1, 1),
            command("DELETE", 500, 2),
            command("INSERT", 2, 2),
            command("DELETE", 70, 3),
        ];
        assert_eq!(account(&transaction(2, 3, 0), &commands), Account { lasting: vec![0, 2], told: Some(3) });
    }

    #[test]
    fn a_select_that_writes_tells_no_count() {
        assert_eq!(account(&transaction(1, 2, 0), &[command("SELECT", 1, 1)]).told, None);
    }

    #[test]
    fn a_transaction_whose_first_call_is_missing_has_no_count() {
        assert_eq!(account(&transaction(2, 2, 0), &[command("UPDATE", 1, 2)]).told, None);
    }

    #[test]
    fn an_expected_table_excuses_only_its_side_effects() {
        let fan_out = transaction(2, 1, 300);
        assert_eq!(Verdict::of_transaction(&fan_out, Some(1), |_| false), Verdict::Mismatch);
        assert_eq!(
            Verdict::of_transaction(&fan_out, Some(1), |table| table == RelationId(2)),
            Verdict::Matches
        );
        assert_eq!(Verdict::of_transaction(&transaction(2, 5, 300), Some(1), |_| true), Verdict::Mismatch);
    }

    #[test]
    fn a_gap_or_a_bypass_never_reads_as_a_match() {
        assert_eq!(Verdict::of_session([Verdict::Matches], true, false), Verdict::Matches);
        assert_eq!(Verdict::of_session([Verdict::Matches], false, false), Verdict::CannotCheck);
        assert_eq!(Verdict::of_session([], true, true), Verdict::CannotCheck);
        assert_eq!(Verdict::of_session([Verdict::Mismatch], false, false), Verdict::Mismatch);
    }
}
