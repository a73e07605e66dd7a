//! A table that the undo creates and fills.

use recant_shared::api::UndoTable;
use recant_shared::id::RelationId;
use recant_shared::session::TableName;
use serde::{Deserialize, Serialize};

use super::replay::{Cell, Row};
use crate::undo::plan::Action;

pub struct Rebuilt {
    pub relation: RelationId,
    pub name: TableName,
    /// Its quoted name once it is back.
    pub target: String,
    pub columns: Vec<RebuiltColumn>,
    /// Indexes into `columns`: its key at the start.
    pub first_key: Vec<usize>,
    /// The same, if that still tells its live rows apart. Otherwise empty.
    pub key: Vec<usize>,
    /// Absent if it was dropped.
    pub live: Option<Live>,
    pub has_copy: bool,
    pub removed: u64,
    pub reverted: u64,
    pub restored: u64,
}

pub struct RebuiltColumn {
    pub name: String,
    pub bare_type: String,
    pub is_lost: bool,
    pub name_now: Option<String>,
    /// What a row gets that never had a value here: the default, or NULL where that is allowed.
    pub fallback: Option<String>,
}

/// The table as it is now. The conditions are SQL, about a row `t`.
pub struct Live {
    pub target: String,
    /// It was written after the session.
    pub is_later: String,
    /// It has a value of its own in a column that goes.
    pub holds_more: String,
}

/// What one row holds at the session's end, and what it should. A side that has no row is empty.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    pub is_undone: bool,
    pub was: Vec<Cell>,
    pub new: Vec<Cell>,
}

impl Rebuilt {
    pub fn rows(&self) -> u64 {
        self.removed + self.reverted + self.restored
    }

    pub fn step(&mut self, Row { current, wanted, is_undone, .. }: Row) -> Option<Step> {
        let regains_values = self.columns.iter().any(|column| column.is_lost);
        let current = current.filter(|_| self.live.is_some());
        let (action, count) = match (&current, &wanted) {
            (None, Some(_)) => (Action::Restore, &mut self.restored),
            (Some(_), None) => (Action::Remove, &mut self.removed),
            (Some(_), Some(_)) if regains_values || current != wanted => (Action::Revert, &mut self.reverted),
            _ => return None,
        };
        *count += 1;
        Some(Step { action, is_undone, was: current.unwrap_or_default(), new: wanted.unwrap_or_default() })
    }

    pub fn counts(&self) -> UndoTable {
        UndoTable {
            table: self.name.clone(),
            removed: self.removed,
            reverted: self.reverted,
            restored: self.restored,
        }
    }
}
