//! The undo's one transaction, up to but not including its commit.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use recant_gateway::Recorded;
use recant_shared::chunk;
use recant_shared::id::Xid;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Call, Command, Write};
use serde::Deserialize;

use super::prepare::Prepared;
use super::sql::{GUARD_FAILED, Statement};
use crate::error::Result;
use crate::watched::{Connection, Failure};

/// Well under Postgres's default `deadlock_timeout`, so that the undo gives way and not the application.
const LOCK_TIMEOUT: &str = "250ms";
const LOCK_PATIENCE: Duration = Duration::from_secs(15);
const MIN_ATTEMPTS: u32 = 3;

pub struct Written {
    /// The 64-bit id, by which Postgres can be asked later whether it committed.
    pub full_xid: u64,
    /// What the undo's own session shows as its statements.
    pub calls: Vec<Recorded>,
}

/// Leaves the transaction open on success. A refusal has rolled it back.
pub async fn write(prepared: &mut Prepared) -> Result<Result<Written, Problem>> {
    let started = Instant::now();
    let mut attempts = 0;
    loop {
        let statements = prepared.transaction().await?;
        let failure = match attempt(&prepared.connection, statements).await {
            Ok(counts) => return Ok(Ok(describe(&prepared.connection, counts).await?)),
            Err(failure) => failure,
        };
        prepared.connection.run("ROLLBACK").await?;
        attempts += 1;
        let raced = failure
            .0
            .code()
            .is_some_and(|state| state.code() == GUARD_FAILED || state.code().starts_with("23"));
        if raced && prepared.withdraw_conflicts().await? {
            return Ok(Err(prepared.conflict_problem()));
        }
        // A row that was changed and changed back, or only moved, fails one attempt and not the next.
        let may_pass = attempts < MIN_ATTEMPTS && raced;
        if may_pass
            || failure.is_contention() && (attempts < MIN_ATTEMPTS || started.elapsed() < LOCK_PATIENCE)
        {
            tokio::time::sleep(Duration::from_millis(rand::random_range(50..300))).await;
        } else if failure.is_contention() {
            let holds_one =
                format!("pid IN (SELECT pid FROM pg_locks WHERE {})", prepared.locks_in_the_way());
            return Ok(Err(prepared
                .connection
                .blocked("The rows to undo stayed locked", &holds_one)
                .await?));
        } else {
            return Err(failure.into());
        }
    }
}

/// Gives each write's command, description and row count.
async fn attempt(
    connection: &Connection,
    statements: Vec<Statement>,
) -> Result<Vec<(&'static str, String, i64)>, Failure> {
    connection
        .run(&format!("BEGIN; SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'; SET LOCAL synchronous_commit = on"))
        .await?;
    let mut counts = Vec::new();
    for Statement { sql, writes } in statements {
        match writes {
            Some((command, what)) => counts.push((
                command,
                what,
                connection
                    .client
                    .query_one(&sql, &[])
                    .await
                    .and_then(|row| row.try_get(0))
                    .map_err(Failure)?,
            )),
            None => connection.run(&sql).await?,
        }
    }
    Ok(counts)
}

async fn describe(connection: &Connection, counts: Vec<(&'static str, String, i64)>) -> Result<Written> {
    #[derive(Deserialize)]
    struct Backend {
        full_xid: u64,
        xid: Xid,
        pid: u32,
    }
    let select = "SELECT id::text::numeric AS full_xid, xid(id)::text::bigint AS xid, pg_backend_pid() AS pid FROM pg_current_xact_id() id";
    let Backend { full_xid, xid, pid } = connection.row(select, &[]).await?;
    let calls = (1..).zip(counts).map(|(stamp, (tag, sql, rows))| {
        let command = Command {
            tag: tag.to_owned(),
            rows: Some(rows.cast_unsigned()),
            sqlstate: None,
            writes: vec![Write { xid, stamp }],
        };
        let call = Call { connection: pid, at: Timestamp::now(), commands: vec![command], ..Call::default() };
        let statement = chunk::Statement { sql, ..chunk::Statement::default() };
        Recorded { call, statement, effects: Vec::new(), ruling: None }
    });
    Ok(Written { full_xid, calls: calls.collect() })
}

/// Postgres's own objection to a plan, such as a CHECK constraint, is a refusal like any other.
pub fn as_refusal(problem: Problem) -> Problem {
    match problem.code {
        Code::DatabaseFailed => {
            Problem::new(Code::Conflict, format!("The undo cannot be applied. {}", problem.message))
                .hint("Leave out the table or transaction concerned, and try again.")
        }
        _ => problem,
    }
}
