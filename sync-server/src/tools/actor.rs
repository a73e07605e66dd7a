//! Who calls a tool, and for how long they may.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use anyhow::anyhow;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use recant_shared::id::{OrgId, PassId};
use recant_shared::problem::Code;
use recant_shared::team::{Scope, Standing};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::recorder::Recorder;
use super::{Refusal, Tools, words};
use crate::approvals::{Asker, Place, Through};
use crate::error::{Error, Result};
use crate::http::{self, Allowed, Caller, can, checked_name, secret_hash, unauthenticated};
use crate::mutex::lock;
use crate::passes::{Pass, PassStage};
use crate::rules::InForce;
use crate::stops::Stopped;
use crate::store::Store;

const SESSION_KEY_PREFIX: &str = "recant_session_";
const UNNAMED_AGENT: &str = "agent";

/// What a request for tools may show. Take it in a handler where others take an [`Allowed`].
pub enum Credential {
    /// It serves for nothing but tools, and dies with the session.
    Session(Box<Pass>),
    Caller(Caller),
}

#[derive(Clone)]
pub struct Actor {
    pub org: OrgId,
    pub agent: String,
    /// Who opened the session or, without one, whose credential this is.
    pub by: String,
    pub read_only: bool,
    pub pass: Option<Arc<Pass>>,
    pub(super) lease: Arc<Lease>,
    pub(super) leaving: CancellationToken,
    pub(super) recorder: Recorder,
    pub(super) in_force: watch::Receiver<Arc<InForce>>,
    stopped: watch::Receiver<Arc<Stopped>>,
    through: Through,
}

/// Shared by all the actors of one credential.
#[derive(Default)]
pub(super) struct Lease {
    pub ended: CancellationToken,
    pub calls: TaskTracker,
}

/// Tells credentials apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Pass(PassId),
    /// By its hash.
    Secret(String),
}

#[derive(Clone, Default)]
pub(super) struct Leases(Arc<Mutex<HashMap<Holder, Weak<Lease>>>>);

pub fn session_key(pass: &Pass) -> String {
    format!("{SESSION_KEY_PREFIX}{}_{}_{}", pass.org, pass.id, pass.secrets.password)
}

impl Credential {
    pub fn org(&self) -> OrgId {
        match self {
            Self::Session(pass) => pass.org,
            Self::Caller(caller) => caller.org,
        }
    }

    pub fn holder(&self) -> Holder {
        match self {
            Self::Session(pass) => Holder::Pass(pass.id),
            Self::Caller(caller) => Holder::Secret(caller.secret_hash.clone()),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Credential {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Some(key) = http::bearer(parts).filter(|key| key.starts_with(SESSION_KEY_PREFIX)) else {
            let caller = Allowed::<can::Watch>::from_request_parts(parts, state).await?;
            return Ok(Self::Caller(Caller::clone(&caller)));
        };
        let store = parts.extensions.get().ok_or_else(|| Error::internal(anyhow!("a route has no store")))?;
        let pass = live_pass(store, key).await?;
        http::offer_seat(parts, true);
        http::well_formed(parts)?;
        Ok(Self::Session(Box::new(pass)))
    }
}

async fn live_pass(store: &Store, key: &str) -> Result<Pass> {
    let mut parts = key.trim_start_matches(SESSION_KEY_PREFIX).split('_');
    let ids = (|| Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?)))();
    let (org, id) = ids.ok_or_else(unauthenticated)?;
    let pass =
        Pass::load(store, org, id).await?.filter(|pass| pass.stage == PassStage::Live && pass.has_agent());
    // Comparing hashes takes a time that says nothing of the key.
    pass.filter(|pass| secret_hash(&session_key(pass)) == secret_hash(key)).ok_or_else(unauthenticated)
}

