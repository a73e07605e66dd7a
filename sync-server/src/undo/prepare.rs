//! Makes a plan, stages it in the watched database, and finds its conflicts there. Only temporary
//! tables are written, and no row is locked.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use recant_shared::api::{Conflict, ConflictingWriter, UndoOptions, UndoReport, UndoState, UndoTable};
use recant_shared::id::{Digest, Xid};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Deserialize;
use tokio::task::block_in_place;

use super::catalog::{Catalog, ForeignKey};
use super::changes::{Changes, Tally, transactions};
use super::plan::{Action, MAX_SKIPPED_ROWS, Obstacle, Plan};
use super::scope::Scope;
use super::sql::{Check, GUARD, Sql};
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::passes;
use crate::watched::{Connection, Failure};

/// Skipping a row can strand the rows that depend on it, which takes another round to see.
const MAX_ROUNDS: usize = 100;
/// How many later sessions are searched for the writer of a row in conflict.
const SESSIONS_SEARCHED: i64 = 20;

pub struct Prepared {
    pub connection: Connection,
    pub plan: Plan,
    pub tally: Tally,
    foreign_keys: Vec<ForeignKey>,
    /// Every conflict was found, so what is left of the plan can be applied.
    is_settled: bool,
}

#[derive(Deserialize)]
struct Found {
    row_number: u64,
    reason: String,
    writer: Option<Xid>,
}

impl Prepared {
    pub async fn new(
        ledger: &Ledger,
        scope: &Scope,
        connection: Connection,
        options: UndoOptions,
    ) -> Result<Self> {
        let Changes { shapes, buckets, tally, .. } =
            Changes::read(ledger, &ledger.store.client().await?, scope).await?;
        // Waiting for a lock here holds up nobody, but should not go on for ever.
        connection.run(&format!("SET lock_timeout = '10s'; SET work_mem = '64MB'; {GUARD}")).await?;
        let relations: Vec<_> = shapes.iter().map(|shape| shape.relation).collect();
        let Catalog { tables, foreign_keys } = Catalog::load(&connection, &relations).await?;
        let mut plan = Plan::new(shapes, tables);
        block_in_place(|| {
            buckets
                .lineages()
                .try_for_each(|lineages| lineages?.into_iter().try_for_each(|lineage| plan.add(lineage)))
        })?;

        let mut prepared = Self { connection, plan, tally, foreign_keys, is_settled: false };
        prepared.stage().await?;
        for _ in 0..if options.skip_conflicts { MAX_ROUNDS } else { 1 } {
            prepared.is_settled = !prepared.withdraw_conflicts().await?;
            if prepared.is_settled || prepared.plan.conflict_count > MAX_SKIPPED_ROWS {
                break;
            }
        }
        Ok(prepared)
    }

