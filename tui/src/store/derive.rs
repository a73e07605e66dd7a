//! Turns records into the tables that screens read.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use recant_shared::gate::{ApprovalStep, Outcome, Ruling};
use recant_shared::id::{Digest, PassId, RelationId, SessionId, Xid};
use recant_shared::ledger::{Event, Record, SessionOpened};
use recant_shared::session::{Action, AppliedUndo, Call, Decision, SchemaWork, Transaction, Verdict, Writer};
use rusqlite::params;

use super::columns::{Columns, Json};
use super::{Result, Store};

/// Raise this when the same entries would give other tables. Stores then rebuild themselves.
pub const VERSION: u32 = 1;

pub const TABLES: &[&str] = &[
    "books",
    "wanted",
    "unknown",
    "settings",
    "databases",
    "sessions",
    "gaps",
    "caveats",
    "call_batches",
    "rulings",
    "stopped_commits",
    "call_spans",
    "lost_calls",
    "tool_calls",
    "tool_chunks",
    "lost_tool_calls",
    "pin_changes",
    "writes",
    "taken_back",
    "conversations",
    "mishaps",
    "called",
    "findings",
    "transactions",
    "changed_tables",
    "tallies",
    "members",
    "schema_changes",
    "bypasses",
    "decisions",
    "undos",
    "suggestions",
];

/// Lives within one write. A transaction's verdict depends on calls and decisions that may come
/// before or after it, so those affected are collected, and judged once at the end.
pub struct Deriver<'a> {
    store: &'a Store,
    to_judge: BTreeSet<u64>,
    /// Those on which a retry may have come to light.
    passes: BTreeSet<PassId>,
}

/// What judging needs to know of a session.
struct Viewpoint {
    pass: PassId,
    is_undo: bool,
    expected: BTreeSet<RelationId>,
}

