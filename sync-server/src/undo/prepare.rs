//! Makes a plan, stages it in the watched database, and finds its conflicts there. Only temporary
//! tables are written, and no row is locked.

use std::collections::BTreeMap;

use recant_shared::api::UndoOptions;
use recant_shared::id::{Digest, Xid};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Deserialize;
use tokio::task::block_in_place;

use super::catalog::{Catalog, ForeignKey};
use super::changes::{Changes, Tally};
use super::plan::{MAX_SKIPPED_ROWS, Obstacle, Plan};
use super::rebuild::Survey;
use super::restructure::Restructuring;
use super::schema::{self, SchemaUndo};
use super::scope::Scope;
use super::sql::{Check, GUARD, Sql, Statement};
use super::staging::Staging;
use crate::databases::Database;
use crate::error::Result;
use crate::sessions::Sessions;
use crate::watched::Connection;

/// Skipping a row can strand the rows that depend on it, which takes another round to see.
const MAX_ROUNDS: usize = 100;

pub struct Prepared {
    pub connection: Connection,
    pub plan: Plan,
    pub tally: Tally,
    pub restructuring: Option<Restructuring>,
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
        sessions: &Sessions,
        scope: &Scope,
        database: &Database,
        connection: Connection,
        options: UndoOptions,
    ) -> Result<Self> {
        // Waiting for a lock here holds up nobody, but should not go on for ever.
        connection.run(&format!("SET lock_timeout = '10s'; SET work_mem = '64MB'; {GUARD}")).await?;
        let schema = SchemaUndo::plan(sessions, scope, database, &connection).await?;
        let Survey { router, unsaved, checks } = match &schema {
            Some(schema) => Survey::take(schema, &connection).await?,
            None => Survey::default(),
        };
        let mut changes =
            Changes::read(&sessions.ledger, &sessions.ledger.store.client().await?, scope, router).await?;
        let relations: Vec<_> = changes.current.keys().copied().collect();
        let mut catalog = Catalog::load(&connection, &relations).await?;
        if let Some(schema) = &schema {
            catalog.dismantle(schema);
            changes.forget_recomputed(&schema.history.recomputed);
        }

        let Changes { shapes, current, buckets, router, tally, .. } = changes;
        let mut plan = Plan::new(shapes, &current, catalog.tables);
        block_in_place(|| {
            buckets
                .lineages()
                .try_for_each(|lineages| lineages?.into_iter().try_for_each(|lineage| plan.add(lineage)))
        })?;
        drop(buckets);
        let (rebuilt, steps, mut conflicts) = block_in_place(|| router.replay())?;
        let restructuring = schema.map(|schema| {
            conflicts.blocking.extend(schema.plan.conflicts.clone());
            Restructuring { schema, rebuilt, steps, conflicts, unsaved, checks, options }
        });

        let mut prepared = Self {
            connection,
            plan,
            tally,
            restructuring,
            foreign_keys: catalog.foreign_keys,
            is_settled: false,
        };
        for staging in prepared.stagings() {
            staging.send(&prepared.connection).await?;
        }
        if let Some(restructuring) = &mut prepared.restructuring {
            prepared.connection.run(&schema::helpers()).await?;
            restructuring.check(&prepared.connection).await?;
        }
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

    pub fn stagings(&self) -> Vec<Staging<'_>> {
        let rows = self.sql().tables.into_iter().map(|table| table.staging(&self.plan));
        rows.chain(self.restructuring.iter().flat_map(Restructuring::stagings)).collect()
    }

    /// The body of the undo's transaction. In replica mode nothing cascades and no trigger fires.
    pub async fn transaction(&self) -> Result<Vec<Statement>> {
        let swapping = self.swapping_tables().await?;
        let rows = self.sql().transaction(&swapping);
        let mut statements = vec!["SET LOCAL session_replication_role = replica".to_owned().into()];
        statements.extend(match &self.restructuring {
            Some(restructuring) => restructuring.around(rows),
            None => rows,
        });
        Ok(statements)
    }

    /// Commits to the changes covered, to the rows skipped, and to what becomes of the schema.
    pub fn digest(&self, scope: &Scope) -> Result<Digest> {
        let schema = self.restructuring.as_ref().map(|restructuring| {
            let SchemaUndo { history, plan, .. } = &restructuring.schema;
            (&history.transactions, &plan.drops, &plan.alters, Vec::from_iter(plan.creates.keys()))
        });
        Ok(Digest::of(&serde_json::to_vec(&(
            scope.opened.session,
            self.tally.manifest,
            self.plan.skipped(),
            schema,
        ))?))
    }

    pub fn rows(&self) -> u64 {
        let rebuilt = self.restructuring.iter().flat_map(|restructuring| &restructuring.rebuilt);
        self.plan.rows() + rebuilt.map(|table| table.rows()).sum::<u64>()
    }

    /// The rows in conflict that can be left as they are.
    fn skippable(&self) -> u64 {
        self.plan.conflict_count
            + self.restructuring.as_ref().map_or(0, |restructuring| restructuring.conflicts.to_skip)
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
    async fn swapping_tables(&self) -> Result<Vec<usize>> {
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
        let conflicts = self.skippable();
        let changes_schema =
            self.restructuring.as_ref().is_some_and(|restructuring| !restructuring.diff().is_empty());
        let nothing = |message: String| Problem::new(Code::NothingToUndo, message);
        if let Some(objection) = self.restructuring.as_ref().and_then(Restructuring::objection) {
            Some(objection)
        } else if conflicts > 0 && !options.skip_conflicts {
            Some(self.conflict_problem())
        } else if conflicts > MAX_SKIPPED_ROWS || !self.is_settled {
            Some(
                Problem::new(Code::Conflict, "Too many rows are in conflict to skip them.")
                    .hint("Leave out their tables or transactions instead."),
            )
        } else if conflicts > 0 && self.rows() == 0 && !changes_schema {
            Some(Problem::new(
                Code::Conflict,
                "Every row is in conflict, so skipping them leaves nothing to undo.",
            ))
        } else if self.tally.to_undo > 0 || changes_schema {
            self.risk_of_repeating(changes_schema)
                .filter(|_| scope.is_from_a_backup && !options.accept_restore)
        } else if let Some(undo) = scope.undone_by() {
            let undo = undo.short();
            Some(
                nothing(format!("This session was already undone, by session {undo}."))
                    .hint(format!("To bring its work back: recant undo {undo}")),
            )
        } else if self.tally.changes_left_out > 0 || !scope.had_calls || self.leaves_schema_out() {
            let message =
                "There is nothing to undo: every transaction in this session is left out.".to_owned();
            Some(nothing(message).hint("Choose some with `recant session put-back`."))
        } else {
            None
        }
    }

    /// A row with a key is in conflict if an undo that the log has lost took it back. Others show no sign.
    fn risk_of_repeating(&self, changes_schema: bool) -> Option<Problem> {
        let unchecked = match self.plan.tables.iter().find(|table| table.key.is_empty()) {
            Some(table) => format!("{}.{} has no key", table.shape.schema, table.shape.name),
            None if changes_schema => "it changes the schema".to_owned(),
            None => return None,
        };
        let message = format!(
            "The server was restored from a backup, and cannot tell whether this session was undone after it, \
             because {unchecked}. A second undo could double rows."
        );
        Some(
            Problem::new(Code::MayRepeat, message)
                .hint("Look at the data. If it was not undone, use --accept-restore."),
        )
    }

    /// A condition on `pg_locks`. Changing a table's schema has to wait even for its readers.
    pub fn locks_in_the_way(&self) -> String {
        let written = self.plan.tables.iter().map(|table| format!(", {}", table.shape.relation));
        let plans = self.restructuring.iter().map(|restructuring| &restructuring.schema);
        let changed = plans
            .flat_map(|schema| schema.statements().locked_tables())
            .map(|table| format!(", {}", table.id.oid));
        format!(
            "mode <> 'AccessShareLock' AND relation IN (0{}) OR relation IN (0{})",
            String::from_iter(written),
            String::from_iter(changed)
        )
    }

    pub fn leaves_schema_out(&self) -> bool {
        self.restructuring
            .as_ref()
            .is_some_and(|restructuring| restructuring.schema.history.leaves_agents_out())
    }

    pub fn conflict_problem(&self) -> Problem {
        let rows = counted(self.skippable(), "row");
        Problem::new(Code::Conflict, format!("Undoing would overwrite or break kept writes in {rows}."))
            .hint("Undo the rest with --skip-conflicts, or leave those transactions out.")
    }
}
