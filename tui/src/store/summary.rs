//! A session at a glance. Nothing here grows with the number of its transactions.

use std::fmt::Display;

use jiff::Timestamp;
use recant_shared::id::{DatabaseId, PassId, SessionId};
use recant_shared::ledger::{Event, SessionOpened};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{AppliedUndo, Caveat, Finding, Gap, UndoHistory, Verdict, Writer};
use serde::{Serialize, Serializer};

use super::candidates::Candidates;
use super::columns::Columns;
use super::{Found, Result, Standing, Store};
use crate::prefix::only;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub id: SessionId,
    pub agent: String,
    pub database: String,
    pub database_id: DatabaseId,
    pub database_removed: bool,
    #[serde(skip)]
    pub pass: PassId,
    pub opened_by: String,
    pub opened_at: Timestamp,
    pub sealed_at: Option<Timestamp>,
    pub state: State,
    /// Sealed, with no gaps.
    pub complete: bool,
    #[serde(serialize_with = "with_messages")]
    pub gaps: Vec<Gap>,
    #[serde(serialize_with = "with_messages")]
    pub caveats: Vec<Caveat>,
    pub verdict: Verdict,
    /// The gravest few. Each transaction lists its own.
    pub findings: Vec<Found>,
    pub finding_count: u64,
    /// Rows changed, and none by the agent's own statements.
    pub by_others_alone: bool,
    /// Rows changed, yet nothing came through the gateway.
    pub bypassed: bool,
    pub calls: u64,
    pub tool_call_count: u64,
    /// Those whose answer a read-back contradicts.
    pub contradicted_calls: u64,
    /// What other writers changed while a connector's call ran.
    pub candidates: Vec<Candidates>,
    /// The server stopped while the agent was connected, so some calls may be missing. No change is.
    pub calls_lost: bool,
    /// What the agent was told in all, unless some write came with no count.
    pub reported_rows: Option<u64>,
    /// What Postgres changed for the agent.
    pub rows: u64,
    /// How many times the agent changed the schema or emptied a table, and the gravest of them.
    pub schema_changes: u64,
    pub gravest_schema_change: Option<String>,
    pub agent_transactions: u64,
    /// By other and unknown writers.
    pub other_transactions: u64,
    pub other_rows: u64,
    /// The agent's transactions that are not as it was told.
    pub mismatched: Tally,
    pub undoes: Option<SessionId>,
    /// The server's own session, on a database that is always watched.
    pub standing: bool,
    /// Its row values and statement text are gone, so it cannot be undone.
    pub expired: bool,
    pub undone: Undone,
    pub reviewed: bool,
    pub note_count: u64,
    pub open_conflicts: u64,
    pub pending: u64,
    pub rejected: u64,
    pub needs_attention: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Sealed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Undone {
    No,
    Partly,
    Wholly,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub transactions: u64,
    pub reported_rows: u64,
    pub rows: u64,
}

impl Store {
    /// By a unique prefix of its id, or `last`: the newest that had an agent.
    pub fn find_session(&self, name: &str) -> Result<SessionId> {
        let name = name.trim().to_lowercase();
        let id = |row: &rusqlite::Row| row.get(0).map(SessionId);
        if name == "last" {
            let found =
                self.all("SELECT id FROM sessions WHERE has_agent ORDER BY position DESC LIMIT 1", [], id)?;
            let none = || {
                Problem::new(Code::NotFound, "There are no sessions yet.")
                    .hint("Start one: recant watch -- COMMAND")
            };
            return Ok(found.first().copied().ok_or_else(none)?);
        }
        let sql = "SELECT id FROM sessions WHERE ?1 <> '' AND instr(lower(hex(id)), ?1) = 1 LIMIT 2";
        Ok(only(self.all(sql, [&name], id)?, "session", &name, "session list")?)
    }

