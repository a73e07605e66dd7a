//! Accepts clients, and joins each to a backend of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use recant_connect::Wire;
use recant_shared::id::{Digest, PassId};
use recant_shared::problem::{Code, Problem};
use tokio::sync::mpsc::Sender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::backend::{self, Backend};
use crate::certificate::{Certificate, Tls};
use crate::door::{Arrival, Door};
use crate::lobby::{Lobby, Place};
use crate::lock;
use crate::login::{self, Failure, Purpose, Startup, Verifier, Visitor};
use crate::pass::{Admitted, Pass, Ticket, user_name};
use crate::protocol::message::{self, CancelKey, Fatal, Refusal};
use crate::relay::{Left, Relay};
use crate::tracker::Recorded;

const LOGIN_TIME: Duration = Duration::from_secs(30);
/// Counted apart from connections, so that a cancel request gets in when those are all taken.
const MAX_LOGINS: usize = 1_000;
const MAX_LOGINS_PER_ADDRESS: usize = 500;
const MAX_CONNECTIONS: usize = 2_000;

#[derive(Clone)]
pub struct Gateway(Arc<State>);

struct State {
    tls: Tls,
    decoy: Option<Verifier>,
    /// By user name. A pass stays until revoking it has succeeded.
    passes: Mutex<HashMap<String, Arc<Admitted>>>,
    relays: Mutex<HashMap<CancelKey, Arc<Relay>>>,
    connections: Arc<Semaphore>,
    draining: CancellationToken,
    relaying: TaskTracker,
}

/// A client's way in, once both logins have succeeded.
struct Entry {
    pass: Arc<Admitted>,
    wire: Wire,
    /// The database, unless it is the watched one.
    unwatched: Option<String>,
    ticket: Ticket,
    _seat: OwnedSemaphorePermit,
}

impl Gateway {
    pub fn new(certificate: Certificate) -> Result<Self, Problem> {
        Ok(Self(Arc::new(State {
            tls: certificate.into_tls()?,
            decoy: Verifier::of(&Digest::random().to_string()),
            passes: Mutex::default(),
            relays: Mutex::default(),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            draining: CancellationToken::new(),
            relaying: TaskTracker::new(),
        })))
    }

    /// Accepts clients until the future is dropped. Their connections outlive it.
    pub async fn serve(&self, door: impl Into<Door>) {
        let (mut door, mut lobby) = (door.into(), Lobby::new(MAX_LOGINS, MAX_LOGINS_PER_ADDRESS));
        loop {
            let arrival = door.next().await;
            let (state, login) = (self.0.clone(), lobby.enter(arrival.origin));
            tokio::spawn(async move { state.attend(arrival, login).await });
        }
    }

    /// Sends each client away once it is between transactions, and returns when none is left.
    pub async fn drain(&self) {
        self.0.draining.cancel();
        self.0.relaying.close();
        self.0.relaying.wait().await;
    }

    /// Lets the holder of `pass` log in. Its calls go to `calls`, and wait while that is full.
    /// Admitting a pass that is already in changes nothing.
    pub fn admit(&self, pass: Pass, calls: Sender<Recorded>) {
        let user = user_name(pass.id);
        let admitted = Arc::new(Admitted::new(pass, calls));
        lock(&self.0.passes).entry(user).or_insert(admitted);
    }

    /// Ends a pass's connections, and whatever they were running. It can connect again.
    pub async fn interrupt(&self, pass: PassId, reason: Refusal) -> Result<(), Problem> {
        let Some(admitted) = lock(&self.0.passes).get(&user_name(pass)).cloned() else { return Ok(()) };
        let is_own = |relay: &&Arc<Relay>| Arc::ptr_eq(&relay.pass, &admitted);
        let relays: Vec<_> = lock(&self.0.relays).values().filter(is_own).cloned().collect();
        let backends: Vec<_> = lock(&admitted.backends).iter().copied().collect();
        // A cancel is quicker, but it can be caught, and it leaves the rest of a pipeline to run.
        let cancels = join_all(relays.iter().map(|relay| relay.interrupt(reason.clone().fatal())));
        tokio::join!(cancels, backend::terminate(&admitted.databases.watched, &backends)).1
    }

    /// Ends a pass and its connections. After `Ok`, none of its backends can commit and every
    /// clone of its sender is gone; after `Err`, call again. Keep receiving its calls meanwhile.
    pub async fn revoke(&self, pass: PassId) -> Result<(), Problem> {
        let user = user_name(pass);
        let Some(admitted) = lock(&self.0.passes).get(&user).cloned() else { return Ok(()) };
        admitted.revoke().await?;
        lock(&self.0.passes).remove(&user);
        Ok(())
    }
}