impl<'a> Deriver<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, to_judge: BTreeSet::new(), passes: BTreeSet::new() }
    }

    pub fn add(&mut self, record: Record) -> Result<()> {
        let (store, position) = (self.store, record.position.cast_signed());
        match record.event {
            Event::LogStarted { .. } | Event::TeamChanged { .. } | Event::UndoConsented { .. } | Event::SchemaSaved { .. } => Ok(()),
            Event::RulesChanged { .. } | Event::WordingChanged { .. } | Event::CommitPutOff { .. } => Ok(()),
            Event::Suggested { id, suggestion } => store.add_suggestion(id, position, &suggestion),
            Event::SuggestionMoved { id, stage, by, decision } => store.move_suggestion(id, &stage, by, decision),
            // Only an audit reads these.
            Event::RulesExamined(_) | Event::WriterDeclared { .. } | Event::ValuesRead { .. } => Ok(()),
            Event::TimeZoneChanged { .. } | Event::RecipientChanged { .. } | Event::TimeNoted => Ok(()),
            Event::Restored { .. } | Event::RestoreAccepted { .. } => Ok(()),
            // The witness follows these.
            Event::SigningKeyRotated { .. } | Event::SigningKeyRevoked { .. } => Ok(()),
            Event::CommitDenied { session, xid, version, rules, changes } => {
                store.add_stopped_commit(session, Some((xid, version)), Outcome::Deny, rules, &changes)
            }
            Event::Approval { step: ApprovalStep::Requested { pass: Some(pass), rules, changes: Some(changes), .. }, .. } => {
                store.add_held_commit(pass, rules, &changes)
            }
            Event::VaultChanged { .. } | Event::ConnectorChanged { .. } | Event::RemoteServerChanged { .. } => Ok(()),
            Event::CallSpanned(span) => store.note_span(&span).map(|within| self.to_judge.extend(within)),
            Event::Unknown => store.execute("INSERT INTO unknown VALUES (?)", [position]),
            Event::SettingsChanged { settings, .. } => {
                let values = [position, settings.retention_seconds.cast_signed()];
                store.execute("INSERT INTO settings VALUES (?, ?)", values)
            }
            Event::DatabaseAdded { database, name, .. } => {
                store.execute("INSERT OR IGNORE INTO databases (id, name) VALUES (?, ?)", params![database.0, name])
            }
            Event::DatabaseRemoved { database, .. } => {
                store.execute("UPDATE databases SET removed = 1 WHERE id = ?", [database.0])
            }
            Event::SessionOpened(opened) => store.execute(
                "INSERT OR IGNORE INTO sessions (position, id, database, has_agent, opened) VALUES (?, ?, ?, ?, ?)",
                params![position, opened.session.0, opened.database.0, opened.has_agent(), Json(&opened)],
            ),
            Event::SessionSealed { session, at, .. } => {
                store.execute("UPDATE sessions SET sealed_at = ? WHERE id = ?", params![Json(at), session.0])
            }
            Event::SessionExpired { session } => {
                self.judge_pending()?;
                store.expire(session)
            }
            Event::GapFound { session, gap } => {
                store.execute("INSERT INTO gaps VALUES (?, ?, ?)", params![session.0, position, Json(gap)])
            }
            Event::CaveatFound { session, caveat } => {
                store.execute("INSERT INTO caveats VALUES (?, ?, ?)", params![session.0, position, Json(caveat)])
            }
            Event::NotifiersFound { session, notifiers } => {
                self.judge_pending()?;
                store.note_notifiers(session, position, &notifiers)
            }
            Event::Calls { session, pass, calls, rulings, statements } => {
                store.add_rulings(position, session, &calls, &rulings)?;
                store.execute(
                    "INSERT INTO call_batches VALUES (?, ?, ?, ?, ?)",
                    params![position, session.0, pass.0, statements.0, Json(&calls)],
                )?;
                let count = params![calls.len() as i64, session.0];
                store.execute("UPDATE sessions SET calls = calls + ? WHERE id = ?", count)?;
                self.want(statements, true)?;
                store.note_functions(session, &rulings)?;
self.add_writes(position, pass, &calls, &rulings)
            }
            Event::CallsLost { session, pass, cut_short } => {
                for xid in cut_short.iter().map(|xid| Some(xid.0)).chain([None]) {
                    store.execute("INSERT INTO lost_calls VALUES (?, ?, ?)", params![session.0, pass.0, xid])?;
                }
                self.judge_again(pass, cut_short)
            }
            Event::ToolCalls { session, calls, exchanges } => {
                self.want(exchanges, true)?;
                store.add_tool_calls(session, &calls, exchanges)
            }
            Event::ToolCallsLost => {
                store.execute("INSERT INTO lost_tool_calls VALUES (?, ?)", params![position, Json(record.at)])
            }
            Event::Pin(_) => store.execute("INSERT INTO pin_changes VALUES (?)", [position]),
            Event::Transaction(transaction) => self.add_transaction(position, &transaction),
            Event::Decided { decision, by, conflicts_with } => {
                store.execute("DELETE FROM outbox WHERE id = ?", [decision.id.0])?;
                let (expects, conflict) = (self.reconsider(&decision)?, conflicts_with.map(u64::cast_signed));
                store.execute(
                    "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)",
                    params![position, decision.session.0, Json(record.at), by, Json(&decision), expects, conflict],
                )
            }
            // These are asked of the server, since only their present state is of use.
            Event::Approval { .. } | Event::Budget { .. } | Event::Stopped(_) | Event::Resumed { .. } | Event::WebhookChanged { .. } => Ok(()),
            Event::UndoApplied(undo) => {
                let brief = AppliedUndo { choices: vec![], skipped: vec![], successors: vec![], ..undo };
                store.execute("INSERT INTO undos VALUES (?, ?, ?)", params![position, brief.session.0, Json(&brief)])
            }
        }
    }

    /// Notes the transactions whose verdict a decision bears on, and says if it is of that kind.
    pub fn reconsider(&mut self, decision: &Decision) -> Result<bool> {
        let Action::Expect { relation, .. } = decision.action else { return Ok(false) };
        let sql = "SELECT position FROM changed_tables WHERE side_effect AND relation = ?";
        self.to_judge.extend(self.store.all(sql, [relation.0], |row| row.number(0))?);
        Ok(true)
    }

    fn add_writes(&mut self, position: i64, pass: PassId, calls: &[Call], rulings: &[Ruling]) -> Result<()> {
        let mut xids = self.store.follow_calls(pass, calls, rulings)?;
        self.passes.insert(pass);
        for (call_index, call) in (0_i64..).zip(calls) {
            for (command_index, command) in (0_i64..).zip(&call.commands) {
                let rows = command.rows.map(u64::cast_signed);
                for write in &command.writes {
                    self.store.execute(
                        "INSERT OR IGNORE INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        params![
                            pass.0,
                            write.xid.0,
                            position,
                            call_index,
                            command_index,
                            command.tag,
                            rows,
                            write.stamp,
                            command.sqlstate,
                            call.has_no_where(command_index as usize, rulings),
                            call.at.as_microsecond(),
                            call.fingerprint.map(|fingerprint| fingerprint.0),
                        ],
                    )?;
                    xids.insert(write.xid);
                }
            }
        }
        self.judge_again(pass, xids)
    }

    fn judge_again(&mut self, pass: PassId, xids: impl IntoIterator<Item = Xid>) -> Result<()> {
        for xid in xids {
            let sql = "SELECT position FROM transactions WHERE pass = ? AND xid = ?";
            self.to_judge.extend(self.store.all(sql, params![pass.0, xid.0], |row| row.number(0))?);
        }
        Ok(())
    }

    fn add_transaction(&mut self, position: i64, transaction: &Transaction) -> Result<()> {
        let pass = transaction.stamp.as_ref().and_then(|stamp| stamp.pass);
        self.store.execute(
            "INSERT INTO transactions VALUES (?, ?, ?, ?, ?)",
            params![
                position,
                pass.map(|pass| pass.0),
                transaction.xid.0,
                Json(transaction),
                transaction.commit_lsn.0.cast_signed()
            ],
        )?;
        for changes in &transaction.tables {
            self.store.execute(
                "INSERT INTO changed_tables VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET side_effect = side_effect OR excluded.side_effect",
                params![
                    position,
                    changes.relation.0,
                    changes.table.schema,
                    changes.table.name,
                    changes.side_effect
                ],
            )?;
        }
        self.passes.extend(pass);
        if pass.is_none() {
            self.store.count_bypass(transaction)?;
        }
        self.to_judge.insert(position.cast_unsigned());
        transaction.chunks.iter().try_for_each(|chunk| self.want(chunk.digest, pass.is_some()))
    }

    fn want(&self, digest: Digest, agents: bool) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO wanted (digest, agents)
                   SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM chunks WHERE digest = ?1)";
        self.store.execute(sql, params![digest.0, agents])
    }

    pub fn finish(mut self) -> Result<()> {
        self.judge_pending()
    }

    fn judge_pending(&mut self) -> Result<()> {
        for pass in std::mem::take(&mut self.passes) {
            self.judge_again(pass, self.store.find_retries(pass)?)?;
        }
        let mut viewpoints = HashMap::new();
        for position in std::mem::take(&mut self.to_judge) {
            let transaction = self.store.transaction(position)?;
            for &session in &transaction.sessions {
                if let Entry::Vacant(slot) = viewpoints.entry(session) {
                    slot.insert(self.viewpoint(session)?);
                }
                if let Some(Some(viewpoint)) = viewpoints.get(&session) {
                    self.judge(session, viewpoint, position.cast_signed(), &transaction)?;
                }
            }
        }
        Ok(())
    }

    fn viewpoint(&self, session: SessionId) -> Result<Option<Viewpoint>> {
        let sql = "SELECT opened FROM sessions WHERE id = ?";
        let opened: Vec<SessionOpened> = self.store.all(sql, [session.0], |row| row.json(0))?;
        let view = |opened: &SessionOpened| {
            Ok(Viewpoint {
                pass: opened.pass,
                is_undo: opened.undoes.is_some(),
                expected: self.store.expected(opened.database)?,
            })
        };
        opened.first().map(view).transpose()
    }

    fn judge(
        &self,
        session: SessionId,
        view: &Viewpoint,
        position: i64,
        transaction: &Transaction,
    ) -> Result<()> {
        let (during, work) = (self.store.call_during(view.pass, transaction)?, transaction.schema.as_deref());
        let writer = if during.is_some() { Writer::Unknown } else { transaction.writer(view.pass) };
        let (told, verdict) = match writer {
            Writer::Agent if view.is_undo => {
                let told = self.store.account(view.pass, transaction)?.0;
                (told, Verdict::of_transaction(transaction, told, |table| view.expected.contains(&table)))
            }
            Writer::Agent => {
                let (told, verdict, findings) = self.store.examine(view.pass, transaction, &view.expected)?;
                self.store.keep_findings(session, position, &findings)?;
                // No count tells an agent what it loses by dropping a table or a column.
                let is_blind = work.is_some_and(SchemaWork::is_destructive);
                (told, if is_blind { verdict.max(Verdict::CannotCheck) } else { verdict })
            }
            Writer::Other | Writer::Unknown => (None, Verdict::CannotCheck),
        };
        self.store.execute(
            "DELETE FROM members WHERE session = ? AND position = ?",
            params![session.0, position],
        )?;
        let has_work =
            work.is_some_and(|work| work.is_ddl() || !work.changes.is_empty() || !work.saved.is_empty());
        if transaction.rows() == 0 && told.unwrap_or(0) == 0 && !has_work {
            return Ok(());
        }
        if let Some((work, (rank, gravest))) =
            work.zip(work.and_then(SchemaWork::gravest)).filter(|_| writer == Writer::Agent)
        {
            self.store.execute(
                "INSERT OR IGNORE INTO schema_changes VALUES (?, ?, ?, ?, ?)",
                params![session.0, position, work.changes.len() as i64, rank, gravest.to_string()],
            )?;
        }
        let stamp = transaction.stamp.as_ref();
        self.store.execute(
            "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                session.0,
                position,
                transaction.xid.0,
                transaction.committed_at.as_microsecond(),
                Json(writer),
                stamp.map(|stamp| &stamp.role),
                stamp.map(|stamp| &stamp.application),
                stamp.map(|stamp| stamp.connection),
                transaction.rows().cast_signed(),
                told.map(u64::cast_signed),
                Json(verdict),
                work.is_some_and(SchemaWork::is_ddl),
                during,
            ],
        )
    }
}
