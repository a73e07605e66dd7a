//! Rules compare `context.rows` only with constants. An outcome can then change only at one of those
//! or just past it, so a few trials find exactly how many rows are allowed.

use std::collections::HashSet;
use std::ptr;

use cedar_policy_core::ast::{BinaryOp, Expr, ExprKind, Literal, Policy};

use crate::parse::{Fault, field_of_context, is_context, parts};

pub fn of(policy: &Policy) -> Result<Vec<u64>, Fault> {
    let (mut thresholds, mut accounted_for) = (Vec::new(), HashSet::new());
    for part in parts(policy) {
        match part.expr_kind() {
            ExprKind::BinaryApp { op: BinaryOp::Eq | BinaryOp::Less | BinaryOp::LessEq, arg1, arg2 } => {
                for (one, other) in [(arg1, arg2), (arg2, arg1)] {
                    if let (true, ExprKind::Lit(Literal::Long(constant))) = (is_rows(one), other.expr_kind())
                    {
                        accounted_for.insert(ptr::from_ref::<Expr>(one));
                        thresholds.extend(u64::try_from(*constant).iter().flat_map(|&at| [at, at + 1]));
                    }
                }
            }
            ExprKind::GetAttr { expr, .. } | ExprKind::HasAttr { expr, .. } if is_context(expr) => {
                accounted_for.insert(ptr::from_ref::<Expr>(expr));
            }
            _ => {}
        }
    }
    // The whole context, passed around, would carry the rows with it.
    match parts(policy)
        .find(|&part| (is_rows(part) || is_context(part)) && !accounted_for.contains(&ptr::from_ref(part)))
    {
        Some(part) if is_rows(part) => Err(Fault::new(
            part.source_loc(),
            "context.rows can only be compared with a number, as in context.rows > 100",
        )),
        Some(part) => {
            Err(Fault::new(part.source_loc(), "name one of the context's fields, as in context.tables"))
        }
        None => Ok(thresholds),
    }
}

fn is_rows(part: &Expr) -> bool {
    field_of_context(part) == Some("rows")
}
