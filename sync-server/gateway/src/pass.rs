//! A pass, the connections made with it, and how they are brought to an end.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use recant_shared::conninfo::ConnInfo;
use recant_shared::id::PassId;
use recant_shared::problem::Problem;
use tokio::sync::mpsc::{Sender, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::backend::{self, Backend, Presence};
use crate::databases::Databases;
use crate::hooks::SchemaHooks;
use crate::judge::Gate;
use crate::lock;
use crate::login::Verifier;
use crate::tracker::Recorded;

/// How long a backend may take to finish by itself.
const GRACE: Duration = Duration::from_secs(1);

/// Lets an agent reach one database without knowing that database's password.
pub struct Pass {
    pub id: PassId,
    pub password: String,
    /// The value of `recant.tag` in every backend, by which the database knows the agent's writes.
    pub tag: String,
    pub upstream: ConnInfo,
    /// The databases that it created before the server last started.
    pub scratch_databases: Vec<String>,
    pub gate: Arc<dyn Gate>,
    pub schema_hooks: Option<Arc<dyn SchemaHooks>>,
    pub presence: Option<UnboundedSender<Presence>>,
}

/// The name that the holder of `pass` logs in with.
pub fn user_name(pass: PassId) -> String {
    format!("recant_{pass}")
}

pub(crate) struct Admitted {
    pub verifier: Option<Verifier>,
    pub tag: String,
    pub databases: Databases,
    pub gate: Arc<dyn Gate>,
    pub schema_hooks: Option<Arc<dyn SchemaHooks>>,
    /// Clients are to be sent away.
    pub revoked: CancellationToken,
    /// The backends are gone, so no more is to be expected from their sockets.
    pub abandoned: CancellationToken,
    /// Those that may yet commit. One that was cut off while busy outlives its connection here.
    pub backends: Mutex<HashSet<Backend>>,
    presence: Option<UnboundedSender<Presence>>,
    calls: Mutex<Option<Sender<Recorded>>>,
    connections: TaskTracker,
}

/// One connection's share of a pass. Revoking waits until it is dropped.
pub(crate) struct Ticket {
    pub calls: Sender<Recorded>,
    // Declared last, so that the sender is gone by the time anyone is told.
    _connection: TaskTrackerToken,
}

impl Admitted {
    pub fn new(pass: Pass, calls: Sender<Recorded>) -> Self {
        Self {
            verifier: Verifier::of(&pass.password),
            tag: pass.tag,
            databases: Databases::new(pass.upstream, pass.scratch_databases),
            gate: pass.gate,
            schema_hooks: pass.schema_hooks,
            revoked: CancellationToken::new(),
            abandoned: CancellationToken::new(),
            backends: Mutex::default(),
            presence: pass.presence,
            calls: Mutex::new(Some(calls)),
            connections: TaskTracker::new(),
        }
    }

    pub fn enter(&self) -> Option<Ticket> {
        let calls = lock(&self.calls);
        Some(Ticket { calls: calls.clone()?, _connection: self.connections.token() })
    }

    /// Says whether the backend may be given to the client.
    pub async fn arrive(&self, backend: Backend) -> bool {
        lock(&self.backends).insert(backend);
        let Some(presence) = &self.presence else { return true };
        let (noted, answer) = oneshot::channel();
        presence.send(Presence::Arrived { pid: backend.pid, noted }).is_ok() && answer.await.is_ok()
    }

    pub fn leave(&self, backend: Backend) {
        lock(&self.backends).remove(&backend);
        if let Some(presence) = &self.presence {
            let _nobody_listens = presence.send(Presence::Left { pid: backend.pid });
        }
    }

    pub async fn revoke(&self) -> Result<(), Problem> {
        lock(&self.calls).take();
        self.revoked.cancel();
        self.connections.close();
        let _ = timeout(GRACE, self.connections.wait()).await;

        let remaining: Vec<_> = lock(&self.backends).iter().copied().collect();
        if !remaining.is_empty() {
            backend::terminate(&self.databases.watched, &remaining).await?;
            // Their last words may still be on the way.
            let _ = timeout(GRACE, self.connections.wait()).await;
        }
        self.abandoned.cancel();
        self.connections.wait().await;
        Ok(())
    }
}
