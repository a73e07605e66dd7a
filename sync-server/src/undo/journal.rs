//! The store's account of each undo, from before it starts, so that its outcome is never lost.

use recant_gateway::Recorded;
use recant_shared::api::{UndoReport, UndoState};
use recant_shared::id::{OrgId, UndoId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::AppliedUndo;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use crate::databases::Database;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::passes::Pass;
use crate::sessions::append_calls;
use crate::store::TextColumns;
use crate::watched::{Connection, Failure};

#[derive(Serialize, Deserialize)]
pub struct InDoubt {
    pub full_xid: u64,
    pub record: AppliedUndo,
}

/// What the store holds from before a commit is sent until its outcome is known.
#[derive(Serialize, Deserialize)]
struct Sent<U> {
    undo: U,
    timeline: String,
}

enum Outcome {
    Committed,
    Aborted,
    /// Nobody can say any more, for this reason.
    Unknown(&'static str),
}

pub struct Journal<'a> {
    pub ledger: &'a Ledger,
    pub database: &'a Database,
}

pub async fn find(ledger: &Ledger, org: OrgId, id: UndoId) -> Result<Option<UndoReport>> {
    let select = "SELECT report, sealed_report FROM undo WHERE org = $1 AND id = $2";
    let row = ledger.store.client().await?.query_opt(select, &[&org.to_string(), &id.to_string()]).await?;
    match row.map(|row| stored_report(ledger, &row)).transpose()? {
        // A refusal would say that nothing was changed.
        Some(UndoReport { refusal: Some(problem), .. }) if problem.code == Code::OutcomeUnknown => {
            Err(problem.into())
        }
        report => Ok(report),
    }
}

pub async fn get(ledger: &Ledger, org: OrgId, id: UndoId) -> Result<UndoReport> {
    if let Some(report) = find(ledger, org, id).await? {
        return Ok(report);
    }
    let restored = "SELECT FROM org WHERE org = $1 AND epoch > 0";
    Err(match ledger.store.client().await?.query_opt(restored, &[&org.to_string()]).await? {
        None => Error::new(Code::NotFound, "No undo with this id was started, so it changed nothing."),
        Some(_) => Problem::new(
            Code::OutcomeUnknown,
            "The server knows no undo with this id, but it was once restored from a backup.",
        )
        .hint(
            "Unless it was sent before that restore, it changed nothing. If it was, look at one of its rows.",
        )
        .into(),
    })
}

fn stored_report(ledger: &Ledger, row: &Row) -> Result<UndoReport> {
    match row.try_get("sealed_report")? {
        Some(sealed) => ledger.store.key.open_json(sealed),
        None => row.json("report"),
    }
}

impl Journal<'_> {
    /// As it is kept for good, and whole. Conflicts name rows, and Postgres's reasons can quote them.
    fn columns(&self, report: &UndoReport) -> Result<(String, Vec<u8>)> {
        let expired =
            |refusal: &Problem| Problem::new(refusal.code, "The details have expired with the session.");
        let bare = UndoReport {
            conflicts: Vec::new(),
            refusal: report.refusal.as_ref().map(expired),
            ..report.clone()
        };
        Ok((serde_json::to_string(&bare)?, self.ledger.store.key.seal_json(report)?))
    }

    pub async fn begin(&self, id: UndoId, report: &UndoReport) -> Result<()> {
        let [org, database] = self.database.key();
        let (insert, report) = ("INSERT INTO undo VALUES ($1, $2, $3, $4)", serde_json::to_string(report)?);
        self.ledger
            .store
            .client()
            .await?
            .execute(insert, &[&org, &id.to_string(), &database, &report])
            .await?;
        Ok(())
    }

    /// Must be durable before the commit is sent.
    pub async fn committing(&self, report: &UndoReport, in_doubt: &InDoubt) -> Result<()> {
        // After a crash Postgres hands out again an id that never reached its log on disk, and would
        // then answer for another transaction. A later commit flushes the log past ours.
        let connection = self.database.connect().await?;
        connection.flush_log().await?;
        let sent = Sent { undo: in_doubt, timeline: timeline(&connection).await? };
        let update =
            "UPDATE undo SET report = $3, sealed_report = $4, in_doubt = $5 WHERE org = $1 AND id = $2";
        let (org, id) = (self.database.org.to_string(), in_doubt.record.id.to_string());
        let ((bare, sealed), in_doubt) = (self.columns(report)?, serde_json::to_string(&sent)?);
        self.ledger.store.client().await?.execute(update, &[&org, &id, &bare, &sealed, &in_doubt]).await?;
        Ok(())
    }

    /// Records the outcome, and in the same transaction appends the undo to the log if it committed.
    pub async fn settle(
        &self,
        id: UndoId,
        report: &UndoReport,
        applied: Option<AppliedUndo>,
        calls: Option<(&Pass, &[Recorded])>,
    ) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, self.database.org).await?;
        let update = "UPDATE undo SET report = $3, sealed_report = $4, in_doubt = NULL, settled = true
                      WHERE org = $1 AND id = $2 AND NOT settled";
        let (bare, sealed) = self.columns(report)?;
        if log.store.execute(update, &[&log.org.to_string(), &id.to_string(), &bare, &sealed]).await? == 0 {
            return Ok(());
        }
        if let Some((pass, calls)) = calls.filter(|(_, calls)| !calls.is_empty()) {
            append_calls(self.ledger, &mut log, pass, calls).await?;
        }
        if let Some(applied) = applied {
            log.append(Event::UndoApplied(applied)).await?;
        }
        log.commit().await
    }

    /// Finds out what became of undos that were cut short. The caller makes sure none is running.
    pub async fn settle_interrupted(&self) -> Result<()> {
        let [org, database] = self.database.key();
        let select = "SELECT * FROM undo WHERE org = $1 AND database = $2 AND NOT settled";
        let rows = self.ledger.store.client().await?.query(select, &[&org, &database]).await?;
        for row in rows {
            let (id, report): (UndoId, UndoReport) = (row.parsed("id")?, stored_report(self.ledger, &row)?);
            let sent: Option<Sent<InDoubt>> = row.json("in_doubt")?;
            let outcome = match &sent {
                Some(sent) => self.outcome(sent).await?,
                None if row.try_get("is_from_a_backup")? => {
                    Outcome::Unknown("the server was restored from a backup made while the undo ran")
                }
                None => Outcome::Aborted,
            };
            let refusal = match outcome {
                Outcome::Committed => {
                    let applied = UndoReport { state: UndoState::Applied, ..report };
                    self.settle(id, &applied, sent.map(|sent| sent.undo.record), None).await?;
                    continue;
                }
                Outcome::Aborted => {
                    Problem::new(Code::Failed, "The undo was interrupted before it committed.")
                        .hint("Run it again.")
                }
                Outcome::Unknown(why) => Problem::new(
                    Code::OutcomeUnknown,
                    format!("Postgres can no longer say, because {why}."),
                )
                .hint("It was applied wholly or not at all. Look at one of its rows before you undo again."),
            };
            let report = UndoReport {
                state: UndoState::Refused,
                refusal: Some(refusal),
                undo_session: None,
                ..report
            };
            self.settle(id, &report, None, None).await?;
        }
        Ok(())
    }

    async fn outcome(&self, sent: &Sent<InDoubt>) -> Result<Outcome> {
        let (connection, xid) = (self.database.connect().await?, sent.undo.full_xid.to_string());
        let is_same_history = timeline(&connection).await? == sent.timeline;
        if is_same_history {
            // If the server's machine died, Postgres may not notice for hours, and the undo keeps its locks.
            let end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                       WHERE backend_xid = xid($1::text::xid8) AND application_name = 'recant'";
            connection.execute(end, &[&xid]).await?;
        }
        let status = match connection.client.query_one("SELECT pg_xact_status($1::text::xid8)", &[&xid]).await
        {
            // The id is in the future: this copy of the database never saw the undo.
            Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => {
                return Ok(Outcome::Aborted);
            }
            row => row.map_err(Failure)?,
        };
        match status.try_get(0)? {
            Some("aborted") => Ok(Outcome::Aborted),
            // A standby that never heard of the undo gives its id to another transaction.
            _ if !is_same_history => {
                Ok(Outcome::Unknown("the database has failed over or been restored since"))
            }
            Some("committed") => Ok(Outcome::Committed),
            None => Ok(Outcome::Unknown("it was too many transactions ago")),
            Some(_) => Err(Error::new(
                Code::Busy,
                "Postgres cannot yet say whether an earlier undo committed. Try again shortly.",
            )),
        }
    }
}

/// It changes when a standby is promoted, and with a recovery to a point in time.
async fn timeline(connection: &Connection) -> Result<String> {
    Ok(connection
        .text("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)", &[])
        .await?
        .unwrap_or_default())
}
