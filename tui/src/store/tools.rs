//! Calls to tools, as their latest records have them.

use jiff::Timestamp;
use recant_shared::id::{Digest, SessionId};
use recant_shared::tool::{Fate, ToolRecord};
use rusqlite::params;

use super::columns::{Columns, Json};
use super::{Result, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolEntry {
    pub record: ToolRecord,
    pub session: Option<SessionId>,
    /// Where its arguments and its answer are.
    pub chunk: Digest,
    pub place: usize,
}

impl Store {
    /// A call stays in the session in which it started, even if that was cut while it ran.
    pub(super) fn add_tool_calls(
        &self,
        session: Option<SessionId>,
        calls: &[ToolRecord],
        chunk: Digest,
    ) -> Result<()> {
        let session = session.map(|session| session.0);
        self.execute("INSERT INTO tool_chunks VALUES (?, ?)", params![session, chunk.0])?;
        let upsert = "INSERT INTO tool_calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                      ON CONFLICT (id) DO UPDATE SET record = ?5, chunk = ?6, place = ?7";
        for (place, call) in (0_i64..).zip(calls) {
            let at = call.at.as_microsecond();
            self.execute(upsert, params![call.id.0, session, call.server, at, Json(call), chunk.0, place])?;
        }
        Ok(())
    }

    /// Oldest first.
    pub fn tool_calls_in(&self, session: SessionId) -> Result<Vec<ToolEntry>> {
        self.all(
            "SELECT record, session, chunk, place FROM tool_calls WHERE session = ? ORDER BY at",
            [session.0],
            entry,
        )
    }

    pub(super) fn contradicted_calls(&self, session: SessionId) -> Result<u64> {
        let sql = "SELECT count(*) FROM tool_calls WHERE session = ? AND record -> 'fate' = ?";
        self.one(sql, params![session.0, Json(Fate::Contradicted)], |row| row.number(0))
    }

    /// Newest first, of those whose id starts with `prefix`.
    pub fn tool_calls(&self, server: Option<&str>, prefix: &str, limit: u32) -> Result<Vec<ToolEntry>> {
        let sql = "SELECT record, session, chunk, place FROM tool_calls
                   WHERE server = coalesce(?, server) AND instr(lower(hex(id)), ?) = 1 ORDER BY at DESC LIMIT ?";
        self.all(sql, params![server, prefix, limit], entry)
    }

    /// When the server last started after going down with calls that may not have been logged.
    pub fn tool_calls_lost(&self) -> Result<Option<Timestamp>> {
        Ok(self
            .all("SELECT at FROM lost_tool_calls ORDER BY position DESC LIMIT 1", [], |row| row.json(0))?
            .pop())
    }

    /// It grows whenever the log says something of a pin.
    pub fn pin_changes(&self) -> Result<u64> {
        self.one("SELECT coalesce(max(position), 0) FROM pin_changes", [], |row| row.number(0))
    }
}

fn entry(row: &rusqlite::Row) -> rusqlite::Result<ToolEntry> {
    Ok(ToolEntry {
        record: row.json(0)?,
        session: row.get::<_, Option<_>>(1)?.map(SessionId),
        chunk: Digest(row.get(2)?),
        place: row.number(3)? as usize,
    })
}
