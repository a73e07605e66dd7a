//! Three outcomes from Cedar's two.

use std::collections::BTreeSet;

use cedar_policy::{AuthorizationError, Authorizer, Decision, Entities, PolicyId, Request};
use recant_shared::gate::{Facts, Judgement, Kind, Limit, Measured, Outcome, ToolCall};

use crate::{Rules, Subject, request};

const DENIED: Judgement = Judgement { outcome: Outcome::Deny, rules: Vec::new() };

impl Rules {
    /// A statement of several kinds is judged as each of them, so each needs a permit.
    pub fn judge(&self, subject: &Subject<'_>, facts: &Facts, rows: u64) -> Judgement {
        Judgement::strictest(facts.judged_as().map(|kind| self.judge_as(subject, kind, facts, rows)))
    }

    pub fn judge_as(&self, subject: &Subject<'_>, kind: Kind, facts: &Facts, rows: u64) -> Judgement {
        request::statement(subject, kind, facts, rows)
            .map_or(DENIED, |(request, entities)| self.decide(&request, entities))
    }

    /// Each statement and each measured change is judged with the rows of the whole transaction.
    pub fn judge_transaction(
        &self,
        subject: &Subject<'_>,
        statements: &[Facts],
        changes: &[Measured],
    ) -> Judgement {
        let (rows, changed) =
            (Measured::total(changes), changes.iter().map(Measured::facts).collect::<Vec<_>>());
        let distinct: BTreeSet<&Facts> = statements.iter().chain(&changed).collect();
        Judgement::strictest(distinct.into_iter().map(|facts| self.judge(subject, facts, rows)))
    }

    pub fn judge_tool(&self, agent: &str, call: &ToolCall) -> Judgement {
        request::tool(agent, call, true)
            .map_or(DENIED, |(request, entities)| self.decide(&request, &entities))
    }

    /// For a call whose arguments are not known. Nothing, if a rule gets as far as looking at them.
    pub fn judge_tool_blind(&self, agent: &str, call: &ToolCall) -> Option<Judgement> {
        let (request, entities) = request::tool(agent, call, false)?;
        self.try_deciding(&request, &entities).ok()
    }

    /// The most rows up to which every count is allowed. `None` when there is no limit, and when
    /// the statement is not allowed even with no rows.
    pub fn allowance(&self, subject: &Subject<'_>, facts: &Facts) -> Option<u64> {
        let mut counts = std::iter::once(0).chain(self.thresholds.range(1..).copied());
        counts.find(|&rows| self.judge(subject, facts, rows).outcome != Outcome::Allow)?.checked_sub(1)
    }

    /// Each count of rows past which some statements of one transaction would fare worse.
    pub fn limits(&self, subject: &Subject<'_>, statements: &[Facts]) -> Vec<Limit> {
        let at = |rows| Judgement::strictest(statements.iter().map(|facts| self.judge(subject, facts, rows)));
        let (mut worst, mut limits) = (at(0).outcome, Vec::new());
        for &rows in self.thresholds.range(1..) {
            let beyond = at(rows);
            if beyond.outcome > worst {
                worst = beyond.outcome;
                limits.push(Limit { allowance: rows - 1, beyond });
            }
        }
        limits
    }

    /// Cedar passes over a rule that fails, which would turn a broken forbid into a permit.
    fn decide(&self, request: &Request, entities: &Entities) -> Judgement {
        self.try_deciding(request, entities).unwrap_or_else(|denial| denial)
    }

    /// If any rule fails, the error is a denial by those that did.
    fn try_deciding(&self, request: &Request, entities: &Entities) -> Result<Judgement, Judgement> {
        let [firm, holds] =
            [&self.firm, &self.holds].map(|set| Authorizer::new().is_authorized(request, set, entities));
        let by = |outcome, rules: Vec<&PolicyId>| {
            Judgement::strictest([Judgement {
                outcome,
                rules: rules.iter().map(ToString::to_string).collect(),
            }])
        };
        let failed: Vec<_> = (firm.diagnostics().errors().chain(holds.diagnostics().errors()))
            .map(|AuthorizationError::PolicyEvaluationError(error)| error.policy_id())
            .collect();
        let holding: Vec<_> = holds.diagnostics().reason().collect();
        match firm.decision() {
            _ if !failed.is_empty() => Err(by(Outcome::Deny, failed)),
            Decision::Deny => Ok(by(Outcome::Deny, firm.diagnostics().reason().collect())),
            Decision::Allow if !holding.is_empty() => Ok(by(Outcome::Hold, holding)),
            Decision::Allow => Ok(by(Outcome::Allow, firm.diagnostics().reason().collect())),
        }
    }
}