impl State {
    async fn attend(&self, Arrival { stream, origin }: Arrival, login: Place) {
        let log_in = async {
            let mut visitor = Visitor::arrive(stream, origin.is_loopback(), &self.tls).await.ok()?;
            match self.receive(&mut visitor).await {
                Ok(entry) => return Some((visitor, entry?)),
                Err(Failure::Refused(reason)) => drop(visitor.send(&reason.encode()).await),
                Err(Failure::Disconnected) => {}
            }
            None
        };
        if let Ok(Some(Some((visitor, entry)))) =
            timeout(LOGIN_TIME, login.sent_away.run_until_cancelled(log_in)).await
        {
            drop(login);
            self.relaying.track_future(self.relay(visitor, entry)).await;
        }
    }

    /// There is no entry for a visitor that only came to cancel.
    async fn receive(&self, visitor: &mut Visitor<'_>) -> Result<Option<Entry>, Failure> {
        match visitor.purpose().await? {
            Purpose::Start(startup) => self.log_in(visitor, startup).await.map(Some),
            Purpose::Cancel(key) => {
                let relay = lock(&self.relays).get(&key).cloned();
                if let Some(relay) = relay {
                    relay.cancel().await;
                }
                Ok(None)
            }
        }
    }

    async fn log_in(&self, visitor: &mut Visitor<'_>, startup: Startup) -> Result<Entry, Failure> {
        let denied = login::denied(&startup.user);
        let denied = || denied.clone();
        let pass = lock(&self.passes).get(&startup.user).cloned();
        let decoy = self.decoy.as_ref().and_then(|decoy| decoy.decoy_for(&startup.user));
        let verifier = pass.as_ref().map_or(decoy, |pass| pass.verifier.clone()).ok_or_else(denied)?;
        visitor.authenticate(&startup, verifier).await?;

        let pass = pass.ok_or_else(denied)?;
        let ticket = pass.enter().ok_or_else(denied)?;
        let upstream = pass.databases.enter(startup.database())?;
        let unwatched =
            Some(upstream.database.clone()).filter(|name| *name != pass.databases.watched.database);
        // A copy of the watched database has Recant's triggers, but nobody would answer them there.
        let tag = if unwatched.is_some() { "" } else { &pass.tag };
        let parameters = startup.upstream_parameters(tag, pass.gate.is_read_only())?;
        let seat = self.connections.clone().try_acquire_owned().map_err(|_| too_many())?;
        let wire = pass.revoked.run_until_cancelled(recant_connect::wire(&upstream, &parameters)).await;
        let wire = wire.ok_or_else(denied)?.map_err(upstream_refused)?;
        Ok(Entry { pass, wire, unwatched, ticket, _seat: seat })
    }

    async fn relay(&self, mut visitor: Visitor<'_>, entry: Entry) {
        let Wire { stream, buffer, pid, greeting, canceller } = entry.wire;
        // The process id is the real one, which clients compare with those in notifications.
        let key = CancelKey { pid, secret: rand::random() };
        let relay = Arc::new(Relay::new(pid, &greeting, canceller, entry.pass.clone(), entry.unwatched));
        let backend = Backend { pid, logged_in: Instant::now() };
        lock(&self.relays).insert(key, relay.clone());

        let welcome = async {
            entry.pass.arrive(backend).await && visitor.send(&message::welcome(&greeting, key)).await.is_ok()
        };
        let left = match entry.pass.revoked.run_until_cancelled(welcome).await {
            Some(true) => {
                relay.run(visitor.stream, stream, buffer.into(), &entry.ticket.calls, &self.draining).await
            }
            _ => Left::Idle,
        };
        lock(&self.relays).remove(&key);
        if left == Left::Idle {
            entry.pass.leave(backend);
        }
    }
}

fn too_many() -> Fatal {
    Fatal::new("53300", "too many connections to Recant's gateway", "Close some, or use a smaller pool.")
}

fn upstream_refused(problem: Problem) -> Fatal {
    let sqlstate = if problem.code == Code::DatabaseLogin { "08004" } else { "08006" };
    let message = format!("Recant could not connect to the database. {}", problem.message);
    Fatal::new(sqlstate, message, problem.hint.unwrap_or_default())
}
