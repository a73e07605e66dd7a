//! Checks unique, exclusion and foreign key constraints against the tables as they would be after
//! the undo: what is there now, less the rows that go, plus the rows that come.

use postgres_protocol::escape::escape_literal;

use super::table::ROW_NUMBER;
use super::{Check, Sql, Staged, all, joined};
use crate::undo::catalog::{ForeignKey, KeySide, UniqueIndex};
use crate::undo::plan::Action;

impl Sql<'_> {
    /// With `locking`, only the checks that Postgres will not repeat when the rows are written.
    pub(super) fn constraint_checks(&self, locking: bool) -> Vec<Check> {
        let mut checks = Vec::new();
        for table in &self.tables {
            for index in table.affected_indexes().filter(|index| index.deferrable || !locking) {
                checks.extend(table.check_index(index));
            }
        }
        for key in self.foreign_keys {
            let loses_parents = self.changes(&key.parent, Action::Remove);
            if loses_parents || self.changes(&key.child, Action::Restore) {
                checks.extend(self.check_parents_exist(key, locking));
            }
            if loses_parents {
                checks.push(self.check_no_orphans(key));
            }
        }
        checks
    }

    /// For each table, a query that finds a row if two of its reverts trade a unique value.
    pub fn swap_probes(&self) -> Vec<(usize, String)> {
        let reverting = self.tables.iter().filter(|table| table.plan.count(Action::Revert) > 0);
        let probes = reverting.flat_map(|table| {
            let immediate = table.affected_indexes().filter(|index| !index.deferrable);
            immediate.map(|index| (table.number, table.swap_probe(index)))
        });
        probes.collect()
    }

    /// Whether a check under locks reads this table's steps, so that their rows must hold still.
    pub(super) fn is_constrained(&self, table: &Staged) -> bool {
        self.foreign_keys.iter().any(|key| {
            (table.live.is_under(&key.child) || table.live.is_under(&key.parent))
                && (self.changes(&key.parent, Action::Remove) || self.changes(&key.child, Action::Restore))
        })
    }

    fn under<'s>(&'s self, side: &'s KeySide) -> impl Iterator<Item = &'s Staged<'s>> {
        self.tables.iter().filter(|table| table.live.is_under(side))
    }

    /// Whether a side has `action` steps, or reverts of the key's columns.
    fn changes(&self, side: &KeySide, action: Action) -> bool {
        self.under(side).any(|table| {
            let mut columns =
                table.live.attributes.iter().filter(|attribute| side.columns.contains(&attribute.name));
            table.plan.count(action) > 0 || columns.any(|attribute| table.reverts_attribute(attribute))
        })
    }

    fn going(&self, side: &KeySide) -> Option<String> {
        union(
            self.under(side)
                .filter(|table| table.has_going())
                .map(|table| table.going(&keys(&side.operands))),
        )
    }

    fn coming(&self, side: &KeySide) -> Option<String> {
        let select = |table: &Staged| {
            format!("SELECT {ROW_NUMBER} AS row_number{} FROM {}", keys(&side.operands), table.coming())
        };
        union(self.under(side).filter(|table| table.has_coming()).map(select))
    }

    /// The parents are locked as they are found, so none can be deleted before the undo commits.
    fn check_parents_exist(&self, key: &ForeignKey, locking: bool) -> Option<Check> {
        let (parent, coming) = (&key.parent, self.coming(&key.child)?);
        if key.is_temporal {
            return Some(Check(format!(
                "SELECT row_number, {}, NULL::xid FROM {coming} child",
                unchecked(key)
            )));
        }
        let nulls =
            format!("num_nulls({})", joined((0..key.operators.len()).map(|part| format!("k{part}")), ", "));
        let refers = if key.match_full {
            format!("{nulls} < {}", key.operators.len())
        } else {
            format!("{nulls} = 0")
        };
        let matches = compared("parent", &key.operators, "child");
        let arriving = self
            .coming(parent)
            .map(|coming| format!("\n  AND NOT EXISTS (SELECT FROM {coming} parent WHERE {matches})"));
        Some(Check(format!(
            "WITH child AS MATERIALIZED (SELECT * FROM {coming} child WHERE {refers}),
present AS MATERIALIZED (SELECT * FROM {} parent WHERE EXISTS (SELECT FROM child WHERE {matches}){}),
staying AS MATERIALIZED (SELECT * FROM present parent WHERE {})
SELECT row_number, {}, NULL::xid FROM child
WHERE NOT EXISTS (SELECT FROM staying parent WHERE {matches}){}",
            present(&parent.source, &parent.operands, None),
            if locking { " FOR KEY SHARE OF parent" } else { "" },
            stays("parent", self.going(parent)),
            escape_literal(&format!(
                "the row in {} that it refers to would be missing ({})",
                parent.label, key.label
            )),
            arriving.unwrap_or_default(),
        )))
    }

    fn check_no_orphans(&self, key: &ForeignKey) -> Check {
        let (child, going) = (&key.child, self.going(&key.parent).unwrap_or_default());
        if key.is_temporal {
            return Check(format!("SELECT row_number, {}, NULL::xid FROM {going} parent", unchecked(key)));
        }
        let is_replaced = |coming| {
            format!(
                "EXISTS (SELECT FROM {coming} new WHERE {})",
                compared("new", &key.parent_operators, "parent")
            )
        };
        Check(format!(
            "WITH parent AS MATERIALIZED (SELECT * FROM {going} parent WHERE NOT {})
SELECT parent.row_number, {}, child.writer FROM parent JOIN {} child ON {}
WHERE {}",
            self.coming(&key.parent).map_or("false".to_owned(), is_replaced),
            escape_literal(&format!("a kept row in {} refers to it ({})", child.label, key.label)),
            present(&child.source, &child.operands, None),
            compared("parent", &key.operators, "child"),
            stays("child", self.going(child)),
        ))
    }
}

