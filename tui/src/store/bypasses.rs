//! Sums of the writes that did not come through the gateway.

use jiff::Timestamp;
use recant_shared::id::SessionId;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Transaction;
use rusqlite::types::FromSqlError;
use rusqlite::{Row, params};
use serde::Serialize;

use super::columns::Columns;
use super::{Result, Store};

/// One writer's, on one database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Bypass {
    pub database: String,
    /// None for transactions that had no stamp.
    pub role: Option<String>,
    pub application: Option<String>,
    pub transactions: u64,
    pub rows: u64,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    /// A session that holds the last of them.
    pub last_session: SessionId,
}

impl Store {
    /// The latest writer first.
    pub fn bypasses(&self, database: Option<&str>) -> Result<Vec<Bypass>> {
        let exists = "SELECT ?1 IS NULL OR EXISTS (SELECT 1 FROM databases WHERE name = ?1)";
        if !self.one(exists, [database], |row| row.get::<_, bool>(0))? {
            return Err(Problem::new(Code::NotFound, "No database has that name.")
                .hint("See: recant db list")
                .into());
        }
        let sql = "SELECT name, nullif(role, ''), nullif(application, ''), transactions, rows, first_at, last_at, last_session
                   FROM bypasses JOIN databases ON id = database WHERE ?1 IS NULL OR name = ?1 ORDER BY last_at DESC";
        let time = |row: &Row, index: usize| -> rusqlite::Result<_> {
            Ok(Timestamp::from_microsecond(row.get(index)?).map_err(FromSqlError::other)?)
        };
        self.all(sql, [database], |row| {
            Ok(Bypass {
                database: row.get(0)?,
                role: row.get(1)?,
                application: row.get(2)?,
                transactions: row.number(3)?,
                rows: row.number(4)?,
                first_at: time(row, 5)?,
                last_at: time(row, 6)?,
                last_session: SessionId(row.get(7)?),
            })
        })
    }

    /// Once for each transaction, however many sessions saw it.
    pub(super) fn count_bypass(&self, transaction: &Transaction) -> Result<()> {
        let Some(session) = transaction.sessions.last() else { return Ok(()) };
        let (role, application) =
            transaction.stamp.as_ref().map_or(("", ""), |stamp| (&stamp.role, &stamp.application));
        let (rows, at) = (transaction.rows().cast_signed(), transaction.committed_at.as_microsecond());
        self.execute(
            "INSERT INTO bypasses SELECT database, ?2, ?3, 1, ?4, ?5, ?5, id FROM sessions WHERE id = ?1
             ON CONFLICT DO UPDATE SET transactions = transactions + 1, rows = rows + ?4, last_at = ?5, last_session = ?1",
            params![session.0, role, application, rows, at],
        )
    }
}
