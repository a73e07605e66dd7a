//! What the rules made of a session's calls and transactions.

use std::collections::HashMap;

use recant_shared::gate::{Judgement, Measured, Outcome, Remark, Ruling, Voice};
use recant_shared::id::{PassId, SessionId, Xid};
use recant_shared::session::{Call, Transaction, Writer};
use rusqlite::params;
use serde::Serialize;

use super::columns::{Columns, Json};
use super::{Result, Store};

/// Remarks that are alike but for their rows, of which it keeps the most.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Objection {
    #[serde(flatten)]
    pub remark: Remark,
    /// Of calls, or of transactions if the remark has rows.
    pub count: u64,
}

#[derive(Default)]
pub struct Objections {
    pub all: Vec<Objection>,
    /// What only their rows brought about.
    pub by_transaction: HashMap<Xid, Vec<Remark>>,
}

impl Store {
    pub(super) fn add_rulings(
        &self,
        position: i64,
        session: SessionId,
        calls: &[Call],
        rulings: &[Ruling],
    ) -> Result<()> {
        for (index, ruling) in rulings.iter().enumerate() {
            let calls = calls.iter().filter(|call| call.ruling == Some(index)).count() as i64;
            let (is_remarkable, allowance) =
                (!ruling.remarks(0).is_empty(), ruling.least_allowance().map(u64::cast_signed));
            self.execute(
                "INSERT INTO rulings VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![position, index as i64, session.0, calls, is_remarkable, allowance, Json(ruling)],
            )?;
        }
        Ok(())
    }

    /// `denial` is the transaction and the version of the rules, which the record of a hold lacks.
    pub(super) fn add_stopped_commit(
        &self,
        session: SessionId,
        denial: Option<(Xid, u32)>,
        outcome: Outcome,
        rules: Vec<String>,
        changes: &[Measured],
    ) -> Result<()> {
        let (xid, version) = denial.map(|(xid, version)| (xid.0, version)).unzip();
        let rows = Measured::total(changes).cast_signed();
        let values = params![session.0, xid, version, Json(Judgement { outcome, rules }), rows];
        self.execute("INSERT INTO stopped_commits VALUES (?, ?, ?, ?, ?)", values)
    }

    /// The record of a hold names only the pass, whose newest session is the one that was open.
    pub(super) fn add_held_commit(
        &self,
        pass: PassId,
        rules: Vec<String>,
        changes: &[Measured],
    ) -> Result<()> {
        let sql = "SELECT id FROM sessions WHERE opened ->> 'pass' = ? ORDER BY position DESC LIMIT 1";
        let Some(session) = self.all(sql, [pass.to_string()], |row| row.get(0).map(SessionId))?.pop() else {
            return Ok(());
        };
        self.add_stopped_commit(session, None, Outcome::Hold, rules, changes)
    }

    /// Those of the batch at `position`, in the order by which its calls name them.
    pub fn rulings(&self, position: u64) -> Result<Vec<Ruling>> {
        let sql = "SELECT record FROM rulings WHERE position = ? ORDER BY ruling";
        self.all(sql, [position.cast_signed()], |row| row.json(0))
    }

    /// For a call of the batch at `position`, given what became of the transactions that it wrote in.
    pub fn remarks(&self, position: u64, call: &Call, ruling: &Ruling) -> Result<Vec<Remark>> {
        let (mut rows, mut denials) = (0, Vec::new());
        for write in call.commands.iter().flat_map(|command| &command.writes) {
            let keys = params![position.cast_signed(), write.xid.0];
            let sql = "SELECT record FROM call_batches b JOIN transactions t USING (pass) WHERE b.position = ? AND xid = ?";
            rows = self.all(sql, keys, |row| row.json(0))?.iter().map(Transaction::rows).fold(rows, u64::max);
            let sql = "SELECT version, judgement, rows FROM stopped_commits JOIN call_batches USING (session)
                       WHERE position = ? AND xid = ?";
            denials.extend(self.all(sql, keys, stopped_commit)?);
        }
        denials.dedup();
        Ok([ruling.remarks(rows), denials].concat())
    }

    /// Only the transactions that passed some limit are looked into.
    pub fn objections(&self, session: SessionId, pass: PassId) -> Result<Objections> {
        let mut found = Objections::default();
        let sql = "SELECT record, sum(calls) FROM rulings WHERE session = ? AND is_remarkable GROUP BY 1";
        for (ruling, calls) in
            self.all(sql, [session.0], |row| Ok((row.json::<Ruling>(0)?, row.number(1)?)))?
        {
            ruling.remarks(0).into_iter().for_each(|remark| found.add(remark, calls));
        }
        let sql = "SELECT version, judgement, rows FROM stopped_commits WHERE session = ?";
        self.all(sql, [session.0], stopped_commit)?.into_iter().for_each(|remark| found.add(remark, 1));

        let sql = "SELECT xid, rows FROM members WHERE session = ?1 AND writer = ?2
                   AND rows > (SELECT min(allowance) FROM rulings WHERE session = ?1)";
        let large = self.all(sql, params![session.0, Json(Writer::Agent)], |row| {
            Ok((Xid(row.get(0)?), row.number(1)?))
        })?;
        for (xid, rows) in large {
            let remarks = self.remarks_on_rows(pass, xid, rows)?;
            // An enforced hold has a record of its own, which is counted above.
            let unenforced = remarks.iter().filter(|remark| remark.voice != Voice::Enforced);
            unenforced.for_each(|remark| found.add(remark.clone(), 1));
            found.by_transaction.insert(xid, remarks);
        }
        found.all.sort_by_key(|Objection { remark, .. }| {
            (remark.voice, std::cmp::Reverse(remark.judgement.outcome))
        });
        Ok(found)
    }

    /// The strictest that each voice has for any of the transaction's calls.
    fn remarks_on_rows(&self, pass: PassId, xid: Xid, rows: u64) -> Result<Vec<Remark>> {
        let sql = "SELECT DISTINCT record FROM writes w JOIN call_batches b USING (position)
                   JOIN rulings r ON r.position = w.position AND r.ruling = b.calls ->> w.call ->> 'ruling'
                   WHERE w.pass = ? AND xid = ?";
        let mut remarks = Vec::new();
        for ruling in self.all(sql, params![pass.0, xid.0], |row| row.json::<Ruling>(0))? {
            let on_text = ruling.remarks(0);
            let new = ruling.remarks(rows).into_iter().filter(|remark| !on_text.contains(remark));
            remarks.extend(new.map(|remark| Remark { rows: Some(rows), ..remark }));
        }
        remarks.sort_by_key(|remark| (remark.voice, std::cmp::Reverse(remark.judgement.outcome)));
        remarks.dedup_by_key(|remark| remark.voice);
        Ok(remarks)
    }
}

impl Objections {
    fn add(&mut self, remark: Remark, count: u64) {
        let likeness = |remark: &Remark| Remark { rows: remark.rows.map(|_| 0), ..remark.clone() };
        match self.all.iter_mut().find(|known| likeness(&known.remark) == likeness(&remark)) {
            Some(known) => {
                (known.count, known.remark.rows) = (known.count + count, known.remark.rows.max(remark.rows))
            }
            None => self.all.push(Objection { remark, count }),
        }
    }
}

fn stopped_commit(row: &rusqlite::Row) -> rusqlite::Result<Remark> {
    let (version, judgement, rows) = (row.get(0)?, row.json(1)?, Some(row.number(2)?));
    Ok(Remark { voice: Voice::Enforced, version, judgement, rows, allowance: None })
}
