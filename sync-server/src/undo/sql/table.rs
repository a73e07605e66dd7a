//! Staging, finding and writing the rows of one table.

use std::fmt::Write;

use postgres_protocol::escape::escape_literal;

use super::{Check, Statement, all, encode_value, joined, printed};
use crate::undo::catalog::{Attribute, LiveTable};
use crate::undo::plan::{Action, Plan, Step, TablePlan};
use crate::undo::staging::Staging;

/// Beside a table's own columns in [`Staged::coming`] and [`Staged::going`].
pub(super) const ROW_NUMBER: &str = "\"recant row\"";

pub struct Staged<'a> {
    /// Its place in the plan.
    pub number: usize,
    pub(super) live: &'a LiveTable,
    pub(super) plan: &'a TablePlan,
    pub steps: String,
    attributes: Vec<&'a Attribute>,
    /// The shape's columns that have a `was_` and a `new_` column in the staging table.
    was: Vec<usize>,
    new: Vec<usize>,
}

impl<'a> Staged<'a> {
    pub(super) fn new(number: usize, plan: &'a TablePlan) -> Option<Self> {
        let live = plan.live.as_ref().filter(|_| plan.rows() > 0)?;
        Some(Self {
            number,
            live,
            plan,
            steps: format!("pg_temp.steps_{number}"),
            attributes: plan.attributes(),
            was: plan.staged_columns(Action::Remove),
            new: plan.staged_columns(Action::Restore),
        })
    }

    pub fn staging(self, plan: &'a Plan) -> Staging<'a> {
        let (name, types, columns) = (self.steps.clone(), self.column_list(" text"), self.column_list(""));
        let lines = plan.steps(self.number).map(move |steps| {
            let mut lines = String::new();
            steps?.iter().for_each(|step| self.encode(step, &mut lines));
            Ok(lines)
        });
        Staging {
            create: format!("CREATE TEMP TABLE {name} (row_number bigint, action text{types}, place tid)"),
            copy: format!("COPY {name} (row_number, action{columns}) FROM STDIN"),
            name,
            lines: Box::new(lines),
        }
    }

    /// Appends a line of COPY's text format.
    fn encode(&self, step: &Step, line: &mut String) {
        let _infallible = write!(line, "{}\t{}", step.row, step.action.name());
        for (columns, values) in [(&self.was, &step.was), (&self.new, &step.new)] {
            for &column in columns {
                line.push('\t');
                encode_value(values.get(column).unwrap_or(&None), line);
            }
        }
        line.push('\n');
    }

    fn column_list(&self, suffix: &str) -> String {
        let was = self.was.iter().map(|column| format!(", was_{column}{suffix}"));
        was.chain(self.new.iter().map(|column| format!(", new_{column}{suffix}"))).collect()
    }

    /// Gives each step its own row among equal ones.
    pub(super) fn pin(&self) -> Option<String> {
        let (steps, target) = (&self.steps, &self.live.target);
        let array = |parts: Vec<String>| format!("ARRAY[{}]::text[] COLLATE \"C\"", parts.join(", "));
        let staged = array(self.was.iter().map(|column| format!("was_{column}")).collect());
        let live = array(
            self.attributes.iter().map(|attribute| printed(&format!("t.{}", attribute.name))).collect(),
        );
        (self.plan.key.is_empty() && self.has_going()).then(|| {
            format!(
                "WITH wanted AS (
  SELECT row_number, image, row_number() OVER (PARTITION BY image ORDER BY row_number) AS twin
  FROM (SELECT row_number, {staged} AS image FROM {steps} WHERE action <> 'restore') s
), found AS (
  SELECT place, image, row_number() OVER (PARTITION BY image) AS twin
  FROM (SELECT t.ctid AS place, {live} AS image FROM ONLY {target} t) t WHERE image IN (SELECT image FROM wanted)
)
UPDATE {steps} s SET place = found.place FROM wanted LEFT JOIN found USING (image, twin) WHERE wanted.row_number = s.row_number"
            )
        })
    }

    /// Rows that are gone, or no longer hold what the session left.
    pub(super) fn check_rows(&self) -> Option<Check> {
        let differing = self.was.iter().map(|&column| {
            format!(
                "CASE WHEN NOT {} THEN {} END",
                self.is_as_left(column),
                escape_literal(&self.attributes[column].name)
            )
        });
        let missing = match self.plan.key.is_empty() {
            true => "the row has since been changed or deleted",
            false => "the row has since been deleted, or its key changed",
        };
        self.has_going().then(|| {
            Check(format!(
                "SELECT s.row_number, CASE WHEN t.ctid IS NULL THEN '{missing}'
  ELSE 'a later write changed ' || array_to_string(ARRAY[{}]::text[], ', ') END, t.xmin
FROM {} s LEFT JOIN ONLY {} t ON {} WHERE s.action <> 'restore' AND (t.ctid IS NULL OR NOT ({}))",
                joined(differing, ", "),
                self.steps,
                self.live.target,
                self.finds_row(),
                self.row_is_as_left(),
            ))
        })
    }

