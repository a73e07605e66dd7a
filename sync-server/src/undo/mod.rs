//! Undo: a plan, then one transaction that restores everything or changes nothing.
//!
//! `scope` and `changes` read the log, `lineage` and `plan` work out the net writes, `prepare`
//! checks them against the database, `apply` makes them, and `journal` remembers the outcome.
//! Where the schema changed too, `schema` and `rebuild` plan that, and `restructure` fits it in.

mod apply;
mod buckets;
mod catalog;
mod changes;
mod conflicts;
mod consent;
mod journal;
mod lineage;
mod neighbours;
mod plan;
mod prepare;
mod rebuild;
mod report;
mod restructure;
pub mod routes;
mod schema;
mod scope;
mod script;
mod shelf;
mod sql;
mod staging;
mod successors;

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use recant_shared::api::{NewUndo, UndoOptions, UndoReport, UndoState};
use recant_shared::id::{DatabaseId, Digest, OrgId, SessionId, UndoId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::AppliedUndo;
use tokio::sync::Mutex;

use self::journal::{InDoubt, Journal};
use self::prepare::Prepared;
use self::scope::Scope;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::http::Caller;
use crate::ledger::Ledger;
use crate::passes::Pass;
use crate::sessions::Sessions;
use crate::watched::Connection;

/// A small undo answers with its own session sealed. A large one is sealed afterwards.
const SEAL_PATIENCE: Duration = Duration::from_secs(2);
const SMALL_UNDO_ROWS: u64 = 100_000;

#[derive(Clone)]
pub struct Undos {
    sessions: Sessions,
    /// One undo at a time in each database, so that two cannot take back the same changes.
    turns: Arc<Mutex<HashMap<DatabaseId, Arc<Mutex<()>>>>>,
}

/// One request to undo, while it runs.
struct Run<'a> {
    undos: &'a Undos,
    caller: &'a Caller,
    journal: Journal<'a>,
    request: &'a NewUndo,
    pass: Pass,
}

impl Undos {
    pub fn new(sessions: Sessions) -> Self {
        Self { sessions, turns: Arc::default() }
    }

    fn ledger(&self) -> &Ledger {
        &self.sessions.ledger
    }

    async fn preview(&self, org: OrgId, session: SessionId, options: UndoOptions) -> Result<UndoReport> {
        let (database, scope) = (self.database_of(org, session).await?, self.scope(org, session).await?);
        if let Some(objection) = scope.objection(options) {
            return Ok(unplanned(session, UndoState::Refused, Some(objection)));
        }
        match Prepared::new(&self.sessions, &scope, &database, database.connect().await?, options).await {
            Ok(prepared) => {
                prepared.report(self.ledger(), &scope, &database, prepared.objection(&scope, options)).await
            }
            Err(error) if error.problem.code == Code::DatabaseFailed => {
                Ok(unplanned(session, UndoState::Refused, Some(apply::as_refusal(error.problem))))
            }
            Err(error) => Err(error),
        }
    }

    async fn script(&self, org: OrgId, session: SessionId, options: UndoOptions) -> Result<File> {
        let (database, scope) = (self.database_of(org, session).await?, self.scope(org, session).await?);
        scope.objection(options).map_or(Ok(()), Err)?;
        let prepared =
            Prepared::new(&self.sessions, &scope, &database, database.connect().await?, options).await?;
        prepared.objection(&scope, options).map_or(Ok(()), Err)?;
        script::write(&prepared, &scope).await
    }

