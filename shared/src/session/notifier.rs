//! What could send notifications. No change stream shows one, so that is all that can be known.

use serde::{Deserialize, Serialize};

use super::TableChanges;
use crate::id::RelationId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notifier {
    /// A function's bare name, or else such as `trigger announce on public.orders`.
    pub name: String,
    /// The table whose changes set it off. A function has none, and runs when it is called.
    pub relation: Option<RelationId>,
    pub on_insert: bool,
    pub on_update: bool,
    pub on_delete: bool,
}

impl Notifier {
    pub fn is_set_off_by(&self, changes: &TableChanges) -> bool {
        let kinds = [
            (self.on_insert, changes.inserted),
            (self.on_update, changes.updated),
            (self.on_delete, changes.deleted),
        ];
        self.relation == Some(changes.relation) && kinds.iter().any(|&(listens, rows)| listens && rows > 0)
    }
}
