//! A session's transactions, and the calls behind them.

use std::collections::HashSet;
use std::rc::Rc;

use jiff::Timestamp;
use recant_shared::id::{Digest, PassId, RelationId, SessionId, Xid};
use recant_shared::session::{Call, Command, TableName, Transaction, Verdict, Write, Writer, account};
use rusqlite::params;
use rusqlite::types::FromSqlError;

use super::columns::Columns;
use super::{Result, Store};

/// A transaction as one session sees it; small enough to hold hundreds of thousands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its entry, for [`Store::transaction`].
    pub position: u64,
    pub xid: Xid,
    pub committed_at: Timestamp,
    pub writer: Writer,
    pub role: Option<Rc<str>>,
    pub application: Option<Rc<str>>,
    pub connection: Option<u32>,
    pub rows: u64,
    pub told: Option<u64>,
    pub verdict: Verdict,
    pub is_ddl: bool,
    /// The connector's call that was running when it committed, and so may have caused it.
    pub during: Option<Rc<str>>,
}

/// Where a call's text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StatementRef {
    pub chunk: Digest,
    pub index: usize,
}

/// A command's part in one transaction.
pub(super) struct Written {
    pub command: Command,
    pub has_no_where: bool,
    /// It was not rolled back to a savepoint.
    pub lasts: bool,
    pub statement: StatementRef,
    pub batch: i64,
    /// Among its call's commands.
    pub number: i64,
}

pub struct CallBatch {
    pub calls: Vec<Call>,
    pub statements: Digest,
}

impl Store {
    /// In commit order.
    pub fn members(&self, session: SessionId) -> Result<Vec<Member>> {
        self.members_between(session, 0, i64::MAX)
    }

    pub fn member(&self, session: SessionId, position: u64) -> Result<Option<Member>> {
        Ok(self.members_between(session, position.cast_signed(), position.cast_signed())?.pop())
    }

    fn members_between(&self, session: SessionId, first: i64, last: i64) -> Result<Vec<Member>> {
        let mut names: HashSet<Rc<str>> = HashSet::new();
        let mut shared = |name: Option<&str>| {
            let name = name?;
            let held = names.get(name).cloned().unwrap_or_else(|| name.into());
            names.insert(held.clone());
            Some(held)
        };
        let sql =
            "SELECT position, xid, committed_at, writer, role, application, connection, rows, told, verdict, is_ddl, during
                   FROM members WHERE session = ? AND position BETWEEN ? AND ? ORDER BY position";
        self.all(sql, params![session.0, first, last], |row| {
            Ok(Member {
                position: row.number(0)?,
                xid: Xid(row.get(1)?),
                committed_at: Timestamp::from_microsecond(row.get(2)?).map_err(FromSqlError::other)?,
                writer: row.json(3)?,
                role: shared(row.get_ref(4)?.as_str_or_null()?),
                application: shared(row.get_ref(5)?.as_str_or_null()?),
                connection: row.get(6)?,
                rows: row.number(7)?,
                told: row.maybe_number(8)?,
                verdict: row.json(9)?,
                is_ddl: row.get(10)?,
                during: shared(row.get_ref(11)?.as_str_or_null()?),
            })
        })
    }

    pub fn transaction(&self, position: u64) -> Result<Transaction> {
        self.one("SELECT record FROM transactions WHERE position = ?", [position.cast_signed()], |row| {
            row.json(0)
        })
    }

