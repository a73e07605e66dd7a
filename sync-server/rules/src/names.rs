//! Tables and functions reach the rules without their schemas. A rule on `public.orders` would be
//! valid Cedar, and would never stop anything.

use cedar_policy_core::ast::{Expr, ExprKind, Literal, Policy};

use crate::parse::{Fault, field_of_context, parts};

pub fn qualified(policy: &Policy) -> impl Iterator<Item = Fault> {
    let is_names = |part: &Expr| matches!(field_of_context(part), Some("tables" | "written" | "functions"));
    let compared = parts(policy).filter(move |part| {
        matches!(part.expr_kind(), ExprKind::BinaryApp { arg1, arg2, .. } if is_names(arg1) || is_names(arg2))
    });
    compared.flat_map(Expr::subexpressions).filter_map(|part| {
        let ExprKind::Lit(Literal::String(name)) = part.expr_kind() else { return None };
        let (_, bare) = name.rsplit_once('.')?;
        Some(Fault::new(
            part.source_loc(),
            format!("rules see names without their schemas; write \"{bare}\""),
        ))
    })
}
