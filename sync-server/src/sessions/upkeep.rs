//! Picking sessions up after a restart, and making sure that none is left holding WAL.

use super::Sessions;
use crate::databases::Database;
use crate::error::Result;
use crate::passes::{Pass, PassStage};
use crate::settings;

impl Sessions {
    /// Agents may log in again with the password that they have.
    pub async fn resume(&self, database: &Database) -> Result<()> {
        let watch = self.watch(database.org, database.id).await?;
        let mut needs_decoder = false;
        for pass in Pass::unfinished(&self.ledger.store, database).await? {
            self.admit_lost_calls(&pass).await?;
            needs_decoder |= !self.is_sealed(&pass).await?;
            if pass.stage == PassStage::Live && pass.has_agent() {
                self.admit(&watch, &pass).await?;
            }
        }
        if needs_decoder {
            watch.capture.lock().await.resume();
        }
        Ok(())
    }

    /// Takes up whatever was interrupted or abandoned.
    pub async fn tidy(&self, database: &Database) -> Result<()> {
        let (store, watch) = (&self.ledger.store, self.watch(database.org, database.id).await?);
        let limit = settings::of(store, database.org).await?.session_limit_seconds;
        for pass in Pass::unfinished_since(store, database, limit).await? {
            if pass.has_agent() {
                self.close(&pass).await?;
            }
        }
        let unfinished = Pass::unfinished(store, database).await?;
        for pass in &unfinished {
            let must_close = match pass.stage {
                PassStage::Live => false,
                // It may have gone live since it was read, and then stays so.
                PassStage::Opening => {
                    let is_attended = watch.attended.lock().await.contains(&pass.id);
                    !is_attended
                        && pass.advance(&store.client().await?, pass.stage, PassStage::Closing).await?
                }
                _ => true,
            };
            if must_close {
                self.spawn_closing(&watch, pass).await;
            }
        }
        for pass in &unfinished {
            self.end_orphans(&watch, pass).await?;
        }
        self.stop_if_idle(&watch, None).await
    }

    /// Checks on a capture that is running: the WAL that it holds, and that it still sees every table.
    pub async fn check_capture(&self, database: &Database) -> Result<()> {
        let watch = self.watch(database.org, database.id).await?;
        let mut capture = watch.capture.lock().await;
        if !capture.is_running() {
            return Ok(());
        }
        let connection = database.connect().await?;
        let limited = self.limit_wal(&watch, &mut capture, &connection).await;
        capture.mend(&connection).await.and(limited)?;
        connection.clear_tally().await?;
        connection.count_tables().await
    }

    /// The caller knows that no undo is running on this database, and that none is in doubt.
    pub async fn close_undos(&self, database: &Database) -> Result<()> {
        for pass in Pass::unfinished(&self.ledger.store, database).await? {
            if pass.undoes.is_some() {
                self.close(&pass).await?;
            }
        }
        Ok(())
    }
}
