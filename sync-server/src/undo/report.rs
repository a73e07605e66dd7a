//! A plan as a reviewer is shown it.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use recant_shared::api::{Conflict, ConflictingWriter, UndoReport, UndoState, UndoTable};
use recant_shared::id::Xid;
use recant_shared::problem::Problem;

use super::changes::transactions;
use super::plan::{Action, RowConflict};
use super::prepare::Prepared;
use super::rebuild::Rebuilt;
use super::restructure::Restructuring;
use super::scope::Scope;
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::passes;

/// How many later sessions are searched for the writer of a row in conflict.
const SESSIONS_SEARCHED: i64 = 20;

impl Prepared {
    pub async fn report(
        &self,
        ledger: &Ledger,
        scope: &Scope,
        database: &Database,
        refusal: Option<Problem>,
    ) -> Result<UndoReport> {
        let writers = self.writers(ledger, scope, database).await?;
        let conflicts = self.rows_in_conflict().map(|conflict| Conflict {
            table: conflict.table.to_string(),
            key: conflict.key.clone(),
            reason: conflict.obstacle.reason.clone(),
            writer: conflict.obstacle.writer.and_then(|xid| writers.get(&xid).cloned()),
        });
        let mut conflicts: Vec<Conflict> = conflicts.collect();
        conflicts.sort_by(|one, other| {
            (&one.table, one.key.len(), &one.key).cmp(&(&other.table, other.key.len(), &other.key))
        });
        let more = self.restructuring.as_ref().map(|restructuring| &restructuring.conflicts);
        let blocking = more.iter().flat_map(|more| &more.blocking);
        let blocking = blocking.map(|(object, reason)| Conflict {
            table: object.clone(),
            key: String::new(),
            reason: reason.clone(),
            writer: None,
        });
        let rebuilt =
            self.restructuring.iter().flat_map(|restructuring| &restructuring.rebuilt).map(Rebuilt::counts);
        let tables = self.plan.tables.iter().filter(|table| table.rows() > 0).map(|table| UndoTable {
            table: table.name(),
            removed: table.count(Action::Remove),
            reverted: table.count(Action::Revert),
            restored: table.count(Action::Restore),
        });
        Ok(UndoReport {
            state: if refusal.is_some() { UndoState::Refused } else { UndoState::Planned },
            session: scope.opened.session,
            plan: self.digest(scope)?,
            rows: self.rows(),
            tables: tables
                .chain(rebuilt.filter(|table| table.removed + table.reverted + table.restored > 0))
                .collect(),
            schema: self.restructuring.as_ref().map(Restructuring::diff).unwrap_or_default(),
            conflicts: blocking.chain(conflicts).take(UndoReport::MAX_CONFLICTS).collect(),
            conflict_count: self.plan.conflict_count + more.map_or(0, |more| more.total()),
            discard_count: more.map_or(0, |more| more.to_discard),
            blocking_count: more.map_or(0, |more| more.blocking.len() as u64),
            transactions_left_out: self.tally.transactions_left_out,
            changes_left_out: self.tally.changes_left_out,
            refusal,
            undo_session: None,
        })
    }

    fn rows_in_conflict(&self) -> impl Iterator<Item = &RowConflict> {
        self.restructuring
            .iter()
            .flat_map(|restructuring| &restructuring.conflicts.rows)
            .chain(&self.plan.conflicts)
    }

    /// A row says which transaction last wrote it. A session may have recorded whose that was.
    async fn writers(
        &self,
        ledger: &Ledger,
        scope: &Scope,
        database: &Database,
    ) -> Result<HashMap<Xid, ConflictingWriter>> {
        let unnamed =
            |transaction| (transaction, ConflictingWriter { transaction, role: None, application: None });
        let mut writers: HashMap<_, _> =
            self.rows_in_conflict().filter_map(|conflict| conflict.obstacle.writer).map(unnamed).collect();
        let client = ledger.store.client().await?;
        for session in
            passes::sessions_from(&client, database, scope.opened.session, SESSIONS_SEARCHED).await?
        {
            if writers.values().all(|writer| writer.role.is_some()) {
                break;
            }
            let mut transactions = transactions(&client, scope.org, session);
            while let Some(transaction) = transactions.try_next().await? {
                if let Some((writer, stamp)) = writers.get_mut(&transaction.xid).zip(transaction.stamp) {
                    (writer.role, writer.application) = (Some(stamp.role), Some(stamp.application));
                }
            }
        }
        Ok(writers)
    }
}
