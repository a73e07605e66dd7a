//! The conflicts that come of undoing schema changes, counted by what gets past them.

use std::collections::BTreeMap;

use recant_shared::api::{UndoOptions, UndoReport};
use recant_shared::id::Xid;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::TableName;
use recant_shared::text::counted;

use super::plan::{Obstacle, RowConflict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The row can be left as it is.
    Skip,
    /// A kept value has no place in the old schema, and can only be given up.
    Discard,
}

#[derive(Default)]
pub struct Conflicts {
    /// The first few rows, for display.
    pub rows: Vec<RowConflict>,
    pub to_skip: u64,
    pub to_discard: u64,
    /// Each object's label, and why it rules the undo out.
    pub blocking: BTreeMap<String, String>,
}

impl Conflicts {
    pub fn add(
        &mut self,
        remedy: Remedy,
        table: &TableName,
        key: impl FnOnce() -> String,
        reason: &str,
        writer: Option<Xid>,
    ) {
        self.count(remedy, 1);
        if self.rows.len() < UndoReport::MAX_CONFLICTS {
            self.rows.push(RowConflict {
                table: table.clone(),
                key: key(),
                obstacle: Obstacle { reason: reason.to_owned(), writer },
            });
        }
    }

    pub fn count(&mut self, remedy: Remedy, rows: u64) {
        *(if remedy == Remedy::Skip { &mut self.to_skip } else { &mut self.to_discard }) += rows;
    }

    pub fn block(&mut self, object: String, reason: &str) {
        self.blocking.entry(object).or_insert_with(|| reason.to_owned());
    }

    pub fn total(&self) -> u64 {
        self.to_skip + self.to_discard + self.blocking.len() as u64
    }

    /// Those that can be skipped are counted with the ordinary ones.
    pub fn objection(&self, options: UndoOptions) -> Option<Problem> {
        if let Some((object, reason)) = self.blocking.first_key_value() {
            let hint = "Revert the other change first, or put its transaction back to undo it too. To undo only rows, leave out the agent's schema changes.";
            return Some(
                Problem::new(
                    Code::Conflict,
                    format!("The schema cannot go back because of {object}: {reason}."),
                )
                .hint(hint),
            );
        }
        (self.to_discard > 0 && !options.discard).then(|| {
            let message = format!(
                "The old schema has no place for what kept writes put in {}.",
                counted(self.to_discard, "row")
            );
            Problem::new(Code::Conflict, message).hint("Copy out what you need, then undo with --discard.")
        })
    }
}
