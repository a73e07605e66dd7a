//! What the order of an agent's calls says of its transactions. It is kept as the calls arrive,
//! since a later one can raise or settle a doubt about an earlier.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use recant_shared::gate::Ruling;
use recant_shared::id::{PassId, Xid};
use recant_shared::session::{Call, Conversation, Finding};
use rusqlite::params;

use super::columns::{Columns, Json};
use super::{Result, Store};

/// How many later transactions that begin alike are compared with one that went unheard.
const RETRIES_COMPARED: u32 = 20;

/// A statement's fingerprint, and the rows that it reported.
type Asked = (Option<[u8; 8]>, Option<u64>);

impl Store {
    /// Gives the transactions whose findings may have changed.
    pub(super) fn follow_calls(
        &self,
        pass: PassId,
        calls: &[Call],
        rulings: &[Ruling],
    ) -> Result<BTreeSet<Xid>> {
        let (mut conversations, mut affected) = (HashMap::new(), BTreeSet::new());
        for call in calls {
            let conversation = match conversations.entry(call.connection) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.conversation(pass, call.connection)?),
            };
            let facts = call.ruling_in(rulings).into_iter().flat_map(|ruling| &ruling.facts);
            let tables = Json(Vec::from_iter(facts.flat_map(|facts| &facts.written)));
            // The agent went on writing where it had failed, so it has dealt with the failure.
            if call.has_written() && call.commands.iter().all(|command| command.sqlstate.is_none()) {
                let sql = "DELETE FROM mishaps WHERE pass = ?1 AND kind = 'half_done' AND (connection = ?2 OR EXISTS (
                               SELECT 1 FROM json_each(tables) failed JOIN json_each(?3) written USING (value)))
                           RETURNING xid";
                affected.extend(
                    self.all(sql, params![pass.0, call.connection, tables], |row| row.get(0).map(Xid))?,
                );
            }
            for (xid, finding) in conversation.follow(call) {
                let sql = "INSERT OR IGNORE INTO mishaps VALUES (?, ?, ?, ?, ?, NULL)";
                self.execute(sql, params![pass.0, xid.0, Json(finding), call.connection, tables])?;
                affected.insert(xid);
            }
        }
        for (connection, conversation) in conversations {
            let sql = "INSERT OR REPLACE INTO conversations VALUES (?, ?, ?)";
            self.execute(sql, params![pass.0, connection, Json(conversation)])?;
        }
        Ok(affected)
    }

    fn conversation(&self, pass: PassId, connection: u32) -> Result<Conversation> {
        let sql = "SELECT state FROM conversations WHERE pass = ? AND connection = ?";
        Ok(self.all(sql, params![pass.0, connection], |row| row.json(0))?.pop().unwrap_or_default())
    }

    /// Finds, and gives, the transactions that did again what had committed unheard.
    pub(super) fn find_retries(&self, pass: PassId) -> Result<Vec<Xid>> {
        let sql = "SELECT xid FROM mishaps JOIN transactions USING (pass, xid)
                   WHERE pass = ? AND kind = 'unheard' AND retry IS NULL AND json_array_length(record, '$.tables') > 0";
        let mut retries = Vec::new();
        for first in self.all(sql, [pass.0], |row| row.get(0).map(Xid))? {
            let sql = "SELECT DISTINCT later.xid
                       FROM (SELECT * FROM writes WHERE pass = ?1 AND xid = ?2 ORDER BY position, call LIMIT 1) first
                       JOIN writes later ON (later.pass, later.fingerprint) = (?1, first.fingerprint) AND later.at > first.at
                       JOIN transactions ON (transactions.pass, transactions.xid) = (?1, later.xid)
                       WHERE later.xid <> ?2 ORDER BY later.at LIMIT ?3";
            let asked = self.asked_in(pass, first)?;
            for later in
                self.all(sql, params![pass.0, first.0, RETRIES_COMPARED], |row| row.get(0).map(Xid))?
            {
                if self.asked_in(pass, later)? == asked {
                    let sql = "UPDATE mishaps SET retry = ? WHERE pass = ? AND xid = ? AND kind = 'unheard'";
                    self.execute(sql, params![later.0, pass.0, first.0])?;
                    let sql = "INSERT OR IGNORE INTO mishaps (pass, xid, finding) VALUES (?, ?, ?)";
                    self.execute(sql, params![pass.0, later.0, Json(Finding::doubling(first))])?;
                    retries.push(later);
                    break;
                }
            }
        }
        Ok(retries)
    }

    /// A transaction's statements and their counts. A retry that found its work done has other counts.
    fn asked_in(&self, pass: PassId, xid: Xid) -> Result<Vec<Asked>> {
        let sql = "SELECT fingerprint, rows FROM writes WHERE pass = ? AND xid = ? AND tag <> 'COMMIT'
                   ORDER BY position, call, command";
        self.all(sql, params![pass.0, xid.0], |row| Ok((row.get(0)?, row.maybe_number(1)?)))
    }

    pub(super) fn mishaps(&self, pass: PassId, xid: Xid) -> Result<Vec<Finding>> {
        let sql = "SELECT finding FROM mishaps WHERE pass = ? AND xid = ? ORDER BY finding";
        self.all(sql, params![pass.0, xid.0], |row| row.json(0))
    }
}
