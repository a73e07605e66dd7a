//! A pass's backends. A busy one outlives a killed server, so the next server has to know of it.

use std::time::{Duration, Instant};

use deadpool_postgres::GenericClient;
use recant_gateway::{Backend, Presence};

use super::Pass;
use crate::error::Result;

impl Pass {
    pub async fn note_presence(&self, client: &impl GenericClient, presence: &Presence) -> Result<()> {
        let (statement, pid) = match presence {
            Presence::Arrived { pid, .. } => (
                "INSERT INTO backend VALUES ($1, $2, $3)
                 ON CONFLICT (org, pass, pid) DO UPDATE SET logged_in_at = DEFAULT, is_orphan = false",
                pid,
            ),
            Presence::Left { pid } => ("DELETE FROM backend WHERE org = $1 AND pass = $2 AND pid = $3", pid),
        };
        let [org, pass] = self.key();
        client.execute(&client.prepare_cached(statement).await?, &[&org, &pass, pid]).await?;
        Ok(())
    }

    /// Marks the backends that the last server left, and gives their process ids.
    pub async fn orphan_backends(&self, client: &impl GenericClient) -> Result<Vec<u32>> {
        let [org, pass] = self.key();
        let update = "UPDATE backend SET is_orphan = true WHERE org = $1 AND pass = $2 AND NOT is_orphan RETURNING pid";
        let rows = client.query(update, &[&org, &pass]).await?;
        rows.iter().map(|row| Ok(row.try_get::<_, i32>(0)?.cast_unsigned())).collect()
    }

    pub async fn orphans(&self, client: &impl GenericClient) -> Result<Vec<Backend>> {
        let [org, pass] = self.key();
        let select = "SELECT pid, extract(epoch FROM clock_timestamp() - logged_in_at)::float8
                      FROM backend WHERE org = $1 AND pass = $2 AND is_orphan";
        let (rows, now) = (client.query(select, &[&org, &pass]).await?, Instant::now());
        let backend = |row: &tokio_postgres::Row| {
            let age = Duration::try_from_secs_f64(row.try_get(1)?).unwrap_or_default();
            Ok(Backend { pid: row.try_get(0)?, logged_in: now.checked_sub(age).unwrap_or(now) })
        };
        rows.iter().map(backend).collect()
    }

    /// Forgets the orphans alone, or every backend.
    pub async fn forget_backends(&self, client: &impl GenericClient, only_orphans: bool) -> Result<()> {
        let [org, pass] = self.key();
        let delete = "DELETE FROM backend WHERE org = $1 AND pass = $2 AND (is_orphan OR NOT $3)";
        client.execute(delete, &[&org, &pass, &only_orphans]).await?;
        Ok(())
    }
}
