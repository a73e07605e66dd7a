//! What stands between a call and its tool, in the gate's order.

use std::time::Duration;

use recant_shared::gate::{Currency, Held, HeldStatement, Meter, Mode, Outcome, ToolCall};
use recant_shared::id::{ApprovalId, Digest};
use recant_shared::tool::ToolRecord;
use tokio::time::{Instant, timeout_at};

use super::json::Json;
use super::recorder::Draft;
use super::{Actor, Refusal, Request, Tools, ruling, words};
use crate::approvals::Decided;
use crate::error::Error;
use crate::settings;

/// MCP clients give up after a minute, and the agent has to hear of the approval before that.
const LONGEST_WAIT_SECONDS: u64 = 50;

impl Tools {
    pub(super) async fn clear(
        &self,
        actor: &Actor,
        request: &Request,
        draft: &mut Draft,
    ) -> Result<(), Refusal> {
        let call = &request.call;
        if actor.read_only && call.writes {
            return Err(words::read_only(call));
        }
        self.satisfy_rules(actor, request, &mut draft.record).await?;
        if !request.is_continuation {
            self.spend(actor, Meter::Calls, 1).await?;
            if call.amount > 0 {
                let currency = Currency::new(&call.currency).ok_or_else(words::no_currency)?;
                self.spend(actor, Meter::Money(currency), call.amount).await?;
            }
        }
        if call.writes {
            draft.announce().await?;
        }
        actor.is_stopped().map_or(Ok(()), Err)
    }

    async fn satisfy_rules(
        &self,
        actor: &Actor,
        request: &Request,
        record: &mut ToolRecord,
    ) -> Result<(), Refusal> {
        let (approvals, since) = (&self.gates.approvals, Instant::now());
        loop {
            let (rules, judgement) = (actor.in_force.borrow().rules.clone(), &record.ruling.judgement);
            match (record.ruling.mode, judgement.outcome) {
                (Mode::Observe, _) | (_, Outcome::Allow) => return Ok(()),
                (_, Outcome::Deny) => return Err(words::denied(&rules, judgement)),
                (_, Outcome::Hold) if request.is_continuation => return Ok(()),
                (_, Outcome::Hold) => {}
            }
            let asker = actor.asker(&request.call.server);
            let wanted = self.held(actor, judgement.rules.clone(), &describe(request)?).await?;
            if let Some((approval, _)) = approvals.claim(&asker, |held| held.covers(&wanted)).await? {
                record.approval = Some(approval);
                return Ok(());
            }
            let approval = approvals.request(&asker, &wanted).await?;
            record.approval = Some(approval);
            match self.wait(actor, approval, since).await? {
                Some(Decided::Approved) => {}
                Some(Decided::Denied { by, reason }) => {
                    return Err(words::turned_down(approval, &by, &reason));
                }
                Some(Decided::Expired) => return Err(words::expired(approval)),
                None => return Err(words::held(&rules, approval, &wanted)),
            }
            // The rules may have changed while it waited.
            record.ruling = ruling(actor, &request.call);
        }
    }

    async fn wait(
        &self,
        actor: &Actor,
        approval: ApprovalId,
        since: Instant,
    ) -> Result<Option<Decided>, Error> {
        let seconds = settings::of(&self.gates.ledger.store, actor.org).await?.hold_seconds;
        let deadline = since + Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS));
        let decided = timeout_at(deadline, self.gates.approvals.decided(actor.org, approval));
        actor.leaving.run_until_cancelled(decided).await.and_then(Result::ok).transpose()
    }

    async fn spend(&self, actor: &Actor, meter: Meter, amount: u64) -> Result<(), Refusal> {
        let spent = self.gates.budgets.spend(actor.org, &actor.agent, meter, amount).await?;
        spent.map_err(|exhausted| words::over_budget(&exhausted))
    }

    /// An approval of this serves exactly the same text.
    pub(super) async fn held(&self, actor: &Actor, rules: Vec<String>, text: &str) -> Result<Held, Error> {
        let shown = self.vault.scrubber(actor.org).await?.scrub(text).into_owned();
        let statement =
            HeldStatement { shape: Digest::of(text.as_bytes()), sql: shown, parameters: Vec::new() };
        Ok(Held {
            rules,
            allowance: None,
            statements: vec![statement],
            facts: Vec::new(),
            changes: None,
            samples: Vec::new(),
        })
    }
}

/// All that the approver is shown. The order of the arguments and their spacing play no part.
fn describe(Request { call, arguments, .. }: &Request) -> Result<String, Refusal> {
    let ToolCall { name, amount, currency, .. } = call;
    let arguments = Json::parse(arguments.as_bytes()).map_err(words::unreadable_arguments)?.canonical();
    let money = Currency::new(currency).filter(|_| *amount > 0).map(|currency| currency.format(*amount));
    let money = money.map(|money| format!("(for {money}) ")).unwrap_or_default();
    Ok(format!("{money}{} {arguments}", name.escape_debug()))
}
