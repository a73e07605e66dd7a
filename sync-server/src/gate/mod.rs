//! The gate: what a session's statements may do, by Stop, read-only, the rules, approvals and budgets.

mod judge;
mod line;
mod transaction;
pub mod words;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use recant_gateway::{Gate, Gateway, Judge};
use recant_rules::Subject;
use recant_shared::gate::{Facts, Meter, Mode, Ruling, ShadowRuling};
use recant_shared::id::OrgId;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::judge::ConnectionJudge;
use self::line::Line;
use crate::approvals::{Approvals, Asker, Place, Through};
use crate::budgets::Budgets;
use crate::databases::Database;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::mutex::lock;
use crate::passes::Pass;
use crate::rules::{Book, InForce};
use crate::stops::{Stopped, Stops};

const MAX_REMEMBERED_RULINGS: usize = 4096;
const INTERRUPT_RETRY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Gates {
    pub ledger: Ledger,
    pub book: Book,
    pub approvals: Approvals,
    pub budgets: Budgets,
    pub stops: Stops,
}

/// What a pass's connections share.
pub struct PassGate {
    gates: Gates,
    pass: Pass,
    asker: Asker,
    database: String,
    line: Line,
    in_force: watch::Receiver<Arc<InForce>>,
    stopped: watch::Receiver<Arc<Stopped>>,
    rulings: Mutex<Rulings>,
    _interrupter: AbortOnDropHandle<()>,
}

/// An agent says the same few things over and over, and Cedar takes far longer than a lookup.
struct Rulings {
    under: Arc<InForce>,
    by_facts: HashMap<Vec<Facts>, Arc<Ruling>>,
}

impl Gates {
    pub async fn require_running(&self, org: OrgId, agent: &str) -> Result<()> {
        let stopped = self.stops.watch(org).await?.borrow().clone();
        stopped.of(agent).map_or(Ok(()), |stop| Err(words::cannot_open(stop).into()))
    }

    pub async fn open(&self, gateway: &Gateway, database: &Database, pass: &Pass) -> Result<Arc<PassGate>> {
        let (in_force, stopped) = (self.book.in_force(pass.org).await?, self.stops.watch(pass.org).await?);
        let Pass { org, id, agent, opened_by, .. } = pass.clone();
        let rulings = Rulings { under: in_force.borrow().clone(), by_facts: HashMap::new() };
        let interrupter = tokio::spawn(interrupt_on_stop(gateway.clone(), pass.clone(), stopped.clone()));
        Ok(Arc::new(PassGate {
            gates: self.clone(),
            pass: pass.clone(),
            asker: Asker {
                org,
                place: Place::Database(database.id),
                agent,
                through: Through::Pass(id),
                opened_by,
            },
            database: database.name.clone(),
            line: Line::new(database.logins.setup.clone(), pass.secrets.tag.clone()),
            in_force,
            stopped,
            rulings: Mutex::new(rulings),
            _interrupter: AbortOnDropHandle::new(interrupter),
        }))
    }
}

async fn interrupt_on_stop(gateway: Gateway, pass: Pass, mut stopped: watch::Receiver<Arc<Stopped>>) {
    loop {
        let reason = stopped.borrow_and_update().of(&pass.agent).map(words::stopped);
        if let Some(reason) = reason
            && let Err(problem) = gateway.interrupt(pass.id, reason).await
        {
            tracing::warn!(pass = %pass.id, error = ?problem.message, "a stopped agent's statement may still be running");
            tokio::time::sleep(INTERRUPT_RETRY).await;
        } else if stopped.changed().await.is_err() {
            return;
        }
    }
}

impl Gate for PassGate {
    fn judge(self: Arc<Self>) -> Box<dyn Judge> {
        Box::new(ConnectionJudge::new(self))
    }

    fn is_read_only(&self) -> bool {
        self.pass.read_only
    }
}

impl PassGate {
    fn subject(&self) -> Subject<'_> {
        Subject { agent: &self.pass.agent, database: &self.database }
    }

    fn is_enforcing(&self) -> bool {
        self.in_force.borrow().mode == Mode::Enforce
    }

    /// Counting rows slows every writer a little, so it is done only where something depends on it.
    async fn needs_measuring(&self) -> Result<bool> {
        Ok(!self.pass.read_only && (self.is_enforcing() || self.has_budget(Meter::Rows).await?))
    }

    async fn has_budget(&self, meter: Meter) -> Result<bool> {
        self.gates.budgets.applies(self.pass.org, &self.pass.agent, meter).await
    }

    async fn is_charged(&self, ruling: &Ruling) -> Result<bool> {
        Ok(ruling.facts.iter().any(Facts::counts_as_a_call) && self.has_budget(Meter::Calls).await?)
    }

    fn ruling(&self, facts: &[Facts]) -> Arc<Ruling> {
        let in_force = self.in_force.borrow().clone();
        let mut rulings = lock(&self.rulings);
        if !Arc::ptr_eq(&rulings.under, &in_force) || rulings.by_facts.len() >= MAX_REMEMBERED_RULINGS {
            *rulings = Rulings { under: in_force.clone(), by_facts: HashMap::new() };
        }
        if let Some(ruling) = rulings.by_facts.get(facts) {
            return ruling.clone();
        }
        let (InForce { mode, version, rules, shadow }, subject) = (&*in_force, self.subject());
        let ruling = Arc::new(Ruling {
            facts: facts.to_vec(),
            version: *version,
            mode: *mode,
            judgement: rules.judge_transaction(&subject, facts, &[]),
            limits: rules.limits(&subject, facts),
            shadow: shadow.as_ref().map(|(version, rules)| ShadowRuling {
                version: *version,
                judgement: rules.judge_transaction(&subject, facts, &[]),
                limits: rules.limits(&subject, facts),
            }),
        });
        rulings.by_facts.insert(facts.to_vec(), ruling.clone());
        ruling
    }
}
