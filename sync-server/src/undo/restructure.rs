//! Everything that an undo does beyond writing rows into tables that stay: staging and checking the
//! rebuilt tables, and laying the schema's statements around those of the ordinary rows.

use recant_shared::api::{SchemaAction, SchemaStep, UndoOptions, UndoReport};
use recant_shared::id::Xid;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::TableName;
use serde::Deserialize;

use super::conflicts::{Conflicts, Remedy};
use super::rebuild::{Rebuilt, Step};
use super::schema::SchemaUndo;
use super::shelf::Shelf;
use super::sql::Statement;
use super::staging::Staging;
use crate::error::Result;
use crate::watched::Connection;

pub struct Restructuring {
    pub schema: SchemaUndo,
    pub rebuilt: Vec<Rebuilt>,
    pub steps: Shelf<Step>,
    pub conflicts: Conflicts,
    pub unsaved: Vec<TableName>,
    /// See [`super::rebuild::Survey::checks`].
    pub checks: Vec<(TableName, String)>,
    pub options: UndoOptions,
}

#[derive(Deserialize)]
struct Found {
    key: String,
    reason: String,
    is_loss: bool,
    writer: Option<Xid>,
    losses: u64,
    total: u64,
}

impl Restructuring {
    pub fn stagings(&self) -> impl Iterator<Item = Staging<'_>> {
        self.rebuilt.iter().enumerate().map(|(number, table)| {
            let (name, create) = table.staging();
            let lines = self.steps.batches(number).map(|steps| {
                let mut lines = String::new();
                steps?.iter().for_each(|step| table.encode(step, &mut lines));
                Ok(lines)
            });
            Staging { copy: format!("COPY {name} FROM STDIN"), name, create, lines: Box::new(lines) }
        })
    }

    /// Looks for conflicts with what has been written since the session, taking no lock.
    pub async fn check(&mut self, connection: &Connection) -> Result<()> {
        let merges = self
            .rebuilt
            .iter()
            .map(|table| (table.name.clone(), table.conflicts(&format!("({})", table.merge()))));
        for (table, check) in merges.chain(self.checks.iter().cloned()).collect::<Vec<_>>() {
            let select = format!(
                "SELECT key, coalesce(loss, clash) AS reason, loss IS NOT NULL AS is_loss, writer::text::bigint,
                     count(loss) OVER () AS losses, count(*) OVER () AS total FROM ({check}) conflict LIMIT {}",
                UndoReport::MAX_CONFLICTS
            );
            let found: Vec<Found> = connection.rows(&select, &[]).await?;
            if let Some(Found { losses, total, .. }) = found.first() {
                let listed_losses = found.iter().filter(|row| row.is_loss).count() as u64;
                self.conflicts.count(Remedy::Discard, losses - listed_losses);
                self.conflicts.count(Remedy::Skip, (total - losses) - (found.len() as u64 - listed_losses));
            }
            for Found { key, reason, is_loss, writer, .. } in found {
                self.conflicts.add(
                    if is_loss { Remedy::Discard } else { Remedy::Skip },
                    &table,
                    || key,
                    &reason,
                    writer,
                );
            }
        }
        Ok(())
    }

    /// What would not come back.
    pub fn shortfall(&self) -> Option<String> {
        let unsaved = self.unsaved.iter().map(|table| format!("What {table} lost was not saved."));
        let reinstalled = self
            .schema
            .reinstalled_tables()
            .into_iter()
            .map(|extension| format!("The tables of {extension} come back only as it installs them."));
        unsaved.chain(reinstalled).next()
    }

    pub fn objection(&self) -> Option<Problem> {
        let partial = self.shortfall().filter(|_| !self.options.accept_gaps);
        (self.schema.history.objection())
            .or(partial.map(|message| {
                Problem::new(Code::Incomplete, message).hint("To bring back the rest, use --accept-gaps.")
            }))
            .or(self.conflicts.objection(self.options))
    }

    pub fn diff(&self) -> Vec<SchemaStep> {
        let advanced = self.schema.sequences().rewound.into_iter().map(|sequence| SchemaStep {
            action: SchemaAction::Alter,
            object: format!("sequence {sequence}"),
            detail: Some("forward to where it was".to_owned()),
        });
        self.schema.statements().diff().into_iter().chain(advanced).collect()
    }

    /// `rows` are the statements of the ordinary undo.
    pub fn around(&self, rows: Vec<Statement>) -> Vec<Statement> {
        let (schema, sequences) = (self.schema.statements(), self.schema.sequences());
        let statements = |parts: Vec<Vec<String>>| parts.into_iter().flatten().map(Statement::from);
        if self.schema.plan.is_empty() {
            return rows
                .into_iter()
                .chain(statements(vec![sequences.before_rows, sequences.after_rows]))
                .collect();
        }
        let holds = self.rebuilt.iter().filter_map(Rebuilt::hold).collect();
        let fills = self.rebuilt.iter().flat_map(|table| [table.check_casts(), table.fill()]).collect();
        statements(vec![
            schema.opening(),
            holds,
            self.guards(),
            sequences.before_dropping,
            schema.dismantle(),
        ])
        .chain(rows)
        .chain(statements(vec![
            schema.erect(),
            sequences.before_rows,
            fills,
            schema.finish(),
            sequences.after_rows,
            schema.closing(),
        ]))
        .collect()
    }

    /// The checks again, under locks, for the kinds of conflict that the person has not accepted.
    fn guards(&self) -> Vec<String> {
        let UndoOptions { skip_conflicts, discard, .. } = self.options;
        let merges = self
            .rebuilt
            .iter()
            .filter(|table| table.live.is_some())
            .map(|table| table.conflicts(&table.held()));
        let guard = |check| {
            format!(
                "SELECT pg_temp.expect(count(*), 0, 'rows in conflict since the plan') FROM (\n{check}\n) conflict
WHERE clash IS NOT NULL AND NOT {skip_conflicts} OR loss IS NOT NULL AND NOT {discard}"
            )
        };
        merges.chain(self.checks.iter().map(|(_, check)| check.clone())).map(guard).collect()
    }
}
