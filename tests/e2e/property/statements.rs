//! Random writes.
//!
//! The other writer only ever writes values that are new. Writing a value that the agent had just
//! written would leave no trace, and so no one right answer for an undo.

use super::dice::Dice;
use super::schema::{Key, Schema, Table};
use super::twin::{Row, Snapshot};
use super::values::{Type, Value, copy_field, literal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Agent,
    Other,
}

/// How close the two writers come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlap {
    /// Each keeps to the rows of its own side.
    None,
    /// The other writer updates the same rows, but never the agent's columns.
    Rows,
    /// Anything goes.
    Values,
}

pub struct Statement {
    pub sql: String,
    pub copy_data: Option<String>,
}

impl From<String> for Statement {
    fn from(sql: String) -> Self {
        Self { sql, copy_data: None }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Insert,
    Copy,
    Update,
    UpdateMany,
    Upsert,
    Merge,
    ChangeKey,
    ChangeParent,
    ChangeCode,
    SwapCodes,
    Delete,
    Bag,
}

pub struct Author<'a> {
    pub dice: &'a mut Dice,
    pub schema: &'a Schema,
    pub overlap: Overlap,
    pub writer: Writer,
    /// The rows as the session opened.
    pub start: &'a Snapshot,
    /// The rows as last committed.
    pub now: &'a Snapshot,
    /// The rows as the session closed, or as they are now if it has not.
    pub close: &'a Snapshot,
}

const SIDES: [&str; 2] = ["left", "right"];

impl<'a> Author<'a> {
    pub fn statement(&mut self) -> Statement {
        use Kind::*;
        let kinds: &[Kind] = match (self.overlap, self.writer) {
            (Overlap::Rows, Writer::Other) => &[Update],
            (Overlap::Rows, Writer::Agent) => {
                &[Insert, Copy, Update, UpdateMany, UpdateMany, Upsert, Merge, Delete]
            }
            _ => &[
                Insert,
                Insert,
                Copy,
                Update,
                Update,
                UpdateMany,
                Upsert,
                Merge,
                ChangeKey,
                ChangeParent,
                ChangeCode,
                SwapCodes,
                Delete,
                Delete,
                Bag,
                Bag,
            ],
        };
        let kind = self.dice.pick(kinds);
        let table = &self.schema.tables[self.dice.below(self.schema.tables.len() as u32) as usize];
        let side = match self.overlap {
            Overlap::None => SIDES[self.writer as usize],
            Overlap::Rows | Overlap::Values => self.dice.pick(&SIDES),
        };
        self.of_kind(kind, table, side).unwrap_or_else(|| "SELECT 'nothing to write'".to_owned().into())
    }

    /// Rows for both sides of `table`. Under a composite key, both sides use the same ids.
    pub fn population(&mut self, table: &Table) -> Vec<Statement> {
        let mut statements = Vec::new();
        let shared_id = self.dice.fresh();
        for side in SIDES {
            let mut row = self.new_row(table, side);
            if table.key == Key::Composite {
                row.insert("id".into(), Some(shared_id.to_string()));
            }
            statements.push(format!("INSERT INTO {} {}", table.name, insertion(&row)).into());
            statements.push(format!("INSERT INTO bag VALUES ('{side}', 'same', '{{}}')").into());
        }
        statements
    }

    fn of_kind(&mut self, kind: Kind, table: &Table, side: &str) -> Option<Statement> {
        let name = &table.name;
        let target = self.target(table, side);
        let update = |set: String| Some(format!("UPDATE {name} SET {set} WHERE tag = '{}'", target?.0));
        let sql = match kind {
            Kind::Insert => format!("INSERT INTO {name} {}", insertion(&self.new_row(table, side))),
            Kind::Copy => return Some(self.copy(table, side)),
            Kind::Update => update(self.assignments(table))?,
            Kind::UpdateMany => {
                let (set, parity) = (self.assignments(table), self.dice.below(2));
                format!("UPDATE {name} SET {set} WHERE side = '{side}' AND id % 2 = {parity}")
            }
            Kind::Upsert if table.key.is_immediate() => {
                let mut row = self.new_row(table, side);
                if self.dice.one_in(2) {
                    row.insert("id".into(), target?.1["id"].clone());
                }
                let (values, set) = (insertion(&row), self.assignments(table));
                format!(
                    "INSERT INTO {name} {values} ON CONFLICT ON CONSTRAINT {name}_pkey DO UPDATE SET {set}"
                )
            }
            Kind::Upsert | Kind::Merge => {
                let (first, second) = (target?.0, self.target(table, side)?.0);
                format!(
                    "MERGE INTO {name} t USING (SELECT '{first}' UNION SELECT '{second}' UNION SELECT 'new' \
                     ORDER BY 1) s (wanted) ON t.tag = s.wanted WHEN MATCHED AND wanted = '{first}' THEN UPDATE \
                     SET {} WHEN MATCHED THEN DELETE WHEN NOT MATCHED AND wanted = 'new' THEN INSERT {}",
                    self.assignments(table),
                    insertion(&self.new_row(table, side)),
                )
            }
            Kind::ChangeKey if table.key == Key::Identity => update("id = DEFAULT".into())?,
            Kind::ChangeKey => update(format!("id = {}", literal(&self.free_value(table, side, "id"))))?,
            Kind::ChangeParent => update(format!("parent = {}", literal(&self.parent(table, side))))?,
            Kind::ChangeCode => update(format!("code = {}", literal(&self.free_value(table, side, "code"))))?,
            Kind::SwapCodes if self.writer == Writer::Other => return None,
            Kind::SwapCodes => {
                let ((first, one), (second, another)) = (target?, self.target(table, side)?);
                let set =
                    |tag, code| format!("UPDATE {name} SET code = {} WHERE tag = '{tag}'", literal(code));
                [set(first, &None), set(second, &one["code"]), set(first, &another["code"])].join("; ")
            }
            Kind::Delete => format!("DELETE FROM {name} WHERE tag = '{}'", target?.0),
            Kind::Bag => self.bag(side),
        };
        Some(sql.into())
    }

