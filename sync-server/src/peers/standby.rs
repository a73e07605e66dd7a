//! An instance that does not lead. It passes every connection to the one that does, and reads none.

use std::io;
use std::time::Duration;

use anyhow::ensure;
use recant_connect::Stream;
use recant_gateway::{Arrival, Door, Lobby, Origin, Place};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::lease::{self, Candidate, Leader, Lease};
use super::link::{Links, Service};
use crate::error::Result;
use crate::store::Store;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Covers a lease that runs out, or a leader that winds down.
const WAIT_FOR_A_LEADER: Duration = Duration::from_secs(45);
const WAITING: usize = 1_000;
const STALLED_ANSWER: Duration = Duration::from_secs(30);
/// A Postgres client may work on its rows between reads, and has logged in before it gets any.
const STALLED_ROWS: Duration = Duration::from_secs(60 * 60);
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Standby {
    links: Links,
    /// The last that was heard of.
    leader: watch::Sender<Option<Leader>>,
}

impl Standby {
    pub fn new(links: Links) -> Self {
        Self { links, leader: watch::Sender::default() }
    }

    /// Connections that are waiting for a leader then come back in through this instance's own link.
    pub async fn wait_to_lead(&self, store: &Store, own: &Candidate) -> anyhow::Result<Lease> {
        loop {
            if let Ok(Some(lease)) = self.look(store, own).await {
                self.leader.send_replace(Some(Leader { term: lease.term, instance: own.clone() }));
                return Ok(lease);
            }
            ensure!(
                self.leader.borrow().iter().all(|leader| leader.instance.api_has_tls == own.api_has_tls),
                "this instance and the leader differ on whether the API speaks TLS; give each the same flags"
            );
            sleep(LOOK_EVERY).await;
        }
    }

    async fn look(&self, store: &Store, own: &Candidate) -> Result<Option<Lease>> {
        let Some(leader) = lease::leader(store).await? else { return Lease::take(store, own).await };
        if self.leader.borrow().as_ref() != Some(&leader) {
            tracing::info!(leader = ?leader.instance.address, term = leader.term, "standing by");
            self.leader.send_replace(Some(leader));
        }
        Ok(None)
    }

    /// Runs until it is dropped. Once a connection is the leader's, the leader's limits hold for it.
    pub async fn pass_on(&self, door: &mut Door, service: Service) {
        let mut lobby = Lobby::new(WAITING, WAITING / 2);
        loop {
            let arrival = door.next().await;
            let place = lobby.enter(arrival.origin);
            tokio::spawn(self.clone().attend(arrival, service, place));
        }
    }

    async fn attend(self, Arrival { stream, origin }: Arrival, service: Service, place: Place) {
        let reaching = timeout(WAIT_FOR_A_LEADER, self.reach_leader(service, origin));
        let Some(Ok((term, link))) = place.sent_away.run_until_cancelled(reaching).await else { return };
        drop(place);
        let mut leader = self.leader.subscribe();
        // A leader that is frozen or cut off never closes its end.
        let deposed = async {
            drop(leader.wait_for(|leader| leader.as_ref().is_some_and(|leader| leader.term > term)).await);
        };
        tokio::select! {
            _ended_either_way = splice(stream, link, service) => {}
            () = deposed => {}
        }
    }

    async fn reach_leader(&self, service: Service, origin: Origin) -> (i32, Box<dyn Stream>) {
        loop {
            let leader = self.leader.borrow().clone();
            if let Some(Leader { instance, .. }) = leader
                && let Ok(reached) = self.links.open(&instance.address, service, origin).await
            {
                return reached;
            }
            sleep(LOOK_EVERY).await;
        }
    }
}

/// Ends soon after the leader's side does, whatever the client then does.
async fn splice(client: Box<dyn Stream>, link: Box<dyn Stream>, service: Service) -> io::Result<()> {
    let ((mut from_client, to_client), (mut from_leader, mut to_leader)) =
        (tokio::io::split(client), tokio::io::split(link));
    let mut to_client = std::pin::pin!(TimeoutWriter::new(to_client));
    to_client.as_mut().set_timeout_pinned(Some(match service {
        Service::Api => STALLED_ANSWER,
        Service::Gateway => STALLED_ROWS,
    }));
    let mut requests = std::pin::pin!(async {
        let _or_broke = tokio::io::copy(&mut from_client, &mut to_leader).await;
        let _may_have_gone = to_leader.shutdown().await;
    });
    let mut answers = std::pin::pin!(async {
        tokio::io::copy(&mut from_leader, &mut to_client).await?;
        to_client.shutdown().await
    });
    tokio::select! {
        () = &mut requests => answers.await,
        // Closing on unread bytes sends a reset, which can overtake the last answer.
        answered = &mut answers => timeout(LINGER, requests).await.map_err(Into::into).and(answered),
    }
}
