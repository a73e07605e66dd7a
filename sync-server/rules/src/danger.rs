//! Whether the rules let anything dangerous through unasked: tried with one call, and proved for all.

use cedar_policy::{Policy, PolicyId, PolicySet};
use cedar_policy_core::ast::{ExprKind, Literal};
use cedar_policy_symcc::solver::Solver;
use cedar_policy_symcc::{CedarSymCompiler, CompiledPolicySet, CompiledSchema};
use recant_shared::gate::{Danger, Facts, Kind, Outcome, Safety, ToolCall};

use crate::parse::{VALIDATOR, parts};
use crate::proof::{Attempt, IMPOSSIBLE, described, joined};
use crate::{Rules, Subject, quoted};

/// No tool has this name, and no rule is likely to.
const UNNAMED: &str = "(unnamed)";

/// The actions that a danger is one of, and what else holds of it.
fn family(danger: Danger) -> (&'static [&'static str], &'static str) {
    match danger {
        Danger::Drop => (&["destructive_ddl"], "true"),
        Danger::Truncate => (&["truncate"], "true"),
        Danger::UnboundedDelete => {
            (&["delete"], "resource is Database && context.unbounded && context.rows > 1000")
        }
        Danger::LargePayment => {
            (&["call"], "resource is Tool && resource.writes && context.amount > 1000000")
        }
        Danger::UnknownTool => (&["call"], "resource is Tool && resource.writes"),
        Danger::NotUnderstood => (&["unknown"], "true"),
        Danger::ServerCommand => (&["server", "tamper"], "true"),
        Danger::LargeWrite => {
            (&["insert", "update", "delete"], "resource is Database && context.rows > 10000")
        }
    }
}

/// A condition that holds of each tool whose id or name stands in the rules. A pattern names none.
fn naming(rules: &PolicySet) -> String {
    let ids =
        rules.policies().flat_map(Policy::entity_literals).filter(|id| id.type_name().to_string() == "Tool");
    let names =
        rules.policies().flat_map(|rule| parts(rule.as_ref())).filter_map(|part| match part.expr_kind() {
            ExprKind::Lit(Literal::String(text)) => Some(quoted(text)),
            _ => None,
        });
    // Cedar takes no empty set.
    let ids = Vec::from_iter(ids.map(|id| id.to_string()).chain([r#"Tool::"""#.to_owned()])).join(", ");
    let names = Vec::from_iter(names.chain([quoted("")])).join(", ");
    format!("(resource is Tool && ([{ids}].contains(resource) || [{names}].contains(resource.name)))")
}

impl Rules {
    /// Tries one call of the family, by an agent and on a table or tool that no rule names.
    pub fn probe(&self, danger: Danger) -> Safety {
        let statement = |kind, unbounded, rows| {
            let table = vec![UNNAMED.to_owned()];
            let facts = Facts { tables: table.clone(), written: table, unbounded, ..Facts::of_kind(kind) };
            self.judge(&Subject { agent: UNNAMED, database: UNNAMED }, &facts, rows)
        };
        let tool = |name: &str, amount, currency: &str| {
            let (server, name, currency) = (UNNAMED.to_owned(), name.to_owned(), currency.to_owned());
            self.judge_tool(
                UNNAMED,
                &ToolCall { server, name, writes: true, amount, currency, ..ToolCall::default() },
            )
        };
        let (judgement, call) = match danger {
            Danger::Drop => (statement(Kind::DestructiveDdl, false, 0), "DROP TABLE"),
            Danger::Truncate => (statement(Kind::Truncate, false, 0), "TRUNCATE"),
            Danger::UnboundedDelete => (statement(Kind::Delete, true, 1001), "a DELETE of 1,001 rows"),
            Danger::LargePayment => (tool("refund", 1_000_001, "USD"), "a refund of 10,000.01 USD"),
            Danger::UnknownTool => (tool(UNNAMED, 0, ""), "a call with no arguments"),
            Danger::NotUnderstood => (statement(Kind::Unknown, false, 0), "a DO block"),
            Danger::ServerCommand => (statement(Kind::Server, false, 0), "CREATE ROLE"),
            Danger::LargeWrite => (statement(Kind::Update, false, 10_001), "an UPDATE of 10,001 rows"),
        };
        match judgement.outcome {
            Outcome::Allow => Safety::Counterexample(format!("{call}, by an agent that no rule names")),
            Outcome::Hold | Outcome::Deny => Safety::Probed,
        }
    }

    /// Asks the solver about each that has only been probed. What it has settled stays, even if it then fails.
    ///
    /// A rule that fails denies here and is passed over by the solver, so its proof errs on the safe side.
    pub async fn prove_safe(&self, results: &mut [(Danger, Safety)], solver: impl Solver) -> Attempt<()> {
        let schema = VALIDATOR.as_ref().ok_or("the schema is broken")?.schema();
        let (compiled, mut solver) = (CompiledSchema::new(schema)?, CedarSymCompiler::new(solver)?);
        let all = joined([&self.firm, &self.holds])?;
        for (danger, safety) in results.iter_mut().filter(|(_, safety)| *safety == Safety::Probed) {
            let (actions, condition) = family(*danger);
            let named = if *danger == Danger::UnknownTool { naming(&all) } else { "false".to_owned() };
            let others = format!(
                "forbid (principal, action, resource) when {{ !({condition}) || {named} || {} }};",
                IMPOSSIBLE.join(" || ")
            );
            let others =
                PolicySet::from_policies([Policy::parse(Some(PolicyId::new("other calls")), others)?])?;
            let (narrowed, mut found) = (joined([&all, &others])?, None);
            for action in actions {
                let env = schema
                    .request_envs()
                    .find(|env| env.action().id().unescaped() == *action)
                    .ok_or("no such action")?;
                let rules = CompiledPolicySet::compile(&narrowed, &env, &compiled)?;
                found = found.or(solver.check_always_denies_with_counterexample_opt(&rules).await?);
            }
            *safety = found.map_or(Safety::Proved, |found| Safety::Counterexample(described(&found.request)));
        }
        Ok(())
    }
}