    pub fn sql(&self) -> Sql<'_> {
        Sql::new(&self.plan, &self.foreign_keys)
    }

    /// Commits to the changes covered and to the rows skipped.
    pub fn digest(&self, scope: &Scope) -> Result<Digest> {
        Ok(Digest::of(&serde_json::to_vec(&(
            scope.opened.session,
            self.tally.manifest,
            self.plan.skipped(),
        ))?))
    }

    async fn stage(&self) -> Result<()> {
        for table in self.sql().tables {
            self.connection.run(&table.create()).await?;
            let mut sink =
                std::pin::pin!(self.connection.client.copy_in(&table.copy()).await.map_err(Failure)?);
            for steps in self.plan.steps(table.number) {
                let mut lines = String::new();
                steps?.iter().for_each(|step| table.encode(step, &mut lines));
                sink.feed(Bytes::from(lines)).await.map_err(Failure)?;
            }
            sink.finish().await.map_err(Failure)?;
            self.connection.run(&format!("ANALYZE {}", table.steps)).await?;
        }
        Ok(())
    }

    /// Runs every check once, and says whether any row had to be withdrawn.
    pub async fn withdraw_conflicts(&mut self) -> Result<bool> {
        let (sql, mut obstacles) = (self.sql(), BTreeMap::new());
        // One snapshot for all, since the checks refer to rows by where they lie.
        self.connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ").await?;
        for pin in sql.pins().collect::<Vec<_>>() {
            self.connection.run(&pin).await?;
        }
        for Check(check) in sql.checks() {
            let room = (MAX_SKIPPED_ROWS + 1).saturating_sub(obstacles.len() as u64);
            let select = format!(
                "SELECT DISTINCT ON (row_number) row_number, reason, writer::text::bigint
                 FROM ({check}) conflict (row_number, reason, writer) ORDER BY row_number LIMIT {room}"
            );
            for Found { row_number, reason, writer } in self.connection.rows(&select, &[]).await? {
                obstacles.entry(row_number).or_insert(Obstacle { reason, writer });
            }
        }
        let rows: Vec<i64> = obstacles.keys().map(|row| row.cast_signed()).collect();
        for table in sql.tables.iter().filter(|_| !rows.is_empty()) {
            self.connection
                .execute(
                    &format!("DELETE FROM {} WHERE row_number IN (SELECT unnest($1::bigint[]))", table.steps),
                    &[&rows],
                )
                .await?;
        }
        self.connection.run("COMMIT").await?;
        if !rows.is_empty() {
            block_in_place(|| self.plan.withdraw(obstacles))?;
        }
        Ok(!rows.is_empty())
    }

    /// The tables whose reverts trade unique values.
    pub async fn swapping_tables(&self) -> Result<Vec<usize>> {
        let mut swapping = Vec::new();
        for (table, probe) in self.sql().swap_probes() {
            if !swapping.contains(&table) && !self.connection.query(&probe, &[]).await?.is_empty() {
                swapping.push(table);
            }
        }
        Ok(swapping)
    }

    /// Why this plan may not be applied.
    pub fn objection(&self, scope: &Scope, options: UndoOptions) -> Option<Problem> {
        let conflicts = self.plan.conflict_count;
        let nothing = |message: String| Problem::new(Code::NothingToUndo, message);
        if conflicts > 0 && !options.skip_conflicts {
            Some(self.conflict_problem())
        } else if conflicts > MAX_SKIPPED_ROWS || !self.is_settled {
            Some(
                Problem::new(Code::Conflict, "Too many rows are in conflict to skip them.")
                    .hint("Leave out their tables or transactions instead."),
            )
        } else if conflicts > 0 && self.plan.rows() == 0 {
            Some(Problem::new(
                Code::Conflict,
                "Every row is in conflict, so skipping them leaves nothing to undo.",
            ))
        } else if self.tally.to_undo > 0 {
            None
        } else if let Some(undo) = scope.undone_by() {
            let undo = undo.short();
            Some(
                nothing(format!("This session was already undone, by session {undo}."))
                    .hint(format!("To bring its work back: recant undo {undo}")),
            )
        } else if self.tally.changes_left_out > 0 || !scope.had_calls {
            let message =
                "There is nothing to undo: every transaction in this session is left out.".to_owned();
            Some(nothing(message).hint("Choose some with `recant session put-back`."))
        } else {
            None
        }
    }

    pub fn conflict_problem(&self) -> Problem {
        let rows = counted(self.plan.conflict_count, "row");
        Problem::new(Code::Conflict, format!("Undoing would overwrite or break kept writes in {rows}."))
            .hint("Undo the rest with --skip-conflicts, or leave those transactions out.")
    }

    pub async fn report(
        &self,
        ledger: &Ledger,
        scope: &Scope,
        database: &Database,
        refusal: Option<Problem>,
    ) -> Result<UndoReport> {
        let writers = self.writers(ledger, scope, database).await?;
        let conflicts = self.plan.conflicts.iter().map(|conflict| Conflict {
            table: conflict.table.to_string(),
            key: conflict.key.clone(),
            reason: conflict.obstacle.reason.clone(),
            writer: conflict.obstacle.writer.and_then(|xid| writers.get(&xid).cloned()),
        });
        let mut conflicts: Vec<Conflict> = conflicts.collect();
        conflicts.sort_by(|one, other| {
            (&one.table, one.key.len(), &one.key).cmp(&(&other.table, other.key.len(), &other.key))
        });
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
            rows: self.plan.rows(),
            tables: tables.collect(),
            conflicts,
            conflict_count: self.plan.conflict_count,
            transactions_left_out: self.tally.transactions_left_out,
            changes_left_out: self.tally.changes_left_out,
            refusal,
            undo_session: None,
        })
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
            self.plan.conflicts.iter().filter_map(|conflict| conflict.obstacle.writer).map(unnamed).collect();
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
