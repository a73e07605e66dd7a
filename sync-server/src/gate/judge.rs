//! Judges one connection's calls before they run, and its transactions before they commit.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use recant_gateway::{Hold, Judge, Judged, News, Refusal, Ruled, Stopped};
use recant_shared::gate::{Exhausted, Facts, Held, Judgement, Kind, Meter, Mode, Outcome, Ruling};
use recant_shared::id::Xid;
use recant_shared::ledger::Event;

use super::transaction::{Finding, Transaction};
use super::{PassGate, words};
use crate::approvals::Decided;
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::settings;
use crate::watched::{Question, Token};

pub struct ConnectionJudge {
    gate: Arc<PassGate>,
    transaction: Mutex<Transaction>,
    /// What it last asked a person to approve.
    asked: Mutex<Option<Held>>,
}

/// Why something does not go on. Nothing is asked of a person until its locks are let go.
enum Objection {
    Refused(Refusal),
    OverBudget(Exhausted),
    Denied(u32, Judgement),
    Unapproved(Box<Held>),
}

/// Whatever cannot be checked is refused.
impl From<Error> for Objection {
    fn from(error: Error) -> Self {
        Self::Refused(words::failed(error))
    }
}

impl Judge for ConnectionJudge {
    fn may_hold(&self) -> bool {
        self.gate.is_enforcing()
    }

    fn rule(&self, facts: Vec<Facts>) -> BoxFuture<'_, Ruled> {
        async move {
            let ruling = self.gate.ruling(&facts);
            Ruled { is_cleared: self.is_cleared(&ruling).await.unwrap_or(false), ruling }
        }
        .boxed()
    }

    fn clear<'a>(&'a self, call: Judged<'a>, is_rerun: bool) -> BoxFuture<'a, Result<(), Stopped>> {
        async move {
            let Err(objection) = self.check_call(call, is_rerun).await else { return Ok(()) };
            Err(self.explain(objection).await)
        }
        .boxed()
    }

    fn hear(&self, news: News<'_>) {
        match news {
            News::Wrote(xid, call) if self.may_hold() => lock(&self.transaction).wrote(xid, call),
            News::Wrote(..) => {}
            News::Tallied(notice, call) => lock(&self.transaction).tallied(notice, call),
            News::Idle => *lock(&self.transaction) = Transaction::default(),
        }
    }

    fn weigh(&self, message: Vec<u8>) -> BoxFuture<'_, Result<(), Stopped>> {
        async move {
            let line = &self.gate.line;
            let token = line.token().await.map_err(words::failed)?;
            // Anyone can raise a notice. One that is not the triggers' own waits for no answer.
            let Some(question) = token.open::<Question>(&message) else { return Ok(()) };
            let checked = self.check_commit(&question, token).await;
            line.answer(&question, checked.is_ok()).await.map_err(words::failed)?;
            let Err(objection) = checked else {
                lock(&self.transaction).allowed.get_or_insert(question.xid);
                return Ok(());
            };
            let follows_a_commit = lock(&self.transaction).allowed.is_some_and(|xid| xid != question.xid);
            self.record(question, &objection).await.map_err(words::failed)?;
            let stopped = self.explain(objection).await;
            Err(if follows_a_commit { words::after_a_commit(stopped) } else { stopped })
        }
        .boxed()
    }

    fn wait<'a>(&'a self, hold: &'a Hold, since: Instant) -> BoxFuture<'a, Result<(), Refusal>> {
        async move {
            let PassGate { gates, pass, .. } = &*self.gate;
            let settings = settings::of(&gates.ledger.store, pass.org).await.map_err(words::failed)?;
            let patience = Duration::from_secs(settings.hold_seconds).saturating_sub(since.elapsed());
            let decided =
                tokio::time::timeout(patience, gates.approvals.decided(pass.org, hold.approval)).await;
            match decided.map_err(|_| hold.retry.clone())?.map_err(words::failed)? {
                // Claimed now, so that it is spent even if the second try outgrows it.
                Decided::Approved => {
                    let asked = lock(&self.asked).take();
                    let Some(asked) = asked else { return Ok(()) };
                    self.claim(&asked).await.map_err(words::failed)
                }
                Decided::Denied { by, reason } => Err(words::turned_down(hold.approval, &by, &reason)),
                Decided::Expired => Err(words::expired(hold.approval)),
            }
        }
        .boxed()
    }
}

impl ConnectionJudge {
    pub fn new(gate: Arc<PassGate>) -> Self {
        Self { gate, transaction: Mutex::default(), asked: Mutex::default() }
    }

    /// Whether `check_call` would have nothing to do.
    async fn is_cleared(&self, ruling: &Ruling) -> Result<bool> {
        let gate = &self.gate;
        Ok(self.require_running().is_ok()
            && self.require_reading(ruling).is_ok()
            && (ruling.mode == Mode::Observe || ruling.judgement.outcome == Outcome::Allow)
            && (gate.line.is_measuring() || !gate.needs_measuring().await?)
            && !gate.is_charged(ruling).await?)
    }

