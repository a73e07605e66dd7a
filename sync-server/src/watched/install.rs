//! Putting Recant's objects in a database and taking them out, never waiting long on a lock.

use std::time::{Duration, Instant};

use postgres_protocol::escape::escape_literal;
use recant_shared::id::{DatabaseId, RelationId};
use recant_shared::problem::{Code, Problem};
use serde::Deserialize;
use tokio_postgres::error::SqlState;

use super::connection::PRINTING;
use super::{Connection, TableInfo};
use crate::error::Result;

pub(super) const TABLES: &str = include_str!("sql/tables.sql");
const INSTALL: &str = concat!(
    include_str!("sql/stamping.sql"),
    include_str!("sql/wal_limit.sql"),
    include_str!("sql/covering.sql"),
    include_str!("sql/state.sql"),
    include_str!("sql/tallying.sql"),
    include_str!("sql/saving.sql"),
    include_str!("sql/foresight.sql"),
    include_str!("sql/reporting.sql"),
    include_str!("sql/following.sql"),
    include_str!("sql/standing_in.sql"),
    include_str!("sql/enabling.sql"),
);
/// The schema's comment is this and the database's id.
const LABEL: &str = "Installed by Recant, format 1, for database ";
const TABLE_PATIENCE: Duration = Duration::from_secs(5);

/// What the name `recant` stands for in a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installed {
    Nothing,
    For(DatabaseId),
    /// A schema of the user's own, or of a newer Recant.
    SomethingElse,
}

#[derive(Deserialize)]
struct Table {
    relation: RelationId,
    target: String,
    is_foreign: bool,
}

impl Connection {
    pub async fn installed(&self) -> Result<Installed> {
        let comment = "SELECT coalesce(obj_description(oid, 'pg_namespace'), '') FROM pg_namespace WHERE nspname = 'recant'";
        Ok(self.text(comment, &[]).await?.map_or(Installed::Nothing, |comment| {
            let database = comment.strip_prefix(LABEL).and_then(|id| id.parse().ok());
            database.map_or(Installed::SomethingElse, Installed::For)
        }))
    }

    /// Installs, or takes over what another server left. On failure it takes back what it can.
    pub async fn install(&self, database: DatabaseId) -> Result<()> {
        let label = format!("COMMENT ON SCHEMA recant IS {}", escape_literal(&format!("{LABEL}{database}")));
        if let Installed::For(_) = self.installed().await? {
            self.run(&label).await?;
            return self.disarm().await;
        }
        let printing: String =
            PRINTING.iter().map(|(name, value)| format!("SET {name} = {} ", escape_literal(value))).collect();
        let install = INSTALL.replace("{tables}", TABLES).replace("{table_details}", &TableInfo::query());
        // The functions refer to each other in no particular order.
        self.run(&format!(
            "SET LOCAL check_function_bodies = off; {}{label}",
            install.replace("{printing}", &printing)
        ))
        .await?;
        let covered = self.cover_tables().await;
        if covered.is_err()
            && let Err(error) = self.uninstall().await
        {
            tracing::warn!(%error, "could not take back a half-finished install");
        }
        covered
    }

    pub async fn uninstall(&self) -> Result<()> {
        self.run("DROP PUBLICATION IF EXISTS recant").await?;
        self.each_table(
            "oid IN (SELECT tgrelid FROM pg_trigger WHERE tgname ~ '^(recant_stamp|_recant_(row|insert|update|delete))$')",
            "uncover",
        )
        .await?;
        Ok(self.run("SET LOCAL lock_timeout = '2s'; DROP SCHEMA recant CASCADE").await?)
    }

    /// Brings every table to how it should be, given whether the publication exists.
    pub(super) async fn cover_tables(&self) -> Result<()> {
        self.each_table("oid IN (SELECT relation FROM recant.tables() WHERE work <> '{}')", "cover").await
    }

    /// One transaction for each table: holding several locks at once could make the application
    /// the victim of a deadlock. A table that stays locked does not stop the others.
    pub(super) async fn each_table(&self, condition: &str, function: &str) -> Result<()> {
        let select = format!(
            "SELECT oid::bigint AS relation, oid::regclass::text AS target, relkind = 'f' AS is_foreign
             FROM pg_class WHERE {condition} ORDER BY oid"
        );
        let mut waiting: Vec<Table> = self.rows(&select, &[]).await?;
        let mut deadline = None;
        loop {
            let mut locked = Vec::new();
            for table in waiting {
                let out_of_time = deadline.is_some_and(|deadline| Instant::now() > deadline);
                if out_of_time || !self.try_table(&table, function).await? {
                    locked.push(table);
                }
            }
            let Some(first) = locked.first() else { return Ok(()) };
            if Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + TABLE_PATIENCE) {
                let holds_it = format!(
                    "pid IN (SELECT pid FROM pg_locks WHERE granted AND relation = {})",
                    first.relation
                );
                return Err(self
                    .blocked(&format!("Table {} stayed locked", first.target), &holds_it)
                    .await?
                    .into());
            }
            // Lets through the writers that queued behind the attempt.
            tokio::time::sleep(Duration::from_millis(200)).await;
            waiting = locked;
        }
    }

    async fn try_table(&self, table: &Table, function: &str) -> Result<bool> {
        // This lock blocks no reader or writer, so it can wait the second that cancels autovacuum.
        let past_autovacuum = if table.is_foreign {
            String::new()
        } else {
            format!(
                "SET LOCAL lock_timeout = '1500ms'; LOCK TABLE ONLY {} IN SHARE UPDATE EXCLUSIVE MODE;",
                table.target
            )
        };
        let work = format!(
            "SET LOCAL synchronous_commit = off; {past_autovacuum}
             SET LOCAL lock_timeout = '100ms'; SELECT recant.{function}({})",
            table.relation
        );
        match self.run(&work).await {
            Err(failure) if failure.is_contention() => Ok(false),
            Err(failure) if !failure.is(&SqlState::UNDEFINED_TABLE) => Err(failure.into()),
            _ => Ok(true),
        }
    }

    /// Names the oldest transaction that meets `condition`, a test on `pg_stat_activity`.
    pub async fn blocked(&self, what: &str, condition: &str) -> Result<Problem> {
        #[derive(Deserialize)]
        struct Blocker {
            pid: i32,
            who: String,
        }
        let oldest = format!(
            "SELECT pid, concat_ws(', ', 'role ' || usename, 'application ' || nullif(application_name, ''),
                 'database ' || datname, 'open for ' || date_trunc('second', now() - xact_start)) AS who
             FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND {condition} ORDER BY xact_start LIMIT 1"
        );
        Ok(match self.rows(&oldest, &[]).await?.pop() {
            Some(Blocker { pid, who }) => {
                Problem::new(Code::Busy, format!("{what} by process {pid} ({who}).")).hint(format!(
                    "Try again when its transaction ends, or end it with pg_terminate_backend({pid})."
                ))
            }
            None => Problem::new(Code::Busy, format!("{what} by another transaction."))
                .hint("Try again. If it stays so, look in pg_prepared_xacts."),
        })
    }
}
