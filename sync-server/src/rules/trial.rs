//! What some rules would make of a call that nobody has made.

use recant_gateway::{Classified, classify};
use recant_rules::{Rules, Subject};
use recant_shared::api::{CallChecked, RulesChecked, RulesTrial};
use recant_shared::gate::{Facts, Judgement, Kind};
use recant_shared::problem::{Code, Problem};

const MAX_STATEMENTS: usize = 100;

pub fn check(in_force: &Rules, trial: &RulesTrial) -> Result<RulesChecked, Problem> {
    let draft = match trial.text.as_deref().map(Rules::parse).transpose() {
        Ok(draft) => draft,
        Err(diagnostics) => return Ok(RulesChecked { diagnostics, ..RulesChecked::default() }),
    };
    let rules = draft.as_ref().unwrap_or(in_force);
    let call = match (&trial.sql, &trial.tool) {
        (Some(_), Some(_)) => return Err(Problem::new(Code::InvalidInput, "Try SQL or a tool, not both.")),
        (Some(sql), None) => Some(transaction(rules, trial, sql)?),
        (None, Some(tool)) => Some(explained(rules, rules.judge_tool(&trial.agent, tool))),
        (None, None) => None,
    };
    Ok(RulesChecked { diagnostics: Vec::new(), rules: rules.count(), call })
}

/// As at the gate, the statements are judged before they run, and then again with their rows.
fn transaction(rules: &Rules, trial: &RulesTrial, sql: &str) -> Result<CallChecked, Problem> {
    let subject = Subject { agent: &trial.agent, database: &trial.database };
    let classified = classify(sql);
    let is_prepared =
        |name: &str| classified.iter().any(|statement| statement.prepares.as_deref() == Some(name));
    // A PREPARE here is judged as the statement inside, which leaves an EXECUTE only its arguments.
    let facts = |statement: &Classified| {
        let mut facts = statement.facts.clone();
        let kind = |name| if is_prepared(name) { Kind::Session } else { Kind::Unknown };
        facts.kinds.extend(statement.executes.as_deref().map(kind));
        facts
    };
    let statements: Vec<Facts> = classified.iter().take(MAX_STATEMENTS + 1).map(facts).collect();
    if !(1..=MAX_STATEMENTS).contains(&statements.len()) {
        return Err(Problem::new(Code::InvalidInput, format!("Try from 1 to {MAX_STATEMENTS} statements.")));
    }
    let judgements =
        statements.iter().flat_map(|facts| [0, trial.rows].map(|rows| rules.judge(&subject, facts, rows)));
    let judgement = Judgement::strictest(judgements);
    let allowance = statements.iter().filter_map(|facts| rules.allowance(&subject, facts)).min();
    Ok(CallChecked { allowance, statements, ..explained(rules, judgement) })
}

fn explained(rules: &Rules, judgement: Judgement) -> CallChecked {
    let reasons = judgement.rules.iter().filter_map(|id| rules.reason(id)).map(str::to_owned).collect();
    CallChecked { judgement, reasons, allowance: None, statements: Vec::new() }
}
