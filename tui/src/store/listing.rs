//! The order in which sessions are listed: those that need attention first, and then the newest.

use std::ops::Range;

use recant_shared::id::SessionId;

use super::columns::Columns;
use super::{Result, Store};

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub sessions: usize,
    pub needing_attention: usize,
}

impl Store {
    pub fn counts(&self) -> Result<Counts> {
        let sql = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM sessions WHERE needs_attention = 1)";
        self.one(sql, [], |row| {
            Ok(Counts { sessions: row.number(0)? as usize, needing_attention: row.number(1)? as usize })
        })
    }

    pub fn listed(&self, places: Range<usize>) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions ORDER BY needs_attention DESC, position DESC LIMIT ? OFFSET ?";
        self.all(sql, [places.len() as i64, places.start as i64], |row| row.get(0).map(SessionId))
    }

    pub fn place_in_list(&self, id: SessionId) -> Result<Option<usize>> {
        let sql = "SELECT (SELECT count(*) FROM sessions WHERE needs_attention > own.needs_attention)
                        + (SELECT count(*) FROM sessions WHERE needs_attention = own.needs_attention AND position > own.position)
                   FROM sessions own WHERE id = ?";
        Ok(self.all(sql, [id.0], |row| Ok(row.number(0)? as usize))?.pop())
    }

    /// Older than `current`, and after the oldest the newest.
    pub fn next_needing_attention(&self, current: Option<SessionId>) -> Result<Option<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE needs_attention = 1 AND id IS NOT ?1
                   ORDER BY position < (SELECT position FROM sessions WHERE id = ?1) DESC, position DESC LIMIT 1";
        Ok(self.all(sql, [current.map(|id| id.0)], |row| row.get(0).map(SessionId))?.pop())
    }

    /// Those with a decision that met another, or that the server refused. Newest first.
    pub fn disputed(&self) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE id IN (
                       SELECT session FROM decisions WHERE conflicts_with IS NOT NULL
                       UNION SELECT session FROM outbox WHERE rejected IS NOT NULL) ORDER BY position DESC";
        self.all(sql, [], |row| row.get(0).map(SessionId))
    }

    pub fn knows_agent(&self, agent: &str) -> Result<bool> {
        self.one("SELECT EXISTS (SELECT 1 FROM sessions WHERE opened ->> 'agent' = ?)", [agent], |row| {
            row.get(0)
        })
    }

    pub(super) fn unsettled(&self) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE needs_attention IS NULL LIMIT 1000";
        self.all(sql, [], |row| row.get(0).map(SessionId))
    }

    /// Runs at the end of every write.
    pub(super) fn settle_attention(&self) -> Result<()> {
        while let ids @ [_, ..] = &self.unsettled()?[..] {
            for session in self.summaries_of(ids)? {
                let values = (session.needs_attention, session.id.0);
                self.execute("UPDATE sessions SET needs_attention = ? WHERE id = ?", values)?;
            }
        }
        Ok(())
    }
}
