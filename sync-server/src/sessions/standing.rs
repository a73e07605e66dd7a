//! Watching a database between agents' sessions: the server keeps a session of its own open there.

use super::Sessions;
use crate::databases::Database;
use crate::error::Result;
use crate::passes::{Pass, PassStage};
use crate::settings;

const AGENT: &str = "always";
const OPENED_BY: &str = "server";

impl Sessions {
    /// Opens one if there is none. One that has reached the session limit is closed only once the
    /// next is open, so that no write falls between the two.
    pub async fn keep_standing(&self, database: &Database) -> Result<()> {
        if !database.always {
            return Ok(());
        }
        let (store, watch) = (&self.ledger.store, self.watch(database.org, database.id).await?);
        let is_paused = watch.standing_paused.lock().await;
        if *is_paused {
            return Ok(());
        }
        let limit = settings::of(store, database.org).await?.session_limit_seconds;
        let (old, all) = (self.standing(database, limit).await?, self.standing(database, 0).await?);
        if old.len() == all.len() {
            self.open(&Pass { standing: true, ..Pass::new(database, AGENT, OPENED_BY, None) }).await?;
        }
        for pass in &old {
            self.close(pass).await?;
        }
        Ok(())
    }

    /// Closes it, and opens no other until an agent's session opens or the server starts again.
    pub async fn pause_standing(&self, database: &Database) -> Result<()> {
        let watch = self.watch(database.org, database.id).await?;
        let mut is_paused = watch.standing_paused.lock().await;
        *is_paused = true;
        for pass in self.standing(database, 0).await? {
            self.close(&pass).await?;
        }
        Ok(())
    }

    /// The live ones that were opened at least `seconds` ago.
    async fn standing(&self, database: &Database, seconds: u64) -> Result<Vec<Pass>> {
        let mut passes = Pass::unfinished_since(&self.ledger.store, database, seconds).await?;
        passes.retain(|pass| pass.standing && pass.stage == PassStage::Live);
        Ok(passes)
    }
}