    async fn apply(&self, caller: &Caller, session: SessionId, request: &NewUndo) -> Result<UndoReport> {
        if let Some(report) = journal::find(self.ledger(), caller.org, request.id).await? {
            return Ok(report);
        }
        let database = self.database_of(caller.org, session).await?;
        let busy = |_| {
            Error::new(Code::Busy, "Another undo is running on this database. Try again when it is over.")
        };
        let _turn = tokio::time::timeout(Duration::from_secs(2), self.turn(database.id).await.lock_owned())
            .await
            .map_err(busy)?;
        let journal = Journal { ledger: self.ledger(), database: &database };
        journal.settle_interrupted().await?;
        journal.begin(request.id, &unplanned(session, UndoState::Running, None)).await?;

        let run = Run {
            undos: self,
            caller,
            journal,
            request,
            pass: Pass::new(&database, "undo", &caller.name, Some(session)),
        };
        let report = match run.carry_out(session).await {
            Err(error) if error.problem.code == Code::OutcomeUnknown => Err(error),
            Err(error) => {
                tracing::warn!(undo = %request.id, error = ?error.to_string(), "the undo failed");
                Ok(unplanned(session, UndoState::Refused, Some(apply::as_refusal(error.problem))))
            }
            report => report,
        };
        if let Ok(refused @ UndoReport { state: UndoState::Refused, .. }) = &report
            && let Err(error) = run.journal.settle(request.id, refused, None, None).await
        {
            tracing::warn!(undo = %request.id, error = ?error.to_string(), "the refusal is not recorded yet");
        }
        // A commit in doubt could still land after the fence, so that session is closed once it is settled.
        if let Ok(report) = &report
            && let Ok(Some(sealing)) = self.sessions.close(&run.pass).await
            && report.rows <= SMALL_UNDO_ROWS
        {
            let _or_later = tokio::time::timeout(SEAL_PATIENCE, sealing).await;
        }
        // The journal calls every undo that changed nothing refused. The caller is told more exactly.
        match report? {
            UndoReport { refusal: Some(failure), .. }
                if !failure.code.is_refusal() && failure.code != Code::Busy =>
            {
                Err(failure.into())
            }
            report => Ok(report),
        }
    }

    async fn outcome(&self, org: OrgId, id: UndoId) -> Result<UndoReport> {
        let report = journal::get(self.ledger(), org, id).await?;
        if report.state != UndoState::Running {
            return Ok(report);
        }
        self.settle_interrupted(&self.database_of(org, report.session).await?).await?;
        journal::get(self.ledger(), org, id).await
    }

    pub async fn settle_interrupted(&self, database: &Database) -> Result<()> {
        match self.turn(database.id).await.try_lock() {
            Ok(_turn) => {
                Journal { ledger: self.ledger(), database }.settle_interrupted().await?;
                self.sessions.close_undos(database).await
            }
            Err(_running) => Ok(()),
        }
    }

    async fn turn(&self, database: DatabaseId) -> Arc<Mutex<()>> {
        self.turns.lock().await.entry(database).or_default().clone()
    }

    async fn database_of(&self, org: OrgId, session: SessionId) -> Result<Database> {
        Database::load(&self.ledger().store, org, self.sessions.pass_of(org, session).await?.database).await
    }

    async fn scope(&self, org: OrgId, session: SessionId) -> Result<Scope> {
        self.sessions.wait_for_seal(org, session).await?;
        Scope::load(&self.ledger().store.client().await?, org, session).await
    }
}

