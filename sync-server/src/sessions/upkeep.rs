//! Picking sessions up after a restart, and making sure that none is left holding WAL.

use recant_shared::id::DatabaseId;
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};

use super::Sessions;
use crate::databases::Database;
use crate::error::Result;
use crate::http::Caller;
use crate::passes::{Pass, PassStage};
use crate::settings;
use crate::watched::Installed;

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

    /// Takes Recant out of a database. With `forget`, only out of the store, as for one that is gone.
    pub async fn remove_database(&self, caller: &Caller, id: DatabaseId, forget: bool) -> Result<Database> {
        let watch = self.watch(caller.org, id).await?;
        let unfinished = Pass::unfinished(&self.ledger.store, &watch.database).await?;
        if forget || !unfinished.iter().any(|pass| pass.stage == PassStage::Live && !pass.standing) {
            self.pause_standing(&watch.database).await?;
        }
        for unsealed in
            self.unsealed(caller.org).await?.iter().filter(|unsealed| unsealed.database == id && !forget)
        {
            self.wait_for_seal(caller.org, unsealed.session).await?;
        }
        let mut capture = watch.capture.lock().await;
        let database = Database::load(&self.ledger.store, caller.org, id).await?;
        let unfinished = Pass::unfinished(&self.ledger.store, &database).await?;
        if forget {
            capture.forget().await?;
            for pass in &unfinished {
                let _unreachable = self.gateway.revoke(pass.id).await;
                self.abandon(pass, "the database was removed from Recant").await?;
            }
        } else if unfinished.is_empty() {
            capture.stop().await?;
            let connection = database.connect().await?;
            if connection.installed().await? == Installed::For(id) {
                connection.uninstall().await?;
            }
        } else {
            return Err(Problem::new(Code::Busy, "A session is still open on this database.")
                .hint("End it with `recant session stop`, then try again.")
                .into());
        }
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, caller.org).await?;
        database.forget_logins(&log.store).await?;
        log.append(Event::DatabaseRemoved { database: id, by: caller.name.clone() }).await?;
        log.commit().await?;
        self.watches.lock().await.remove(&(caller.org, id));
        Ok(database)
    }
}
