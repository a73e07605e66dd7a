//! Taking a database out of Recant.

use recant_shared::id::DatabaseId;
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};

use super::Sessions;
use crate::databases::Database;
use crate::error::Result;
use crate::http::Caller;
use crate::passes::{Pass, PassStage};
use crate::watched::Installed;

impl Sessions {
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