impl Run<'_> {
    /// Any error but [`Code::OutcomeUnknown`] means that nothing was committed.
    async fn carry_out(&self, session: SessionId) -> Result<UndoReport> {
        let (Journal { ledger, database }, options) = (&self.journal, self.request.options);
        let scope = self.undos.scope(database.org, session).await?;
        if let Some(objection) = scope.objection(options) {
            return Ok(unplanned(session, UndoState::Refused, Some(objection)));
        }
        let connection =
            Connection::open_with(&database.logins.setup, &[("recant.tag", &self.pass.secrets.tag)]).await?;
        let mut prepared = Prepared::new(&self.undos.sessions, &scope, database, connection, options).await?;
        let objection =
            prepared.objection(&scope, options).or(self.staleness(&scope, prepared.digest(&scope)?));
        let planned = prepared.report(ledger, &scope, database, objection).await?;
        if planned.state == UndoState::Refused {
            return Ok(planned);
        }
        if let Some(objection) = consent::objection(ledger, self.caller, session, planned.plan).await? {
            return Ok(UndoReport { state: UndoState::Refused, refusal: Some(objection), ..planned });
        }

        let undo_session = self.undos.sessions.open(&self.pass).await?;
        let written = match apply::write(&mut prepared).await? {
            Ok(written) => written,
            Err(refusal) => return prepared.report(ledger, &scope, database, Some(refusal)).await,
        };
        let running = UndoReport { state: UndoState::Running, undo_session: Some(undo_session), ..planned };
        let mut record = self.record(&scope, &prepared, &running, undo_session);
        if let Some(restructuring) = &prepared.restructuring {
            record.successors = restructuring.successors(&prepared.connection).await?;
        }
        let in_doubt = InDoubt { full_xid: written.full_xid, record };
        self.journal.committing(&running, &in_doubt).await?;

        let applied = UndoReport { state: UndoState::Applied, ..running };
        let commit = async {
            prepared.connection.run("COMMIT").await?;
            self.journal
                .settle(self.request.id, &applied, Some(in_doubt.record), Some((&self.pass, &written.calls)))
                .await
        };
        commit.await.map_err(|error: Error| {
            let message = format!(
                "The undo's commit was sent, and its outcome is not recorded yet. {}",
                error.problem.message
            );
            Error::new(Code::OutcomeUnknown, message)
        })?;
        Ok(applied)
    }

    fn staleness(&self, scope: &Scope, plan: Digest) -> Option<Problem> {
        let unseen = scope.selection.choices().find(|choice| choice.position >= self.request.seen);
        let message = match unseen {
            Some(choice) => format!("{} has just changed what this undo covers.", choice.by),
            None if self.request.plan.is_some_and(|previewed| previewed != plan) => {
                "The plan has changed since the preview.".to_owned()
            }
            None => return None,
        };
        Some(
            Problem::new(Code::StalePlan, message)
                .hint(format!("Preview it again: recant undo {} --dry-run", scope.opened.session.short())),
        )
    }

    fn record(
        &self,
        scope: &Scope,
        prepared: &Prepared,
        report: &UndoReport,
        undo_session: SessionId,
    ) -> AppliedUndo {
        let tally = prepared.tally;
        let history = prepared.restructuring.as_ref().map(|restructuring| &restructuring.schema.history);
        AppliedUndo {
            id: self.request.id,
            session: report.session,
            undo_session,
            plan: report.plan,
            by: self.pass.opened_by.clone(),
            rows: report.rows,
            choices: scope.selection.choices().cloned().collect(),
            transactions_left_out: tally.transactions_left_out,
            skipped: prepared.plan.skipped(),
            whole: tally.changes_left_out == 0
                && !tally.includes_others
                && history.is_none_or(|history| !history.includes_others && !history.leaves_agents_out())
                && report.conflict_count == 0
                && scope.undone_by().is_none(),
            accepted_gaps: !scope.gaps.is_empty()
                || self.request.options.accept_gaps
                    && prepared
                        .restructuring
                        .as_ref()
                        .is_some_and(|restructuring| restructuring.shortfall().is_some()),
            schema_changes: report.schema.len() as u64,
            discarded: report.discard_count,
            successors: Vec::new(),
        }
    }
}

/// The report of an undo that has no plan, or none yet.
fn unplanned(session: SessionId, state: UndoState, refusal: Option<Problem>) -> UndoReport {
    UndoReport {
        state,
        session,
        plan: Digest::ZERO,
        rows: 0,
        tables: Vec::new(),
        conflicts: Vec::new(),
        conflict_count: 0,
        schema: Vec::new(),
        discard_count: 0,
        blocking_count: 0,
        transactions_left_out: 0,
        changes_left_out: 0,
        refusal,
        undo_session: None,
    }
}