    async fn check_call(&self, call: Judged<'_>, is_rerun: bool) -> Result<(), Objection> {
        // The rules may have changed while it waited.
        let (gate, ruling) = (&self.gate, self.gate.ruling(&call.ruling.facts));
        self.require_running()?;
        self.require_reading(&ruling)?;
        if gate.needs_measuring().await? {
            gate.line.start_measuring().await?;
        }
        match (ruling.mode, ruling.judgement.outcome) {
            (Mode::Observe, _) | (_, Outcome::Allow) => {}
            (_, Outcome::Deny) => return Err(Objection::Denied(ruling.version, ruling.judgement.clone())),
            (_, Outcome::Hold) => {
                let wanted = lock(&self.transaction).before(call, &ruling.judgement.rules);
                self.require_approval(wanted, None).await?;
            }
        }
        if !is_rerun && gate.is_charged(&ruling).await? {
            self.spend(Meter::Calls, 1).await?;
        }
        self.require_running()
    }

    async fn check_commit(&self, question: &Question, token: &Token) -> Result<(), Objection> {
        let in_force = self.gate.in_force.borrow().clone();
        if in_force.mode == Mode::Enforce {
            let finding =
                lock(&self.transaction).weigh(&in_force.rules, &self.gate.subject(), question, token);
            match finding {
                Finding::Allowed => {}
                Finding::Denied(judgement) => return Err(Objection::Denied(in_force.version, judgement)),
                Finding::Held(wanted) => self.require_approval(wanted, Some(question.xid)).await?,
            }
        }
        let rows = lock(&self.transaction).charge(question);
        if rows > 0 && self.gate.has_budget(Meter::Rows).await? {
            self.spend(Meter::Rows, rows).await?;
        }
        self.require_running()
    }

    fn require_running(&self) -> Result<(), Objection> {
        let stopped = self.gate.stopped.borrow();
        stopped.of(&self.gate.pass.agent).map_or(Ok(()), |stop| Err(Objection::Refused(words::stopped(stop))))
    }

    fn require_reading(&self, ruling: &Ruling) -> Result<(), Objection> {
        let only_reads = || ruling.facts.iter().all(|facts| facts.is_only(&[Kind::Session, Kind::Read]));
        if self.gate.pass.read_only && !only_reads() {
            Err(Objection::Refused(words::read_only()))
        } else {
            Ok(())
        }
    }

    async fn require_approval(&self, wanted: Held, committing: Option<Xid>) -> Result<(), Objection> {
        let passes = || lock(&self.transaction).pass(&wanted, committing);
        if passes() {
            return Ok(());
        }
        self.claim(&wanted).await?;
        if passes() { Ok(()) } else { Err(Objection::Unapproved(wanted.into())) }
    }

    async fn claim(&self, wanted: &Held) -> Result<()> {
        let PassGate { gates, asker, .. } = &*self.gate;
        if let Some((_, held)) = gates.approvals.claim(asker, |held| held.covers(wanted)).await? {
            lock(&self.transaction).grant(held);
        }
        Ok(())
    }

    async fn spend(&self, meter: Meter, amount: u64) -> Result<(), Objection> {
        let PassGate { gates, pass, .. } = &*self.gate;
        let spent = gates.budgets.spend(pass.org, &pass.agent, meter, amount).await?;
        spent.map_err(Objection::OverBudget)
    }

    async fn explain(&self, objection: Objection) -> Stopped {
        let rules = self.gate.in_force.borrow().rules.clone();
        match objection {
            Objection::Refused(refusal) => refusal.into(),
            Objection::OverBudget(exhausted) => words::over_budget(&exhausted).into(),
            Objection::Denied(_, judgement) => words::denied(&rules, &judgement).into(),
            Objection::Unapproved(held) => {
                match self.gate.gates.approvals.request(&self.gate.asker, &held).await {
                    Ok(approval) => {
                        Stopped::Held(words::hold(&rules, approval, lock(&self.asked).insert(*held)))
                    }
                    Err(error) => words::failed(error).into(),
                }
            }
        }
    }

    /// The call's own record says only what the rules made of its text.
    async fn record(&self, Question { xid, changes, .. }: Question, objection: &Objection) -> Result<()> {
        if let Objection::Refused(_) = objection {
            return Ok(());
        }
        let PassGate { gates, pass, .. } = &*self.gate;
        let mut client = gates.ledger.store.client().await?;
        let mut log = gates.ledger.begin(&mut client, pass.org).await?;
        if let Some(session) = pass.open_session(&log.store).await? {
            let event = match objection {
                Objection::Denied(version, Judgement { rules, .. }) => {
                    Event::CommitDenied { session, xid, version: *version, rules: rules.clone(), changes }
                }
                _ => Event::CommitPutOff { session, xid, changes },
            };
            log.append(event).await?;
        }
        log.commit().await
    }
}
