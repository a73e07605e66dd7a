//! What the rules made of a call, in plain words.

use recant_shared::gate::{Judgement, Outcome, Remark, Voice};
use recant_shared::text::{counted, grouped};

use crate::store::Objection;

/// `Would have been held by many-rows: 301 rows, over 100`.
pub fn remark(remark: &Remark) -> String {
    let start = match remark.voice {
        Voice::Enforced => "Was",
        Voice::Observed | Voice::Shadow => "Would have been",
    };
    format!("{start} {}{}{}", judgement(&remark.judgement), trial(remark), rows(remark, ""))
}

/// `2 transactions would have been held by many-rows: up to 301 rows, over 100`.
pub fn objection(Objection { remark, count }: &Objection) -> String {
    let verb = match (remark.voice, count) {
        (Voice::Enforced, 1) => "was",
        (Voice::Enforced, _) => "were",
        _ => "would have been",
    };
    let subject = counted(*count, if remark.rows.is_some() { "transaction" } else { "call" });
    let rows = rows(remark, if *count > 1 { "up to " } else { "" });
    format!("{subject} {verb} {}{}{rows}", judgement(&remark.judgement), trial(remark))
}

/// `held by many-rows`.
pub fn judgement(Judgement { outcome, rules }: &Judgement) -> String {
    match (outcome, &rules[..]) {
        (Outcome::Deny, []) => "denied, as no rule permits it".to_owned(),
        (_, []) => fate(*outcome).to_owned(),
        _ => format!("{} by {}", fate(*outcome), rules.join(", ")),
    }
}

pub fn fate(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Allow => "allowed",
        Outcome::Hold => "held",
        Outcome::Deny => "denied",
    }
}

fn trial(remark: &Remark) -> String {
    let version = remark.version.filter(|_| remark.voice == Voice::Shadow);
    version.map(|version| format!(" in shadow version {version}")).unwrap_or_default()
}

fn rows(remark: &Remark, bound: &str) -> String {
    let over = remark.allowance.map(|allowance| format!(", over {}", grouped(allowance))).unwrap_or_default();
    let rows = remark.rows.filter(|&rows| rows > 0);
    rows.map(|rows| format!(": {bound}{}{over}", counted(rows, "row"))).unwrap_or_default()
}
