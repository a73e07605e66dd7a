//! Asks a solver what a change of rules can let through, of all the calls that there could be.

use std::collections::BTreeSet;
use std::error::Error;

use cedar_policy::{Policy, PolicyId, PolicySet, Request, RequestEnv};
use cedar_policy_symcc::solver::Solver;
use cedar_policy_symcc::{CedarSymCompiler, CompiledPolicy, CompiledPolicySet, CompiledSchema};
use recant_shared::suggestion::Proof;

use crate::Rules;
use crate::parse::VALIDATOR;

/// The schema lets these be negative, and no call has them so.
pub const IMPOSSIBLE: [&str; 2] =
    ["resource is Database && context.rows < 0", "resource is Tool && context.amount < 0"];

/// That no call fares better under `draft` than under `base`, unless it meets a condition in `within`.
pub struct Claim<'a> {
    pub base: &'a Rules,
    pub draft: &'a Rules,
    pub within: &'a [String],
}

pub type Attempt<T> = Result<T, Box<dyn Error + Send + Sync>>;

impl Claim<'_> {
    pub async fn prove(&self, solver: impl Solver) -> Proof {
        match self.counterexample(solver).await {
            Ok(None) => Proof::Proved { within: self.within.to_vec() },
            Ok(Some(request)) => Proof::Counterexample { call: described(&request) },
            Err(error) => Proof::NotProved { why: error.to_string() },
        }
    }

    async fn counterexample(&self, solver: impl Solver) -> Attempt<Option<Request>> {
        let schema = VALIDATOR.as_ref().ok_or("the schema is broken")?.schema();
        let (compiled, mut solver) = (CompiledSchema::new(schema)?, CedarSymCompiler::new(solver)?);
        let (gone, new) = (self.base.rules_not_in(self.draft), self.draft.rules_not_in(self.base));
        let touched: BTreeSet<RequestEnv> =
            gone.iter().chain(&new).flat_map(|rule| rule.get_valid_request_envs(schema)).collect();

        // Getting past the firm rules is not being denied. Getting past the holds as well is being allowed.
        let excused = self.excused()?;
        let firm = (self.base.firm.clone(), joined([&self.draft.firm, &excused])?);
        let all = (joined([&self.base.firm, &self.base.holds])?, joined([&firm.1, &self.draft.holds])?);
        for env in &touched {
            // A rule that fails denies here, where the solver would pass over it.
            for rule in &gone {
                if !solver.check_never_errors_opt(&CompiledPolicy::compile(rule, env, &compiled)?).await? {
                    return Err(format!("rule {} can fail, as by an overflow", rule.id()).into());
                }
            }
            for (base, draft) in [&all, &firm] {
                let base = CompiledPolicySet::compile(base, env, &compiled)?;
                let draft = CompiledPolicySet::compile(draft, env, &compiled)?;
                if let Some(found) = solver.check_implies_with_counterexample_opt(&draft, &base).await? {
                    return Ok(Some(found.request));
                }
            }
        }
        Ok(None)
    }

    /// Forbids the calls that the claim says nothing of. No rule's id has a space.
    fn excused(&self) -> Attempt<PolicySet> {
        let mut set = PolicySet::new();
        for (number, condition) in self.within.iter().map(String::as_str).chain(IMPOSSIBLE).enumerate() {
            let text = format!("forbid (principal, action, resource) when {{ {condition} }};");
            set.add(Policy::parse(Some(PolicyId::new(format!("excused {number}"))), text)?)?;
        }
        Ok(set)
    }
}

impl Rules {
    fn rules_not_in(&self, other: &Self) -> Vec<&Policy> {
        let is_kept = |rule: &Policy| self.source(rule.id().as_ref()) == other.source(rule.id().as_ref());
        self.firm.policies().chain(self.holds.policies()).filter(|rule| !is_kept(rule)).collect()
    }

    fn source(&self, id: &str) -> Option<&str> {
        self.text.get(self.rule(id)?.span.clone())
    }
}

pub fn joined(sets: [&PolicySet; 2]) -> Attempt<PolicySet> {
    Ok(PolicySet::from_policies(sets.into_iter().flat_map(PolicySet::policies).cloned())?)
}

pub fn described(request: &Request) -> String {
    let parts = [request.principal(), request.action(), request.resource()].into_iter().flatten();
    let parts = parts.map(ToString::to_string).chain(request.context().map(ToString::to_string));
    parts.collect::<Vec<_>>().join(", ")
}
