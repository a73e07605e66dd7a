//! Ends Postgres's processes. Closing a socket is not enough: a busy backend goes on, and commits.

use std::time::{Duration, Instant};

use recant_connect::explain;
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::{Code, Problem};
use tokio::sync::oneshot;

const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// A process id can be given out again, so a backend must also be about as old as ours. The
/// margin is for two clocks that run differently.
const TERMINATE: &str = "
    SELECT pg_terminate_backend(a.pid)
    FROM pg_stat_activity a JOIN unnest($1::int4[], $2::float8[]) AS ours (pid, age) USING (pid)
    WHERE a.usename = session_user AND a.pid <> pg_backend_pid()
      AND a.backend_start <= now() - make_interval(secs => ours.age * 0.99 - 60)";

/// A role's own default for `role` could hide its backends from it.
const SETTINGS: &[(&str, &str)] =
    &[("role", "none"), ("search_path", "pg_catalog"), ("statement_timeout", "0")];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Backend {
    pub pid: i32,
    pub logged_in: Instant,
}

/// For whoever has to end a backend that outlives this process.
pub enum Presence {
    /// The client is not let in until `noted` is sent.
    Arrived { pid: i32, noted: oneshot::Sender<()> },
    /// It can commit nothing more, and all its calls have been handed over.
    Left { pid: i32 },
}

/// Returns once all of `backends` are gone.
pub async fn terminate(upstream: &ConnInfo, backends: &[Backend]) -> Result<(), Problem> {
    if backends.is_empty() {
        return Ok(());
    }
    let client = recant_connect::client(upstream, "recant", SETTINGS).await?;
    let pids: Vec<_> = backends.iter().map(|backend| backend.pid).collect();
    let until_gone = async {
        loop {
            let ages: Vec<_> =
                backends.iter().map(|backend| backend.logged_in.elapsed().as_secs_f64()).collect();
            if client.execute(TERMINATE, &[&pids, &ages]).await.map_err(|error| explain(&error))? == 0 {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(PATIENCE, until_gone).await.unwrap_or_else(|_| {
        Err(Problem::new(Code::Busy, "One of the agent's statements was told to stop and is still running.")
            .hint(format!("Look for these process ids in pg_stat_activity: {pids:?}.")))
    })
}