    /// Newest first.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        self.snapshot(|| {
            let sql = "SELECT id FROM sessions ORDER BY position DESC";
            self.summaries_of(&self.all(sql, [], |row| row.get(0).map(SessionId))?)
        })
    }

    pub fn summaries_of(&self, ids: &[SessionId]) -> Result<Vec<Summary>> {
        self.snapshot(|| {
            let undos = self.undos()?;
            ids.iter().map(|&id| self.summarise(id, UndoHistory(&undos))).collect()
        })
    }

    pub fn summary(&self, id: SessionId) -> Result<Summary> {
        self.snapshot(|| self.summarise(id, UndoHistory(&self.undos()?)))
    }

    pub fn agent_of(&self, id: SessionId) -> Result<String> {
        self.one("SELECT opened ->> 'agent' FROM sessions WHERE id = ?", [id.0], |row| row.get(0))
    }

    /// The full record of each undo of a session, and whether it still stands.
    pub fn undos_of(&self, id: SessionId) -> Result<Vec<(AppliedUndo, bool)>> {
        let all = self.undos()?;
        let standing = UndoHistory(&all).standing(id);
        let mut undos = Vec::new();
        for position in
            self.all("SELECT position FROM undos WHERE session = ? ORDER BY 1", [id.0], |row| row.number(0))?
        {
            if let Some(Event::UndoApplied(undo)) =
                self.records(position, 1)?.pop().map(|record| record.event)
            {
                let stands = standing.iter().any(|other| other.id == undo.id);
                undos.push((undo, stands));
            }
        }
        Ok(undos)
    }

    fn undos(&self) -> Result<Vec<AppliedUndo>> {
        self.all("SELECT undo FROM undos ORDER BY position", [], |row| row.json(0))
    }

    fn summarise(&self, id: SessionId, history: UndoHistory) -> Result<Summary> {
        let sql = "SELECT opened, sealed_at, calls, coalesce(name, ''), coalesce(removed, 0),
                          max(sessions.position,
                              (SELECT coalesce(max(position), 0) FROM gaps WHERE session = ?1),
                              coalesce((SELECT max(position) FROM members WHERE session = ?1), 0))
                   FROM sessions LEFT JOIN databases ON databases.id = database WHERE sessions.id = ?1";
        let (opened, sealed_at, calls, database, database_removed, latest_fact): (
            SessionOpened,
            Option<_>,
            _,
            _,
            _,
            _,
        ) = self.one(sql, [id.0], |row| {
            Ok((row.json(0)?, row.maybe_json(1)?, row.number(2)?, row.get(3)?, row.get(4)?, row.number(5)?))
        })?;
        let sql = "SELECT gap FROM gaps WHERE session = ? GROUP BY gap ORDER BY min(position)";
        let gaps: Vec<Gap> = self.all(sql, [id.0], |row| row.json(0))?;
        let sql = "SELECT caveat FROM caveats WHERE session = ? ORDER BY position";
        let caveats = self.all(sql, [id.0], |row| row.json(0))?;
        let Tallies { agent, others, mismatched, verdicts } = self.tallies(id)?;
        let (candidates, contradicted_calls) = (self.candidates(id)?, self.contradicted_calls(id)?);
        let of_connectors = match (contradicted_calls, candidates.len()) {
            (0, 0) => Verdict::Matches,
            (0, _) => Verdict::CannotCheck,
            _ => Verdict::Mismatch,
        };
        let sql = "SELECT coalesce(sum(changes), 0), (SELECT gravest FROM schema_changes WHERE session = ?1 ORDER BY rank, position)
                   FROM schema_changes WHERE session = ?1";
        let (schema_changes, gravest_schema_change) =
            self.one(sql, [id.0], |row| Ok((row.number(0)?, row.get(1)?)))?;
        let reviews = self.reviews(id)?;

        let complete = sealed_at.is_some() && gaps.is_empty();
        let is_undo = opened.undoes.is_some();
        let sql = "SELECT EXISTS (SELECT 1 FROM lost_calls WHERE session = ?1), expired FROM sessions WHERE id = ?1";
        let (calls_lost, expired): (bool, bool) =
            self.one(sql, [id.0], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let by_others_alone = opened.has_agent() && agent.transactions == 0 && others.rows > 0;
        let bypassed = by_others_alone && calls == 0 && !calls_lost && candidates.is_empty();
        let (findings, finding_count) = self.gravest_findings(id)?;
        let is_sweeping = findings.iter().any(|found| matches!(found.finding, Finding::NoWhere { .. }));
        let unchecked = verdicts.contains(&Verdict::CannotCheck);
        let undone = match &history.standing(id)[..] {
            [] => Undone::No,
            undos if undos.iter().any(|undo| undo.whole) => Undone::Wholly,
            _ => Undone::Partly,
        };
        // A review covers what the reviewer had seen, and lapses when more arrives.
        let reviewed = reviews.sign_off().is_some_and(|review| review.decision.seen > latest_fact);
        let open_conflicts = reviews.open_conflicts().count() as u64;
        let rejected = reviews.rejected().count() as u64;
        // An undo has no calls to check against. An open session's calls may be still to come.
        let doubtful = sealed_at.is_some() && (bypassed || calls_lost || (unchecked && !is_undo));
        let to_check =
            (mismatched.transactions > 0 || is_sweeping || doubtful || of_connectors != Verdict::Matches)
                && undone != Undone::Wholly;
        Ok(Summary {
            id,
            agent: opened.agent,
            database,
            database_id: opened.database,
            database_removed,
            pass: opened.pass,
            opened_by: opened.by,
            opened_at: opened.at,
            sealed_at,
            state: if sealed_at.is_some() { State::Sealed } else { State::Open },
            complete,
            verdict: Verdict::of_session(
                verdicts.into_iter().chain([of_connectors]),
                complete && !calls_lost && !opened.standing,
                by_others_alone,
            ),
            findings,
            finding_count,
            by_others_alone,
            bypassed,
            calls,
            tool_call_count: self.one(
                "SELECT count(*) FROM tool_calls WHERE session = ?",
                [id.0],
                |row| row.number(0),
            )?,
            contradicted_calls,
            candidates,
            calls_lost,
            reported_rows: (!unchecked).then_some(agent.reported_rows),
            rows: agent.rows,
            schema_changes,
            gravest_schema_change,
            agent_transactions: agent.transactions,
            other_transactions: others.transactions,
            other_rows: others.rows,
            mismatched,
            undoes: opened.undoes,
            standing: opened.standing,
            expired,
            undone,
            reviewed,
            note_count: reviews.notes().count() as u64,
            open_conflicts,
            pending: reviews.0.iter().filter(|review| review.standing == Standing::Pending).count() as u64,
            rejected,
            needs_attention: open_conflicts + rejected > 0 || (!reviewed && (to_check || !gaps.is_empty())),
            gaps,
            caveats,
        })
    }

    fn tallies(&self, id: SessionId) -> Result<Tallies> {
        let sql = "SELECT writer, verdict, transactions, told, rows FROM tallies WHERE session = ? AND transactions > 0";
        let parts = self.all(sql, [id.0], |row| {
            let tally =
                Tally { transactions: row.number(2)?, reported_rows: row.number(3)?, rows: row.number(4)? };
            Ok((row.json(0)?, row.json(1)?, tally))
        })?;
        let mut tallies = Tallies::default();
        for (writer, verdict, part) in parts {
            let sum = if let Writer::Agent = writer {
                tallies.verdicts.push(verdict);
                &mut tallies.agent
            } else {
                &mut tallies.others
            };
            sum.transactions += part.transactions;
            sum.reported_rows += part.reported_rows;
            sum.rows += part.rows;
            if verdict == Verdict::Mismatch {
                tallies.mismatched = part;
            }
        }
        Ok(tallies)
    }
}

#[derive(Default)]
struct Tallies {
    agent: Tally,
    others: Tally,
    mismatched: Tally,
    /// Each verdict that some transaction of the agent has.
    verdicts: Vec<Verdict>,
}

fn with_messages<T: Display + Serialize, S: Serializer>(
    facts: &[T],
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Explained<'a, T> {
        #[serde(flatten)]
        fact: &'a T,
        message: String,
    }
    serializer.collect_seq(facts.iter().map(|fact| Explained { fact, message: fact.to_string() }))
}