    /// Values that their column would store as something else.
    pub(super) fn check_values(&self) -> Option<Check> {
        let survives = self.new.iter().map(|&column| {
            let is_written = if self.plan.reverted_columns.contains(&column) { reverts(column) } else { "false".to_owned() };
            let stored = printed(&self.typed("new", column));
            format!("CASE WHEN s.action = 'restore' OR {is_written} THEN {stored} IS NOT DISTINCT FROM s.new_{column} ELSE true END")
        });
        self.has_coming().then(|| {
            Check(format!(
                "SELECT s.row_number, 'an old value no longer fits its column', NULL::xid FROM {} s WHERE s.action <> 'remove' AND NOT ({})",
                self.steps,
                all(survives)
            ))
        })
    }

    pub(super) fn lock_rows(&self) -> Option<String> {
        self.has_going()
            .then(|| format!("SELECT count(*) FROM (SELECT {} FOR UPDATE OF t) locked", self.going_rows()))
    }

    /// The rows that are removed or reverted, as they are now, with where they lie.
    pub(super) fn going(&self, operands: &str) -> String {
        format!(
            "SELECT {ROW_NUMBER} AS row_number, \"recant action\" AS action, {}::oid AS relation, \"recant place\" AS place{operands}
  FROM (SELECT s.row_number AS {ROW_NUMBER}, s.action AS \"recant action\", t.ctid AS \"recant place\", t.* {}) t",
            self.live.info.relation,
            self.going_rows()
        )
    }

    /// The rows that are reverted or restored, as they will be, under the table's column names.
    pub(super) fn coming(&self) -> String {
        let restored = self.stored().map(|attribute| {
            let column = self.column_of(attribute).filter(|column| self.new.contains(column));
            format!(
                ", {} AS {}",
                column.map_or("NULL".to_owned(), |column| self.typed("new", column)),
                attribute.name
            )
        });
        let restored = format!(
            "SELECT s.row_number AS {ROW_NUMBER}{} FROM {} s WHERE s.action = 'restore'",
            joined(restored, ""),
            self.steps
        );
        let parts = [(Action::Revert, self.reverted()), (Action::Restore, restored)];
        let parts =
            parts.into_iter().filter(|(action, _)| self.plan.count(*action) > 0).map(|(_, select)| select);
        let generated = self.live.attributes.iter().filter_map(|attribute| {
            Some(format!(
                ", ({})::{} AS {}",
                attribute.generated_as.as_ref()?,
                attribute.type_name,
                attribute.name
            ))
        });
        format!("(SELECT *{} FROM ({}) t) t", joined(generated, ""), joined(parts, "\n  UNION ALL "))
    }

    pub(super) fn has_going(&self) -> bool {
        self.plan.count(Action::Remove) + self.plan.count(Action::Revert) > 0
    }

    pub(super) fn has_coming(&self) -> bool {
        self.plan.count(Action::Restore) + self.plan.count(Action::Revert) > 0
    }

    /// Whether a revert may change the attribute.
    pub(super) fn reverts_attribute(&self, attribute: &Attribute) -> bool {
        let is_reverted =
            self.column_of(attribute).is_some_and(|column| self.plan.reverted_columns.contains(&column));
        self.plan.count(Action::Revert) > 0 && (is_reverted || attribute.generated_as.is_some())
    }

    /// UPDATE cannot set a column that is GENERATED ALWAYS AS IDENTITY.
    pub(super) fn reverts_identity(&self) -> bool {
        self.attributes.iter().any(|attribute| attribute.always_identity && self.reverts_attribute(attribute))
    }

    /// Each write finds its rows only if they are still as the session left them, and aborts the
    /// undo unless it found them all. A table that is `rewritten` reverts by delete and insert.
    pub(super) fn writes(&self, rewritten: bool) -> Vec<Statement> {
        let (steps, target) = (&self.steps, &self.live.target);
        let [removed, reverted, restored] =
            [Action::Remove, Action::Revert, Action::Restore].map(|action| self.plan.count(action));
        let found = |actions: &str| {
            format!(
                "{steps} s\n  WHERE s.action {actions} AND {} AND {}",
                self.finds_row(),
                self.row_is_as_left()
            )
        };
        let names = joined(self.stored().map(|attribute| attribute.name.clone()), ", ");
        let insert = |source: &str| {
            let list =
                if names.is_empty() { String::new() } else { format!(" ({names}) OVERRIDING SYSTEM VALUE") };
            format!("INSERT INTO {target}{list}\n  SELECT {names} FROM {source}")
        };
        if rewritten {
            let held = format!("pg_temp.held_{}", self.number);
            let hold = format!("CREATE TEMP TABLE {held} ON COMMIT DROP AS SELECT * FROM {}", self.coming());
            let delete = format!("DELETE FROM ONLY {target} t USING {}", found("<> 'restore'"));
            let writes = [
                self.write("DELETE", delete, removed + reverted),
                self.write("INSERT", insert(&held), reverted + restored),
            ];
            return [hold.into()].into_iter().chain(writes.into_iter().flatten()).collect();
        }
        let assignments = self
            .plan
            .reverted_columns
            .iter()
            .map(|&column| format!("{} = {}", self.attributes[column].name, self.reverted_value(column)));
        let new_values = self
            .new
            .iter()
            .map(|&column| format!("{} AS {}", self.typed("new", column), self.attributes[column].name));
        let restored_rows =
            format!("(SELECT {} FROM {steps} s WHERE s.action = 'restore') t", joined(new_values, ", "));
        let writes = [
            self.write(
                "DELETE",
                format!("DELETE FROM ONLY {target} t USING {}", found("= 'remove'")),
                removed,
            ),
            self.write(
                "UPDATE",
                format!(
                    "UPDATE ONLY {target} t SET\n    {}\n  FROM {}",
                    joined(assignments, ",\n    "),
                    found("= 'revert'")
                ),
                reverted,
            ),
            self.write("INSERT", insert(&restored_rows), restored),
        ];
        writes.into_iter().flatten().collect()
    }

    fn write(&self, command: &'static str, sql: String, rows: u64) -> Option<Statement> {
        let what = format!("{command} {}", self.live.target);
        let sql = format!(
            "WITH done AS (\n  {sql}\n  RETURNING 1\n) SELECT pg_temp.expect(count(*), {rows}, {}) FROM done",
            escape_literal(&what)
        );
        (rows > 0).then_some(Statement { sql, writes: Some((command, what)) })
    }

    fn going_rows(&self) -> String {
        format!(
            "FROM {} s JOIN ONLY {} t ON {} WHERE s.action <> 'restore'",
            self.steps,
            self.live.target,
            self.finds_row()
        )
    }

    fn reverted(&self) -> String {
        let values = self.stored().map(|attribute| {
            let column =
                self.column_of(attribute).filter(|column| self.plan.reverted_columns.contains(column));
            format!(
                ", {} AS {}",
                column.map_or(format!("t.{}", attribute.name), |column| self.reverted_value(column)),
                attribute.name
            )
        });
        format!(
            "SELECT s.row_number AS {ROW_NUMBER}{} {} AND s.action = 'revert'",
            joined(values, ""),
            self.going_rows()
        )
    }

    fn reverted_value(&self, column: usize) -> String {
        format!(
            "CASE WHEN {} THEN {} ELSE t.{} END",
            reverts(column),
            self.typed("new", column),
            self.attributes[column].name
        )
    }

    /// By the key's own operators, so that its index serves.
    fn finds_row(&self) -> String {
        if self.plan.key.is_empty() {
            return "t.ctid = s.place".to_owned();
        }
        let parts =
            || self.live.indexes.iter().filter(|index| !index.is_exclusion).flat_map(|index| &index.parts);
        all(self.plan.key.iter().map(|&column| {
            let Attribute { attnum, name, to_base, .. } = self.attributes[column];
            let operator = parts().find(|part| part.attnum == *attnum).map_or("=", |part| &part.operator);
            format!("t.{name}{to_base} {operator} {}{to_base}", self.typed("was", column))
        }))
    }

    fn row_is_as_left(&self) -> String {
        all(self.was.iter().map(|&column| self.is_as_left(column)))
    }

    /// A revert that found its row by key cares only about the columns that it writes.
    fn is_as_left(&self, column: usize) -> String {
        let same = format!(
            "{} IS NOT DISTINCT FROM s.was_{column}",
            printed(&format!("t.{}", self.attributes[column].name))
        );
        if self.plan.key.is_empty() {
            format!("({same})")
        } else if self.plan.reverted_columns.contains(&column) {
            format!("(s.action = 'revert' AND NOT {} OR {same})", reverts(column))
        } else {
            format!("(s.action = 'revert' OR {same})")
        }
    }

    fn typed(&self, side: &str, column: usize) -> String {
        format!("s.{side}_{column}::{}", self.attributes[column].type_name)
    }

    fn stored(&self) -> impl Iterator<Item = &'a Attribute> {
        self.live.attributes.iter().filter(|attribute| attribute.generated_as.is_none())
    }

    fn column_of(&self, attribute: &Attribute) -> Option<usize> {
        self.attributes.iter().position(|known| known.attnum == attribute.attnum)
    }
}

fn reverts(column: usize) -> String {
    format!("(s.was_{column} IS DISTINCT FROM s.new_{column})")
}
