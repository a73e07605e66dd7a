//! Opening, cutting and closing sessions, and what reviewers decide about them.

mod calls;
mod close;
mod decisions;
mod holders;
mod open;
mod orphans;
mod progress;
mod removal;
pub mod routes;
mod scratch;
mod stand_in;
mod standing;
mod upkeep;
mod wal;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use calls::append_calls;
use recant_gateway::Gateway;
use recant_shared::id::{DatabaseId, Lsn, OrgId, PassId};
use tokio::sync::{Mutex, Notify, watch};

use self::calls::Recorder;
use crate::capture::{Capture, Status};
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::gate::Gates;
use crate::ledger::Ledger;
use crate::schema::Snapshots;
use crate::tools::Tools;

#[derive(Clone)]
pub struct Sessions {
    pub ledger: Ledger,
    pub snapshots: Snapshots,
    gateway: Gateway,
    gates: Gates,
    tools: Tools,
    watches: Arc<Mutex<Watches>>,
    holders_changed: Arc<Notify>,
}

type Watches = HashMap<(OrgId, DatabaseId), Arc<Watch>>;

/// What this server is doing on one database.
struct Watch {
    database: Database,
    /// Held while arming, fencing or disarming, which must not interleave.
    capture: Mutex<Capture>,
    status: watch::Receiver<Status>,
    recorders: Mutex<HashMap<PassId, Recorder>>,
    /// Passes that a task is opening or closing. Any other at those stages was interrupted.
    attended: Mutex<HashSet<PassId>>,
    /// Held while the standing session is opened or closed.
    standing_paused: Mutex<bool>,
    /// Passes whose fence is on its way, or that cannot get as far as sending it.
    sealing: Mutex<HashMap<PassId, Result<Lsn, recant_shared::problem::Problem>>>,
}

impl Sessions {
    pub fn new(ledger: Ledger, gateway: Gateway, gates: Gates, tools: Tools) -> Self {
        let (snapshots, watches, holders_changed) = Default::default();
        Self { ledger, snapshots, gateway, gates, tools, watches, holders_changed }
    }

    async fn watch(&self, org: OrgId, database: DatabaseId) -> Result<Arc<Watch>, Error> {
        let mut watches = self.watches.lock().await;
        if let Some(watch) = watches.get(&(org, database)) {
            return Ok(watch.clone());
        }
        let loaded = Database::load(&self.ledger.store, org, database).await?;
        let (sender, status) = watch::channel(Status::default());
        let watch = Arc::new(Watch {
            capture: Mutex::new(Capture::new(self.ledger.clone(), loaded.clone(), sender)),
            database: loaded,
            status,
            recorders: Mutex::default(),
            attended: Mutex::default(),
            standing_paused: Mutex::default(),
            sealing: Mutex::default(),
        });
        watches.insert((org, database), watch.clone());
        Ok(watch)
    }
}
