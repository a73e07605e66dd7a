//! Other writers' transactions that committed while a connector's call ran, and so may be its doing.

use recant_shared::id::{PassId, SessionId};
use recant_shared::session::{CallSpan, Transaction};
use rusqlite::params;
use serde::Serialize;

use super::columns::Columns;
use super::{Result, Store};

/// Those of all the calls to one operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Candidates {
    /// The connector and the operation.
    pub during: String,
    pub transactions: u64,
    pub rows: u64,
}

impl Store {
    /// Gives the positions of the transactions that came before the span did, and may lie in it.
    pub(super) fn note_span(&self, span: &CallSpan) -> Result<Vec<u64>> {
        let (from, to) = (span.from.0.cast_signed(), span.to.0.cast_signed());
        let call = format!("{}/{}", span.server, span.tool);
        self.execute("INSERT INTO call_spans VALUES (?, ?, ?, ?)", params![span.pass.0, from, to, call])?;
        let sql = "SELECT position FROM transactions WHERE pass IS NULL AND lsn >= ? AND lsn < ?";
        self.all(sql, [from, to], |row| row.number(0))
    }

    /// The call that was running, or of several the first to end. What came through the gateway has a known writer.
    pub(super) fn call_during(&self, pass: PassId, transaction: &Transaction) -> Result<Option<String>> {
        if transaction.stamp.as_ref().is_some_and(|stamp| stamp.pass.is_some()) {
            return Ok(None);
        }
        let sql = "SELECT call FROM call_spans WHERE pass = ?1 AND ended > ?2 AND began <= ?2 ORDER BY ended LIMIT 1";
        Ok(self.all(sql, params![pass.0, transaction.commit_lsn.0.cast_signed()], |row| row.get(0))?.pop())
    }

    pub(super) fn candidates(&self, session: SessionId) -> Result<Vec<Candidates>> {
        let sql = "SELECT during, count(*), sum(rows) FROM members INDEXED BY candidates
                   WHERE session = ? AND during IS NOT NULL GROUP BY during ORDER BY 3 DESC";
        self.all(sql, [session.0], |row| {
            Ok(Candidates { during: row.get(0)?, transactions: row.number(1)?, rows: row.number(2)? })
        })
    }
}
