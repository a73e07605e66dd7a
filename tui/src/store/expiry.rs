//! Row values and statement text expire here as they do on the server.

use jiff::Timestamp;
use recant_shared::api::Settings;
use recant_shared::id::{Digest, SessionId};

use super::columns::Columns;
use super::{Result, Store};

impl Store {
    /// Erases a session's chunks, but for those that a session which has not expired names too.
    pub(super) fn expire(&self, session: SessionId) -> Result<()> {
        self.execute("UPDATE sessions SET expired = 1 WHERE id = ?", [session.0])?;
        let sql = "SELECT statements FROM call_batches WHERE session = ?1
                   UNION ALL SELECT chunk FROM tool_chunks WHERE session = ?1";
        let mut chunks = self.all(sql, [session.0], |row| row.get(0).map(Digest))?;
        let sql = "SELECT position FROM members WHERE session = ?";
        for position in self.all(sql, [session.0], |row| row.number(0))? {
            let (transaction, mut is_unwanted) = (self.transaction(position)?, true);
            for session in &transaction.sessions {
                let sql = "SELECT NOT EXISTS (SELECT 1 FROM sessions WHERE id = ? AND NOT expired)";
                is_unwanted &= self.one(sql, [session.0], |row| row.get::<_, bool>(0))?;
            }
            if is_unwanted {
                chunks.extend(transaction.chunks.iter().map(|chunk| chunk.digest));
            }
        }
        self.erase(&chunks)
    }

    /// For a reviewer who stays offline, and so never hears of an expiry. What the server still has
    /// can be fetched again.
    pub fn drop_old_chunks(&self, now: Timestamp) -> Result<()> {
        let sql =
            "SELECT coalesce((SELECT retention_seconds FROM settings ORDER BY position DESC LIMIT 1), ?)";
        let seconds: i64 =
            self.one(sql, [Settings::default().retention_seconds.cast_signed()], |row| row.get(0))?;
        let oldest = [now.as_second().saturating_sub(seconds)];
        // Looking first saves every command from waiting for the write lock.
        if self.one("SELECT EXISTS (SELECT 1 FROM bundles WHERE fetched_at < ?)", oldest, |row| row.get(0))? {
            self.execute("DELETE FROM bundles WHERE fetched_at < ?", oldest)?;
        }
        Ok(())
    }
}
