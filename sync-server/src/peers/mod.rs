//! Several instances on one store. One leads and does all the work; the others stand by and pass their
//! clients on to it. So there is one decoder for a database, one count of a budget and one Stop.

mod lease;
mod link;
mod standby;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::join_all;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use self::lease::{Candidate, Lease};
use self::link::{Links, Service};
use self::standby::Standby;
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::listeners::{Listeners, listen};
use crate::store::{Claim, Store};
use crate::{metrics, tls};

/// A database that does not answer must not hold up a takeover, nor a store a stop.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct PeerArgs {
    /// Share the store with other instances, which reach this one here [default: serve it alone]
    #[arg(long, value_name = "ADDRESS")]
    peer_listen: Option<SocketAddr>,
    /// The name by which they reach it [default: the address it listens on]
    #[arg(long, requires = "peer_listen", value_name = "HOST")]
    peer_host: Option<String>,
}

impl PeerArgs {
    /// Calls `serve` once this instance is the one to do the work. `open` opens the store for it, with
    /// a check for each connection.
    pub async fn take_turn(
        self,
        store: &Store,
        listeners: Listeners,
        open: impl AsyncFnOnce(&str) -> anyhow::Result<Ledger>,
        serve: impl AsyncFnOnce(Ledger, Listeners) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(address) = self.peer_listen else {
            return store.claimed_for(Claim::Alone, async { serve(open("").await?, listeners).await }).await;
        };
        ensure!(
            self.peer_host.is_some() || !address.ip().is_unspecified(),
            "other instances cannot dial {address}; give this one's name or address with --peer-host"
        );
        let (mut listeners, door) = (listeners, listen(address).await?);
        let bound = door.address()?;
        let own = Candidate {
            address: self.peer_host.map_or(bound.to_string(), |host| format!("{host}:{}", bound.port())),
            api_has_tls: listeners.api_certificate.is_some(),
        };
        let links = Links::new(tls::self_signed(store).await?)?;
        let work = async {
            let Some(lease) = stand_by(store, &own, &links, &mut listeners).await? else { return Ok(()) };
            tracing::info!(term = lease.term, "leading");
            let entrances = [&listeners.api, &listeners.gateway].map(|door| door.side_entrance());
            // On a task of its own, since long work on this one must not hold up a renewal.
            let renewals = AbortOnDropHandle::new(tokio::spawn(lease.clone().keep()));
            tokio::select! {
                biased;
                lost = renewals => match lost?? {},
                () = links.receive(lease.term, door, entrances) => {}
                served = async { serve(take_over(&lease, open).await?, listeners).await } => served?,
            }
            let _or_it_runs_out = timeout(PATIENCE, lease.resign()).await;
            Ok(())
        };
        store.claimed_for(Claim::AmongPeers, work).await
    }
}

/// Gives nothing if it is told to stop first.
async fn stand_by(
    store: &Store,
    own: &Candidate,
    links: &Links,
    listeners: &mut Listeners,
) -> anyhow::Result<Option<Lease>> {
    let standby = Standby::new(links.clone());
    tokio::select! {
        lease = standby.wait_to_lead(store, own) => return lease.map(Some),
        () = standby.pass_on(&mut listeners.api, Service::Api) => {}
        () = standby.pass_on(&mut listeners.gateway, Service::Gateway) => {}
        () = metrics::serve(listeners.metrics.as_mut(), None) => {}
        () = listeners.signals.next() => {}
    }
    Ok(None)
}

/// The store is opened afresh, since it may have been migrated or rekeyed during the wait.
async fn take_over(
    lease: &Lease,
    open: impl AsyncFnOnce(&str) -> anyhow::Result<Ledger>,
) -> anyhow::Result<Ledger> {
    lease.shut_out_predecessors().await?;
    let ledger = open(&lease.check()).await?;
    if lease.was_abandoned {
        let databases = Database::all(&ledger.store).await?;
        let _or_postgres_times_them_out = timeout(PATIENCE, join_all(databases.iter().map(evict))).await;
    }
    Ok(ledger)
}

/// A leader that is frozen or cut off still holds the database's slot, and the locks of any undo.
async fn evict(database: &Database) -> Result<()> {
    let terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE datname = current_database() AND usename = session_user AND application_name = 'recant'
                       AND pid <> pg_backend_pid()";
    Ok(database.connect().await?.run(terminate).await?)
}
