//! What an agent is told. Each is an ordinary Postgres error, whose hint says what to do.

use recant_gateway::{Hold, Refusal, Stopped};
use recant_rules::Rules;
use recant_shared::gate::{Exhausted, Held, Judgement};
use recant_shared::id::ApprovalId;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;

use crate::error::Error;
use crate::stops::Stop;

const READ_ONLY_SQL_TRANSACTION: &str = "25006";
/// Drivers and ORMs know this one as "try the transaction again".
const SERIALIZATION_FAILURE: &str = "40001";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
const CONFIGURATION_LIMIT_EXCEEDED: &str = "53400";
const OBJECT_NOT_IN_PREREQUISITE_STATE: &str = "55000";
const OPERATOR_INTERVENTION: &str = "57000";
const SYSTEM_ERROR: &str = "58000";

const NO_WAY_ROUND: &str = "Nothing was changed. Do not try another way; tell the person what you need.";

pub fn denied(rules: &Rules, judgement: &Judgement) -> Refusal {
    let message = match &judgement.rules[..] {
        [] => "Recant denied this, as no rule allows it".to_owned(),
        ids => format!("Recant denied this, by {}", named(ids)),
    };
    Refusal::new(
        INSUFFICIENT_PRIVILEGE,
        message,
        format!("{}{NO_WAY_ROUND}", reasons(rules, &judgement.rules)),
    )
}

pub fn hold(rules: &Rules, approval: ApprovalId, held: &Held) -> Hold {
    hold_until(rules, approval, held, "run the same transaction again; do not split it up")
}

pub fn hold_until(rules: &Rules, approval: ApprovalId, held: &Held, retry: &str) -> Hold {
    let why = match (held.rows(), held.allowance) {
        (Some(rows), Some(allowance)) => {
            format!("it would change {rows} rows, and the rules allow {allowance}")
        }
        _ => format!("it falls under {}", named(&held.rules)),
    };
    let message = format!("Recant is holding this for approval {approval}: {why}");
    let ask = format!("A person can look with `recant approval show {}`", approval.short());
    let hint =
        format!("{}Nothing was changed. {ask}. Once they approve, {retry}.", reasons(rules, &held.rules));
    Hold {
        approval,
        notice: format!("{message}. Waiting. {ask}."),
        retry: Refusal::new(SERIALIZATION_FAILURE, message, hint),
    }
}

/// For a call that has committed once already, which no driver may take as safe to send again.
pub fn after_a_commit(stopped: Stopped) -> Stopped {
    let (Stopped::Refused(refusal) | Stopped::Held(Hold { retry: refusal, .. })) = stopped;
    let hint = "This transaction was rolled back, but what the call committed before it stands. \
                Running the call again would repeat that, so tell the person first.";
    refusal.with_advice(OBJECT_NOT_IN_PREREQUISITE_STATE, hint).into()
}

pub fn turned_down(approval: ApprovalId, by: &str, reason: &str) -> Refusal {
    let message = format!("{by} denied approval {approval}: {}", Shown::line(reason));
    Refusal::new(INSUFFICIENT_PRIVILEGE, message, NO_WAY_ROUND)
}

pub fn expired(approval: ApprovalId) -> Refusal {
    let hint = "Nothing was changed. Tell the person, then run it again to ask anew.";
    Refusal::new(INSUFFICIENT_PRIVILEGE, format!("Approval {approval} lapsed before anyone decided"), hint)
}

pub fn read_only() -> Refusal {
    let hint = "Nothing was changed. Ask the person for a session that may write.";
    Refusal::new(READ_ONLY_SQL_TRANSACTION, "Recant refused this, as the session is read-only", hint)
}

pub fn over_budget(exhausted: &Exhausted) -> Refusal {
    let hint = "Nothing was changed. Wait for the budget to reset, or ask the person to raise it.";
    Refusal::new(CONFIGURATION_LIMIT_EXCEEDED, format!("Recant refused this. {exhausted}"), hint)
}

pub fn stopped(stop: &Stop) -> Refusal {
    let hint = "Stop work and tell the person. What had not committed is rolled back.";
    Refusal::new(OPERATOR_INTERVENTION, who_stopped(stop), hint)
}

pub fn cannot_open(stop: &Stop) -> Problem {
    Problem::new(Code::Stopped, format!("{}.", who_stopped(stop))).hint("`recant resume` lets it work again.")
}

pub fn failed(error: Error) -> Refusal {
    tracing::warn!(error = ?error.to_string(), "the gate cannot decide");
    let message = format!("Recant could not check this, and so refused it. {}", error.problem.message);
    Refusal::new(SYSTEM_ERROR, message, "Nothing was changed. Try again, and tell the person if it stays so.")
}

pub fn who_stopped(stop: &Stop) -> String {
    let reason = stop.reason.iter().map(|reason| format!(": {}", Shown::line(reason))).collect::<String>();
    format!("{} has stopped this agent in Recant{reason}", stop.by)
}

fn named(ids: &[String]) -> String {
    format!("{} {}", if ids.len() == 1 { "rule" } else { "rules" }, ids.join(", "))
}

fn reasons(rules: &Rules, ids: &[String]) -> String {
    ids.iter().filter_map(|id| rules.reason(id)).map(|reason| format!("{} ", Shown::line(reason))).collect()
}
