//! The schema's side of an undo.
//!
//! `history` reads the log, `plan` decides what becomes of each object, and `statements` writes that out,
//! with `alter`, `trimmings` and `sequences` for the details and `guards` around it all.

mod alter;
mod diff;
mod guards;
mod history;
mod losses;
mod plan;
mod sequences;
mod statements;
mod trimmings;

use std::collections::BTreeSet;

pub use alter::added_columns;
pub use guards::helpers;
pub use history::Copy;
pub use losses::{Losses, prints_alike};
pub use sequences::Sequences;
pub use statements::Statements;

use self::history::History;
use self::plan::{Catalogs, Origin, SchemaPlan};
use super::scope::Scope;
use crate::databases::Database;
use crate::error::Result;
use crate::schema::{Definitions, Detail, Snapshot};
use crate::sessions::Sessions;
use crate::watched::Connection;

const NO_DEFINITIONS: &Definitions = &Vec::new();

pub struct SchemaUndo {
    pub start: Snapshot,
    pub end: Snapshot,
    pub now: Snapshot,
    pub history: History,
    pub plan: SchemaPlan,
}

impl SchemaUndo {
    /// Gives nothing for a session in which nothing happened to the schema or to a sequence.
    pub async fn plan(
        sessions: &Sessions,
        scope: &Scope,
        database: &Database,
        connection: &Connection,
    ) -> Result<Option<Self>> {
        let Some([start, end]) = scope.schema else { return Ok(None) };
        let (ledger, client) = (&sessions.ledger, sessions.ledger.store.client().await?);
        let mut undo = Self {
            start: ledger.open_chunk(&client, scope.org, start).await?,
            end: ledger.open_chunk(&client, scope.org, end).await?,
            now: sessions.snapshots.outline(connection).await?.0,
            history: History::read(&client, scope).await?,
            plan: SchemaPlan::default(),
        };
        undo.plan = SchemaPlan::new(undo.catalogs(), &undo.history);
        if undo.plan.conflicts.is_empty() && undo.plan.creates.values().any(|origin| *origin == Origin::Now) {
            undo.now = sessions.snapshots.whole(connection, database).await?.0;
            undo.plan = SchemaPlan::new(undo.catalogs(), &undo.history);
        }
        undo.check_definitions();
        Ok(Some(undo))
    }

    pub fn catalogs(&self) -> Catalogs<'_> {
        Catalogs { start: &self.start.catalog, end: &self.end.catalog, now: &self.now.catalog }
    }

    pub fn statements(&self) -> Statements<'_> {
        Statements {
            plan: &self.plan,
            catalogs: self.catalogs(),
            at_start: self.start.definitions.as_deref().unwrap_or(NO_DEFINITIONS),
            of_now: self.now.definitions.as_deref().unwrap_or(NO_DEFINITIONS),
        }
    }

    pub fn sequences(&self) -> Sequences {
        Sequences::new(&self.plan, self.catalogs(), &self.history)
    }

    /// The OIDs of the indexes, constraints, triggers and rules that are gone before rows are written.
    pub fn dismantled(&self) -> BTreeSet<u32> {
        let dropped = self.plan.drops.iter().filter_map(|&id| self.now.catalog.get(id));
        dropped.flat_map(|object| object.aliases.iter().chain([&object.id])).map(|id| id.oid).collect()
    }

    /// The tables of extensions that come back, whose rows are then the extension's own again.
    pub fn reinstalled_tables(&self) -> Vec<String> {
        let extensions = self
            .statements()
            .created()
            .filter(|object| matches!(object.detail, Detail::Extension))
            .collect::<Vec<_>>();
        let has_rows = |oid: &u32| self.start.keys.contains_key(oid);
        extensions
            .iter()
            .filter(|extension| extension.aliases.iter().any(|member| has_rows(&member.oid)))
            .map(|extension| extension.label())
            .collect()
    }

    fn check_definitions(&mut self) {
        if !self.plan.conflicts.is_empty() {
            return;
        }
        let cause = self
            .start
            .definitions
            .as_ref()
            .err()
            .cloned()
            .unwrap_or("Recant's role may not read it.".to_owned());
        let undefined: Vec<String> =
            self.statements().undefined().iter().map(|object| object.label()).collect();
        let reason = format!("its definition was not saved: {}", cause.trim_end_matches('.'));
        self.plan.conflicts.extend(undefined.into_iter().map(|label| (label, reason.clone())));
    }
}
