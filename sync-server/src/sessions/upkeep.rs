//! Picking sessions up after a restart, and making sure that none is left holding WAL.

use recant_shared::id::DatabaseId;
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};

use super::Sessions;
use crate::databases::Database;
use crate::error::Result;
use crate::http::Caller;
use crate::passes::{Pass, PassStage};
use crate::watched::Installed;

/// A session that nobody stops is closed after this long.
const MAX_SESSION_HOURS: i32 = 12;

impl Sessions {
    /// Agents may log in again with the password that they have. An undo does not go on.
    pub async fn resume(&self, database: &Database) -> Result<()> {
        let unfinished = Pass::unfinished(&self.ledger.store, database).await?;
        let watch = self.watch(database.org, database.id).await?;
        if !unfinished.is_empty() {
            watch.capture.lock().await.resume();
        }
        for pass in unfinished {
            match pass.stage {
                PassStage::Live if pass.undoes.is_none() => self.admit(&watch, &pass).await?,
                PassStage::Live => drop(self.close(&pass).await?),
                _ => drop(self.spawn_closing(pass)),
            }
        }
        Ok(())
    }

    pub async fn tidy(&self, database: &Database) -> Result<()> {
        for pass in Pass::unfinished_since(&self.ledger.store, database, MAX_SESSION_HOURS).await? {
            self.close(&pass).await?;
        }
        self.stop_if_idle(&*self.watch(database.org, database.id).await?, None).await
    }

    /// Takes Recant out of a database. With `forget`, only out of the store, as for one that is gone.
    pub async fn remove_database(&self, caller: &Caller, id: DatabaseId, forget: bool) -> Result<Database> {
        let watch = self.watch(caller.org, id).await?;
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