    /// The position of the newest before `position`, of any session. A table is named with or without its schema.
    pub fn transaction_before(&self, position: u64, table: Option<&str>) -> Result<Option<u64>> {
        // Only a saved table has a horizon, and looking for the word spares parsing every record.
        let sql = "SELECT position FROM transactions t WHERE position < ?1 AND (?2 IS NULL OR EXISTS (
                       SELECT 1 FROM changed_tables
                       WHERE position = t.position AND lower(?2) IN (lower(name), lower(schema || '.' || name)))
                     OR instr(record, 'horizon') AND EXISTS (
                       SELECT 1 FROM json_each(record, '$.schema.saved') WHERE lower(?2) IN (
                           lower(value ->> '$.table.name'),
                           lower((value ->> '$.table.schema') || '.' || (value ->> '$.table.name')))))
                   ORDER BY position DESC LIMIT 1";
        Ok(self.all(sql, params![position.cast_signed(), table], |row| row.number(0))?.pop())
    }

    /// Every table that changed in a session, under each name that it had.
    pub fn tables(&self, session: SessionId) -> Result<Vec<(RelationId, TableName)>> {
        let sql = "SELECT DISTINCT relation, schema, name FROM members JOIN changed_tables USING (position)
                   WHERE session = ? ORDER BY schema, name";
        self.all(sql, [session.0], |row| {
            Ok((RelationId(row.get(0)?), TableName { schema: row.get(1)?, name: row.get(2)? }))
        })
    }

    /// The transactions of a session that changed a table.
    pub fn writers_of(&self, session: SessionId, relation: RelationId) -> Result<Vec<Xid>> {
        let sql =
            "SELECT xid FROM members JOIN changed_tables USING (position) WHERE session = ? AND relation = ?";
        self.all(sql, params![session.0, relation.0], |row| row.get(0).map(Xid))
    }

    /// How many rows the agent was told of, and the calls that were not rolled back, each once.
    pub fn account(
        &self,
        pass: PassId,
        transaction: &Transaction,
    ) -> Result<(Option<u64>, Vec<StatementRef>)> {
        let (told, writes) = self.writes(pass, transaction)?;
        let mut statements: Vec<_> =
            writes.iter().filter(|write| write.lasts).map(|write| write.statement).collect();
        statements.dedup();
        Ok((told, statements))
    }

    /// The same count, and every command that wrote in the transaction.
    pub(super) fn writes(
        &self,
        pass: PassId,
        transaction: &Transaction,
    ) -> Result<(Option<u64>, Vec<Written>)> {
        let sql = "SELECT tag, rows, stamp, sqlstate, no_where, statements, call, position, command
                   FROM writes JOIN call_batches USING (position)
                   WHERE writes.pass = ? AND xid = ? ORDER BY writes.position, call, command";
        let xid = transaction.xid;
        let mut writes = self.all(sql, params![pass.0, xid.0], |row| {
            let writes = vec![Write { xid, stamp: row.get(2)? }];
            Ok(Written {
                command: Command {
                    tag: row.get(0)?,
                    rows: row.maybe_number(1)?,
                    sqlstate: row.get(3)?,
                    writes,
                },
                has_no_where: row.get(4)?,
                lasts: false,
                statement: StatementRef { chunk: Digest(row.get(5)?), index: row.number(6)? as usize },
                batch: row.get(7)?,
                number: row.get(8)?,
            })
        })?;
        let account = account(transaction, &Vec::from_iter(writes.iter().map(|write| write.command.clone())));
        account.lasting.iter().for_each(|&index| writes[index].lasts = true);
        // A count that falls short proves nothing if the calls that made up the rest may be lost.
        let sql = "SELECT EXISTS (SELECT 1 FROM lost_calls WHERE pass = ? AND xid = ?)";
        let falls_short = account.told.is_some_and(|told| told < transaction.rows());
        let is_doubtful = falls_short && self.one(sql, params![pass.0, xid.0], |row| row.get(0))?;
        Ok((account.told.filter(|_| !is_doubtful), writes))
    }

    /// The positions of the batches of calls made on a pass, in any of its sessions.
    pub fn batches_on(&self, pass: PassId) -> Result<Vec<u64>> {
        self.all("SELECT position FROM call_batches WHERE pass = ? ORDER BY 1", [pass.0], |row| row.number(0))
    }

    pub fn batches_in(&self, session: SessionId) -> Result<Vec<u64>> {
        self.all("SELECT position FROM call_batches WHERE session = ? ORDER BY 1", [session.0], |row| {
            row.number(0)
        })
    }

    pub fn call_batch(&self, position: u64) -> Result<CallBatch> {
        self.one(
            "SELECT calls, statements FROM call_batches WHERE position = ?",
            [position.cast_signed()],
            |row| Ok(CallBatch { calls: row.json(0)?, statements: Digest(row.get(1)?) }),
        )
    }
}