impl Staged<'_> {
    pub(super) fn affected_indexes(&self) -> impl Iterator<Item = &UniqueIndex> {
        self.live.indexes.iter().filter(|index| {
            let reads_anything = index.predicate.is_some() || index.parts.iter().any(|part| part.attnum == 0);
            let mut columns = index.parts.iter().filter_map(|part| self.live.attribute(part.attnum));
            self.plan.count(Action::Restore) > 0
                || reads_anything && self.plan.count(Action::Revert) > 0
                || columns.any(|attribute| self.reverts_attribute(attribute))
        })
    }

    fn check_index(&self, index: &UniqueIndex) -> Vec<Check> {
        let coming = self.coming_keys(index);
        let reason =
            |other: &str| escape_literal(&format!("{other} now has the same value ({})", index.label));
        let mut checks = vec![Check(format!(
            "SELECT new.row_number, {}, old.writer FROM {coming} new JOIN {} old ON {}\nWHERE {}",
            reason("a kept row"),
            present(&format!("ONLY {}", self.live.target), &expressions(index), index.predicate.as_deref()),
            collides(index),
            stays("old", self.has_going().then(|| format!("({})", self.going("")))),
        ))];
        let reason = reason("another restored row");
        let parts = joined((0..index.parts.len()).map(|part| format!("k{part}")), ", ");
        if !index.is_exclusion {
            checks.push(Check(format!(
                "SELECT row_number, {reason}, NULL::xid FROM (SELECT *, count(*) OVER (PARTITION BY {parts}) AS holders FROM {coming} new) new
WHERE holders > 1 AND ({} OR num_nulls({parts}) = 0)",
                index.nulls_collide
            )));
        } else if index.deferrable {
            // Comparing every pair is slow, so it is left to Postgres unless Postgres will not do it.
            checks.push(Check(format!(
                "WITH coming AS MATERIALIZED {coming}
SELECT new.row_number, {reason}, NULL::xid FROM coming new JOIN coming old ON new.row_number <> old.row_number AND {}",
                collides(index)
            )));
        }
        checks
    }

    fn swap_probe(&self, index: &UniqueIndex) -> String {
        format!(
            "SELECT FROM {} new JOIN {} old ON {} JOIN ({}) going USING (place) JOIN {} s ON s.row_number = new.row_number
WHERE going.action = 'revert' AND s.action = 'revert' AND going.row_number <> new.row_number LIMIT 1",
            self.coming_keys(index),
            present(&format!("ONLY {}", self.live.target), &expressions(index), index.predicate.as_deref()),
            collides(index),
            self.going(""),
            self.steps,
        )
    }

    fn coming_keys(&self, index: &UniqueIndex) -> String {
        let predicate = index.predicate.as_deref().unwrap_or("true");
        format!(
            "(SELECT {ROW_NUMBER} AS row_number{} FROM {} WHERE {predicate})",
            keys(&expressions(index)),
            self.coming()
        )
    }
}

fn expressions(index: &UniqueIndex) -> Vec<String> {
    index.parts.iter().map(|part| part.expression.clone()).collect()
}

/// The operands as `k0`, `k1`…, each after a comma.
fn keys(operands: &[String]) -> String {
    operands.iter().enumerate().map(|(part, operand)| format!(", {operand} AS k{part}")).collect()
}

/// A table's rows as they are now.
fn present(source: &str, operands: &[String], predicate: Option<&str>) -> String {
    let predicate = predicate.unwrap_or("true");
    format!(
        "(SELECT t.tableoid AS relation, t.ctid AS place, t.xmin AS writer{} FROM {source} t WHERE {predicate})",
        keys(operands)
    )
}

/// Whether a row of [`present`] is not among those `going`.
fn stays(row: &str, going: Option<String>) -> String {
    all(going.map(|going| format!("NOT EXISTS (SELECT FROM {going} going WHERE (going.relation, going.place) = ({row}.relation, {row}.place))")))
}

fn compared(left: &str, operators: &[String], right: &str) -> String {
    all(operators
        .iter()
        .enumerate()
        .map(|(part, operator)| format!("{left}.k{part} {operator} {right}.k{part}")))
}

fn collides(index: &UniqueIndex) -> String {
    all(index.parts.iter().enumerate().map(|(number, part)| {
        let equal = format!("old.k{number} {} new.k{number}", part.operator);
        if index.nulls_collide {
            format!("({equal} OR old.k{number} IS NULL AND new.k{number} IS NULL)")
        } else {
            equal
        }
    }))
}

fn union(selects: impl Iterator<Item = String>) -> Option<String> {
    Some(joined(selects, "\n  UNION ALL "))
        .filter(|union| !union.is_empty())
        .map(|union| format!("({union})"))
}

fn unchecked(key: &ForeignKey) -> String {
    escape_literal(&format!("Recant cannot check the temporal foreign key {}", key.label))
}
