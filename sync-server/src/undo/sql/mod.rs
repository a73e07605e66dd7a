//! The SQL of an undo. The server runs it, and `undo --sql` prints the very same.
//!
//! Each table's steps are copied into a temporary table as text. In every statement `s` is such a
//! step and `t` the row that it is about. Values never appear in a statement.

mod constraints;
mod table;

pub use table::Staged;

use recant_shared::chunk::Value;

use super::catalog::ForeignKey;
use super::plan::Plan;

/// The SQLSTATE with which an undo aborts itself when a check or a row count is off.
pub const GUARD_FAILED: &str = "RC002";

pub const GUARD: &str = "CREATE OR REPLACE FUNCTION pg_temp.expect(counted bigint, wanted bigint, what text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  IF counted <> wanted THEN
    RAISE EXCEPTION '%: found %, expected %', what, counted, wanted USING ERRCODE = 'RC002';
  END IF;
  RETURN counted;
END $$";

/// Selects `(row_number, reason, writer)` for each step that cannot be taken.
pub struct Check(pub String);

/// One statement of the undo's transaction.
pub struct Statement {
    pub sql: String,
    /// For one that writes rows: its command, and a description. It returns their number.
    pub writes: Option<(&'static str, String)>,
}

impl From<String> for Statement {
    fn from(sql: String) -> Self {
        Self { sql, writes: None }
    }
}

pub struct Sql<'a> {
    /// Only tables with something to write.
    pub tables: Vec<Staged<'a>>,
    foreign_keys: &'a [ForeignKey],
}

impl<'a> Sql<'a> {
    pub fn new(plan: &'a Plan, foreign_keys: &'a [ForeignKey]) -> Self {
        let tables = plan.tables.iter().enumerate().filter_map(|(number, table)| Staged::new(number, table));
        Self { tables: tables.collect(), foreign_keys }
    }

    /// Finds the rows of tables without a key. Needed before checks, and before writes.
    pub fn pins(&self) -> impl Iterator<Item = String> {
        self.tables.iter().filter_map(Staged::pin)
    }

    /// Every check, taking no lock.
    pub fn checks(&self) -> Vec<Check> {
        let rows = self.tables.iter().flat_map(|table| [table.check_rows(), table.check_values()]).flatten();
        rows.chain(self.constraint_checks(false)).collect()
    }

    /// The body of the transaction. Triggers and foreign keys are off in replica mode, so that
    /// nothing cascades; the constraints are checked here instead, under locks. `swapping` are the
    /// tables whose reverts trade unique values, which one UPDATE cannot do.
    pub fn transaction(&self, swapping: &[usize]) -> Vec<Statement> {
        let is_rewritten = |table: &Staged| swapping.contains(&table.number) || table.reverts_identity();
        let alter =
            |table: &Staged, change: &String| format!("ALTER TABLE ONLY {} {change}", table.live.target);
        let mut guards = Vec::new();
        for table in &self.tables {
            // A writer waiting on a row that is deleted and inserted again would miss it. And a
            // deferred unique check cannot see another transaction's uncommitted duplicate.
            if is_rewritten(table) || table.affected_indexes().any(|index| index.deferrable) {
                guards.push(format!("LOCK TABLE ONLY {} IN EXCLUSIVE MODE", table.live.target));
            }
            guards.extend(table.live.insistent.iter().map(|hook| alter(table, &hook.disable)));
        }
        guards.extend(self.pins());
        guards.extend(
            self.tables.iter().filter(|table| self.is_constrained(table)).filter_map(Staged::lock_rows),
        );
        let expect_none = |Check(sql)| {
            format!("SELECT pg_temp.expect(count(*), 0, 'rows in conflict') FROM (\n{sql}\n) conflict")
        };
        guards.extend(self.constraint_checks(true).into_iter().map(expect_none));

        let writes = self.tables.iter().flat_map(|table| table.writes(is_rewritten(table)));
        let enables = self
            .tables
            .iter()
            .flat_map(|table| table.live.insistent.iter().map(move |hook| alter(table, &hook.enable)));
        guards.into_iter().map(Statement::from).chain(writes).chain(enables.map(Statement::from)).collect()
    }
}

pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// True when there are no conditions.
pub fn all(conditions: impl IntoIterator<Item = String>) -> String {
    Some(joined(conditions, " AND ")).filter(|all| !all.is_empty()).unwrap_or_else(|| "true".to_owned())
}

/// A value as the stream prints it. Equality would not do: some types lack it, and 1.0 = 1.00.
pub fn printed(value: &str) -> String {
    format!("(CASE WHEN num_nulls({value}) = 0 THEN concat({value}) END COLLATE \"C\")")
}

/// Appends a field of COPY's text format.
pub fn encode_value(value: &Value, line: &mut String) {
    let Some(text) = value else { return line.push_str("\\N") };
    for c in text.chars() {
        match c {
            '\\' => line.push_str("\\\\"),
            '\t' => line.push_str("\\t"),
            '\n' => line.push_str("\\n"),
            '\r' => line.push_str("\\r"),
            _ => line.push(c),
        }
    }
}