impl Tools {
    /// Only a person or an admin's key can choose the `agent`'s name. The lease is taken first and the
    /// credential checked after, so that an ending in between is seen by one side.
    pub async fn actor(&self, credential: Credential, agent: Option<&str>) -> Result<Actor> {
        let store = &self.gates.ledger.store;
        let through = match &credential {
            Credential::Session(pass) => Through::Pass(pass.id),
            Credential::Caller(caller) => Through::Person(caller.person),
        };
        let lease = self.leases.take(credential.holder());
        let (org, agent, by, read_only, pass) = match credential {
            Credential::Session(pass) => {
                let pass = Arc::new(live_pass(store, &session_key(&pass)).await?);
                (pass.org, pass.agent.clone(), pass.opened_by.clone(), pass.read_only, Some(pass))
            }
            Credential::Caller(caller) => {
                let (agent, read_only) = reach(&caller, agent.unwrap_or(UNNAMED_AGENT))?;
                if !is_live(store, &caller.secret_hash).await? {
                    return Err(unauthenticated());
                }
                (caller.org, agent, caller.name, read_only, None)
            }
        };
        Ok(Actor {
            leaving: CancellationToken::new(),
            recorder: self.recorders.of(org).await?,
            in_force: self.gates.book.in_force(org).await?,
            stopped: self.gates.stops.watch(org).await?,
            org,
            agent,
            by,
            read_only,
            pass,
            lease,
            through,
        })
    }

    /// Ends the calls of a pass that is no longer live, and returns once they are in the log.
    pub async fn end_pass(&self, pass: &Pass) {
        let lease = self.leases.take(Holder::Pass(pass.id));
        lease.ended.cancel();
        lease.calls.close();
        lease.calls.wait().await;
        self.flush(pass.org).await;
    }

    /// Returns once every call that has ended so far is in the log.
    pub async fn flush(&self, org: OrgId) {
        self.recorders.flush(org).await;
    }

    /// Ends the actors whose key or sign-in no longer works.
    pub async fn end_lapsed(&self) -> Result<()> {
        let leases = lock(&self.leases.0).clone();
        for (holder, lease) in leases {
            if let (Holder::Secret(hash), Some(lease)) = (holder, lease.upgrade())
                && !is_live(&self.gates.ledger.store, &hash).await?
            {
                lease.ended.cancel();
            }
        }
        Ok(())
    }
}

/// The agent's name, and whether it may only read.
fn reach(caller: &Caller, named: &str) -> Result<(String, bool)> {
    match caller.standing {
        Standing::AgentKey { database: Some(_), .. } => Err(Error::new(
            Code::Forbidden,
            "This key is bound to a database, so it serves only in a session.",
        )
        .hint("Run the agent under `recant watch`, or use a key with no database.")),
        Standing::AgentKey { scope, .. } => Ok((caller.name.clone(), scope != Scope::SqlWrite)),
        Standing::Person { .. } | Standing::AdminKey => {
            checked_name("agent", named)?;
            Ok((named.to_owned(), false))
        }
    }
}

async fn is_live(store: &Store, secret_hash: &str) -> Result<bool> {
    let select = "SELECT FROM live_credential WHERE secret_hash = $1 AND role <> 'viewer'";
    Ok(store.client().await?.query_opt(select, &[&secret_hash]).await?.is_some())
}

impl Leases {
    fn take(&self, holder: Holder) -> Arc<Lease> {
        let mut leases = lock(&self.0);
        leases.retain(|_, lease| lease.strong_count() > 0);
        let held = leases.get(&holder).and_then(Weak::upgrade);
        let lease = held.filter(|lease| !lease.ended.is_cancelled()).unwrap_or_default();
        leases.insert(holder, Arc::downgrade(&lease));
        lease
    }
}

impl Actor {
    /// The caller is going. Calls that would wait for a person are refused from now on.
    pub fn leave(&self) {
        self.leaving.cancel();
    }

    pub async fn left(&self) {
        self.leaving.cancelled().await;
    }

    /// Resolves when the session or the key ends.
    pub async fn lapsed(&self) {
        self.lease.ended.cancelled().await;
    }

    /// Resolves when this actor may no longer do anything, which may be at once.
    pub async fn interruption(&self) -> Refusal {
        let mut stopped = self.stopped.clone();
        loop {
            if let Some(stop) = stopped.borrow_and_update().of(&self.agent) {
                return words::stopped(stop);
            }
            tokio::select! {
                Ok(()) = stopped.changed() => {}
                () = self.lapsed() => return words::lapsed(),
            }
        }
    }

    pub(super) fn is_stopped(&self) -> Option<Refusal> {
        self.stopped.borrow().of(&self.agent).map(words::stopped)
    }

    pub(super) fn asker(&self, server: &str) -> Asker {
        Asker {
            org: self.org,
            place: Place::Server(server.to_owned()),
            agent: self.agent.clone(),
            through: self.through,
            opened_by: self.by.clone(),
        }
    }
}
