//! The store's account of each undo, from before it starts, so that its outcome is never lost.

use recant_gateway::Recorded;
use recant_shared::api::{UndoReport, UndoState};
use recant_shared::id::{OrgId, UndoId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::AppliedUndo;
use serde::{Deserialize, Serialize};

use crate::databases::Database;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::passes::Pass;
use crate::sessions::append_calls;
use crate::store::TextColumns;

#[derive(Serialize, Deserialize)]
pub struct InDoubt {
    pub full_xid: u64,
    pub record: AppliedUndo,
}

pub struct Journal<'a> {
    pub ledger: &'a Ledger,
    pub database: &'a Database,
}

pub async fn find(ledger: &Ledger, org: OrgId, id: UndoId) -> Result<Option<UndoReport>> {
    let select = "SELECT report FROM undo WHERE org = $1 AND id = $2";
    let row = ledger.store.client().await?.query_opt(select, &[&org.to_string(), &id.to_string()]).await?;
    row.map(|row| row.json("report")).transpose()
}

impl Journal<'_> {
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
        self.database.connect().await?.flush_log().await?;
        let update = "UPDATE undo SET report = $3, in_doubt = $4 WHERE org = $1 AND id = $2";
        let (org, id) = (self.database.org.to_string(), in_doubt.record.id.to_string());
        let (report, in_doubt) = (serde_json::to_string(report)?, serde_json::to_string(in_doubt)?);
        self.ledger.store.client().await?.execute(update, &[&org, &id, &report, &in_doubt]).await?;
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
        let update = "UPDATE undo SET report = $3, in_doubt = NULL, settled = true WHERE org = $1 AND id = $2 AND NOT settled";
        if log
            .store
            .execute(update, &[&log.org.to_string(), &id.to_string(), &serde_json::to_string(report)?])
            .await?
            == 0
        {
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
        let select = "SELECT id, report, in_doubt FROM undo WHERE org = $1 AND database = $2 AND NOT settled";
        let rows = self.ledger.store.client().await?.query(select, &[&org, &database]).await?;
        for row in rows {
            let (id, report): (UndoId, UndoReport) = (row.parsed("id")?, row.json("report")?);
            match row.json::<Option<InDoubt>>("in_doubt")? {
                Some(InDoubt { full_xid, record }) if self.committed(full_xid).await? => {
                    self.settle(id, &UndoReport { state: UndoState::Applied, ..report }, Some(record), None)
                        .await?;
                }
                _ => {
                    let refusal = Problem::new(Code::Failed, "The undo was interrupted before it committed.")
                        .hint("Run it again.");
                    let report = UndoReport {
                        state: UndoState::Refused,
                        refusal: Some(refusal),
                        undo_session: None,
                        ..report
                    };
                    self.settle(id, &report, None, None).await?;
                }
            }
        }
        Ok(())
    }

    async fn committed(&self, full_xid: u64) -> Result<bool> {
        let (connection, xid) = (self.database.connect().await?, full_xid.to_string());
        // If the server's machine died, Postgres may not notice for hours, and the undo keeps its locks.
        let end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                   WHERE backend_xid = xid($1::text::xid8) AND application_name = 'recant'";
        connection.execute(end, &[&xid]).await?;
        match connection.text("SELECT pg_xact_status($1::text::xid8)", &[&xid]).await?.as_deref() {
            Some("committed") => Ok(true),
            Some("aborted") => Ok(false),
            _ => Err(Error::new(
                Code::Busy,
                "Postgres cannot yet say whether an earlier undo committed. Try again shortly.",
            )),
        }
    }
}
