//! The one path that every call to a tool takes: Stop, read-only, the rules, approval, budgets and the log.

mod actor;
mod clearance;
pub mod json;
mod recorder;
mod screening;
mod words;

use std::time::Duration;

use jiff::Timestamp;
use recant_shared::gate::{Ruling, ShadowRuling, ToolCall};
use recant_shared::id::CallId;
use recant_shared::session::Evidence;
use recant_shared::tool::{Exchange, Fate, Money, Obstacle, ToolRecord};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::actor::Leases;
pub use self::actor::{Actor, Credential, Holder, session_key};
use self::recorder::{Draft, Recorders};
pub use self::words::Refusal;
use crate::error::Result;
use crate::gate::Gates;
use crate::vault::Vault;

const PATIENCE_AT_CLOSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Tools {
    gates: Gates,
    pub vault: Vault,
    leases: Leases,
    recorders: Recorders,
    /// What a server that is stopping waits for.
    in_hand: TaskTracker,
    /// Every call whose record is not yet queued for the log, also one that only waits for a person.
    unrecorded: TaskTracker,
    closing: CancellationToken,
}

/// A call that an agent wants made.
#[derive(Clone, Debug)]
pub struct Request {
    pub call: ToolCall,
    /// The arguments as the tool will get them. `call` may have rounded their numbers.
    pub arguments: String,
    /// It takes up a call that paused for input, which was approved and paid for then.
    pub is_continuation: bool,
}

/// What the log is to say of a call that ran.
#[derive(Clone, Debug)]
pub struct Answer {
    pub fate: Fate,
    pub evidence: Evidence,
    /// With no secret in it.
    pub text: String,
}

impl From<ToolCall> for Request {
    fn from(call: ToolCall) -> Self {
        let arguments = serde_json::Value::Object(call.arguments.clone()).to_string();
        Self { call, arguments, is_continuation: false }
    }
}

impl Answer {
    pub fn claimed(fate: Fate, text: &str) -> Self {
        Self { fate, evidence: Evidence::Claimed, text: Exchange::cut(text) }
    }
}

impl Tools {
    /// Also logs the gap that an earlier server left, if it was not closed.
    pub async fn start(gates: Gates, vault: Vault, in_hand: TaskTracker) -> Result<Self> {
        let recorders = Recorders::start(gates.ledger.clone()).await?;
        let (leases, unrecorded, closing) = Default::default();
        Ok(Self { gates, vault, leases, recorders, in_hand, unrecorded, closing })
    }

    /// Ends the calls that are left and logs them, if the store takes them soon. If not, the next start logs a gap.
    pub async fn close(&self) {
        self.closing.cancel();
        self.unrecorded.close();
        let is_whole = timeout(PATIENCE_AT_CLOSE, self.unrecorded.wait()).await.is_ok();
        self.recorders.close(is_whole).await;
    }

    /// Polls `run` only if the call is allowed, and drops it if the agent is stopped meanwhile. Drop
    /// this when the caller goes away: nothing starts after that, and the log says how far it got.
    pub async fn call<T>(
        &self,
        actor: &Actor,
        request: &Request,
        run: impl Future<Output = (T, Answer)>,
    ) -> Result<T, Refusal> {
        let _before_the_seal_and_the_close = (actor.lease.calls.token(), self.unrecorded.token());
        let mut draft = self.draft(actor, request).await?;
        let attempt = async {
            self.clear(actor, request, &mut draft).await?;
            draft.record.fate = Fate::Interrupted;
            Ok(self.in_hand.track_future(run).await)
        };
        let ran = tokio::select! {
            biased;
            refusal = actor.interruption() => Err(refusal),
            () = self.closing.cancelled() => Err(words::closing()),
            ran = attempt => ran,
        };
        match ran {
            Ok((output, answer)) => {
                draft.end(answer);
                Ok(output)
            }
            Err(refusal) if draft.record.fate == Fate::Interrupted => {
                let refusal = refusal.while_running();
                draft.end(Answer::claimed(Fate::Interrupted, &refusal.text));
                Err(refusal)
            }
            Err(refusal) => Err(draft.refuse(refusal)),
        }
    }

    /// Logs a call that is refused before it gets as far as [`Self::call`].
    pub async fn refuse(&self, actor: &Actor, request: &Request, refusal: Refusal) -> Refusal {
        let _before_the_seal_and_the_close = (actor.lease.calls.token(), self.unrecorded.token());
        match self.draft(actor, request).await {
            Ok(draft) => draft.refuse(refusal),
            Err(_unrecorded) => refusal,
        }
    }

    async fn draft(&self, actor: &Actor, request: &Request) -> Result<Draft, Refusal> {
        if actor.lease.ended.is_cancelled() {
            return Err(words::lapsed());
        }
        if self.closing.is_cancelled() {
            return Err(words::closing());
        }
        let ToolCall { server, name, writes, read_back, amount, currency, .. } = &request.call;
        let record = ToolRecord {
            id: CallId::random(),
            at: Timestamp::now(),
            agent: actor.agent.clone(),
            by: actor.by.clone(),
            server: server.clone(),
            tool: name.clone(),
            writes: *writes,
            read_back: *read_back,
            money: (*amount > 0).then(|| Money { minor_units: *amount, currency: currency.clone() }),
            ruling: ruling(actor, &request.call),
            continues: request.is_continuation,
            approval: None,
            fate: Fate::Refused(Obstacle::Abandoned),
            evidence: Evidence::Claimed,
        };
        let scrubber = self.vault.scrubber(actor.org).await?;
        Ok(actor.recorder.draft(actor.pass.clone(), record, &scrubber.scrub(&request.arguments)).await?)
    }
}

fn ruling(actor: &Actor, call: &ToolCall) -> Ruling {
    let in_force = actor.in_force.borrow().clone();
    Ruling {
        facts: Vec::new(),
        version: in_force.version,
        mode: in_force.mode,
        judgement: in_force.rules.judge_tool(&actor.agent, call),
        limits: Vec::new(),
        shadow: in_force.shadow.as_ref().map(|(version, rules)| ShadowRuling {
            version: *version,
            judgement: rules.judge_tool(&actor.agent, call),
            limits: Vec::new(),
        }),
    }
}