    fn target(&mut self, table: &Table, side: &str) -> Option<(&'a String, &'a Row)> {
        // A row without a key is known only by its values, so there every column is the agent's.
        let sharing_rows = (self.overlap, self.writer) == (Overlap::Rows, Writer::Other);
        if sharing_rows && table.key == Key::None {
            return None;
        }
        let rows = if sharing_rows { self.start } else { self.now };
        self.dice.any(&on_side(rows, table, side))
    }

    fn value(&mut self, kind: &Type) -> Value {
        match self.writer {
            Writer::Agent => kind.any(self.dice),
            Writer::Other => kind.fresh(self.dice),
        }
    }

    fn assignments(&mut self, table: &Table) -> String {
        let mut columns: Vec<_> = table.columns.iter().collect();
        if self.overlap == Overlap::Rows {
            columns = columns.into_iter().skip(self.writer as usize).step_by(2).collect();
        }
        let certain = self.dice.pick(&columns);
        columns.retain(|column| column.0 == certain.0 || self.dice.one_in(4));
        let set = columns.iter().map(|(name, kind)| format!("{name} = {}", literal(&self.value(kind))));
        set.collect::<Vec<_>>().join(", ")
    }

    /// A value for a unique column: a new one, or one that was given up during the session.
    fn free_value(&mut self, table: &Table, side: &str, column: &str) -> Value {
        let mut given_up: Vec<_> =
            on_side(self.start, table, side).iter().map(|(_, row)| &row[column]).collect();
        given_up
            .retain(|&value| on_side(self.close, table, side).iter().all(|(_, row)| row[column] != *value));
        match self.dice.any(&given_up) {
            Some(value @ Some(_)) if self.dice.one_in(2) => value.clone(),
            _ => Some(self.dice.fresh().to_string()),
        }
    }

    fn parent(&mut self, table: &Table, side: &str) -> Value {
        let parents = on_side(self.now, &self.schema.tables[table.parent.as_ref()?.table], side);
        self.dice.any(&parents).filter(|_| !self.dice.one_in(6))?.1["id"].clone()
    }

    fn new_row(&mut self, table: &Table, side: &str) -> Row {
        let mut row = Row::from([
            ("tag".into(), Some(format!("r{}", self.dice.fresh()))),
            ("side".into(), Some(side.into())),
            ("id".into(), self.free_value(table, side, "id")),
            ("code".into(), self.free_value(table, side, "code")),
            ("parent".into(), self.parent(table, side)),
        ]);
        row.extend(table.columns.iter().map(|(name, kind)| (name.clone(), self.value(kind))));
        row
    }

    fn copy(&mut self, table: &Table, side: &str) -> Statement {
        let rows = [self.new_row(table, side), self.new_row(table, side)];
        let line = |row: &Row| row.values().map(copy_field).collect::<Vec<_>>().join("\t") + "\n";
        Statement {
            sql: format!("COPY {} ({}) FROM STDIN", table.name, column_list(&rows[0])),
            copy_data: Some(rows.iter().map(line).collect()),
        }
    }

    fn bag(&mut self, side: &str) -> String {
        let same = "'same', '{}'";
        let new = match self.writer {
            Writer::Agent => self.dice.pick(&[same, "'same', NULL", "NULL, '{ }'"]).to_owned(),
            Writer::Other => format!("'{0}', '[{0}]'", self.dice.fresh()),
        };
        let (skipped, taken) = (self.dice.below(4), 1 + self.dice.below(2));
        let some = format!(
            "ctid = ANY (ARRAY(SELECT ctid FROM bag WHERE side = '{side}' \
             ORDER BY bag::text DESC OFFSET {skipped} LIMIT {taken}))"
        );
        match self.dice.below(4) {
            0 => format!("INSERT INTO bag VALUES ('{side}', {same})"),
            1 => format!("INSERT INTO bag VALUES ('{side}', {new}), ('{side}', {new})"),
            2 => format!("UPDATE bag SET (label, detail) = ({new}) WHERE {some}"),
            _ => format!("DELETE FROM bag WHERE {some}"),
        }
    }
}

fn on_side<'a>(rows: &'a Snapshot, table: &Table, side: &str) -> Vec<(&'a String, &'a Row)> {
    rows.table(&table.name).filter(|(_, row)| row["side"].as_deref() == Some(side)).collect()
}

fn column_list(row: &Row) -> String {
    row.keys().cloned().collect::<Vec<_>>().join(", ")
}

fn insertion(row: &Row) -> String {
    let values = row.values().map(literal).collect::<Vec<_>>().join(", ");
    format!("({}) OVERRIDING SYSTEM VALUE VALUES ({values})", column_list(row))
}
