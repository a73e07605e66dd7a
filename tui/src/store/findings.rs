//! What is known of the agent's transactions beyond their totals, and how well.

use std::collections::BTreeSet;

use recant_shared::gate::Ruling;
use recant_shared::id::{PassId, RelationId, SessionId};
use recant_shared::session::{
    Call, Caveat, Evidence, Finding, Lasting, Notifier, Transaction, Verdict, Writer, examine,
};
use rusqlite::params;
use serde::Serialize;

use super::columns::{Columns, Json};
use super::{Result, Store};

const GRAVEST_KEPT: u32 = 5;

/// A finding as a report gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Found {
    pub transaction: String,
    #[serde(flatten)]
    pub finding: Finding,
    pub message: String,
}

impl Store {
    /// Gives what the agent was told of a transaction of its own, the verdict and the findings.
    pub(super) fn examine(
        &self,
        pass: PassId,
        transaction: &Transaction,
        expected: &BTreeSet<RelationId>,
    ) -> Result<(Option<u64>, Verdict, Vec<Finding>)> {
        let (told, writes) = self.writes(pass, transaction)?;
        let (mut lasting, xid) = (Vec::new(), transaction.xid);
        self.execute("DELETE FROM taken_back WHERE pass = ? AND xid = ?", params![pass.0, xid.0])?;
        for write in writes {
            if write.lasts {
                lasting.push(Lasting { command: write.command, has_no_where: write.has_no_where });
            } else {
                let place = params![pass.0, xid.0, write.batch, write.statement.index as i64, write.number];
                self.execute("INSERT INTO taken_back VALUES (?, ?, ?, ?, ?)", place)?;
            }
        }
        let expected = |table| expected.contains(&table);
        let mut findings = examine(transaction, &lasting, told, expected);
        if transaction.rows() > 0 {
            findings.extend(self.mishaps(pass, xid)?);
        }
        findings.sort_by_key(Finding::rank);
        findings.dedup();
        let by_count = Verdict::of_transaction(transaction, told, expected);
        Ok((told, findings.iter().map(Finding::verdict).fold(by_count, Verdict::max), findings))
    }

    pub(super) fn keep_findings(
        &self,
        session: SessionId,
        position: i64,
        findings: &[Finding],
    ) -> Result<()> {
        self.execute(
            "DELETE FROM findings WHERE session = ? AND position = ?",
            params![session.0, position],
        )?;
        (0_i64..).zip(findings).try_for_each(|(number, finding)| {
            let values = params![session.0, position, number, finding.rank(), Json(finding)];
            self.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?)", values)
        })
    }

    /// Those of the transaction at `position`, gravest first.
    pub fn findings(&self, session: SessionId, position: u64) -> Result<Vec<Found>> {
        let sql = "SELECT xid, finding FROM findings JOIN members USING (session, position)
                   WHERE session = ? AND position = ? ORDER BY number";
        self.all(sql, params![session.0, position.cast_signed()], found)
    }

    /// A session's gravest few, and how many it has.
    pub(super) fn gravest_findings(&self, session: SessionId) -> Result<(Vec<Found>, u64)> {
        let sql = "SELECT xid, finding FROM findings JOIN members USING (session, position)
                   WHERE session = ? ORDER BY rank, position, number LIMIT ?";
        let count =
            self.one("SELECT count(*) FROM findings WHERE session = ?", [session.0], |row| row.number(0))?;
        Ok((self.all(sql, params![session.0, GRAVEST_KEPT], found)?, count))
    }

    /// For the call at `index` of the batch at `position`. A write is proven if it lasted, in a
    /// transaction that one of its pass's complete sessions holds.
    pub fn evidence(&self, position: u64, index: usize, call: &Call) -> Result<Evidence> {
        let sql = "SELECT EXISTS (
                       SELECT 1 FROM call_batches batch
                       JOIN transactions committed ON (committed.pass, committed.xid) = (batch.pass, ?4)
                       JOIN json_each(committed.record, '$.sessions') holder
                       JOIN sessions ON sessions.id = unhex(holder.value)
                       WHERE batch.position = ?1 AND unhex(opened ->> 'pass') = batch.pass AND sealed_at IS NOT NULL
                           AND NOT EXISTS (SELECT 1 FROM gaps WHERE gaps.session = sessions.id)
                           AND NOT EXISTS (SELECT 1 FROM taken_back back WHERE
                               (back.pass, back.xid, back.position, back.call, back.command) = (batch.pass, ?4, ?1, ?2, ?3)))";
        for (number, command) in (0_i64..).zip(&call.commands) {
            for write in &command.writes {
                let place = params![position.cast_signed(), index as i64, number, write.xid.0];
                if self.one(sql, place, |row| row.get(0))? {
                    return Ok(Evidence::Proven);
                }
            }
        }
        Ok(Evidence::Claimed)
    }

    pub(super) fn note_functions(&self, session: SessionId, rulings: &[Ruling]) -> Result<()> {
        let mut functions =
            rulings.iter().flat_map(|ruling| &ruling.facts).flat_map(|facts| &facts.functions);
        functions.try_for_each(|name| {
            self.execute("INSERT OR IGNORE INTO called VALUES (?, ?)", params![session.0, name])
        })
    }

    /// Gives the session a caveat for each notifier that its agent set off.
    pub(super) fn note_notifiers(
        &self,
        session: SessionId,
        position: i64,
        notifiers: &[Notifier],
    ) -> Result<()> {
        let mut names = BTreeSet::new();
        for notifier in notifiers {
            let sql = "SELECT EXISTS (SELECT 1 FROM called WHERE session = ? AND function = ?)";
            match notifier.relation {
                None if self.one(sql, params![session.0, notifier.name], |row| row.get(0))? => {
                    names.insert(format!("function {}", notifier.name));
                }
                Some(relation) if self.sets_off(session, relation, notifier)? => {
                    names.insert(notifier.name.clone());
                }
                _ => {}
            }
        }
        if names.is_empty() {
            return Ok(());
        }
        let caveat = Caveat::Notifiers { names: names.into_iter().collect() };
        self.execute("INSERT INTO caveats VALUES (?, ?, ?)", params![session.0, position, Json(caveat)])
    }

    fn sets_off(&self, session: SessionId, relation: RelationId, notifier: &Notifier) -> Result<bool> {
        let sql = "SELECT position FROM members JOIN changed_tables USING (position)
                   WHERE session = ? AND writer = ? AND relation = ?";
        for position in
            self.all(sql, params![session.0, Json(Writer::Agent), relation.0], |row| row.number(0))?
        {
            if self.transaction(position)?.tables.iter().any(|changes| notifier.is_set_off_by(changes)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn found(row: &rusqlite::Row) -> rusqlite::Result<Found> {
    let finding: Finding = row.json(1)?;
    Ok(Found { transaction: row.get::<_, u32>(0)?.to_string(), message: finding.to_string(), finding })
}
