//! What a transaction did to the schema, and what was saved before it did.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::TableName;
use crate::id::{Digest, RelationId, Xid};

/// A row of one of Postgres's catalogs: the catalog's OID, and the row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    pub class: u32,
    pub oid: u32,
}

/// Each `after` below counts the row changes that the transaction had made by then.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SchemaWork {
    pub changes: Vec<SchemaChange>,
    /// Every object that its DDL named or dropped.
    pub claims: Vec<Claim>,
    /// The claims are all that it changed. Otherwise a claim may stand for the object's parts too.
    pub claims_are_exact: bool,
    pub columns: Vec<ColumnChange>,
    pub saved: Vec<SavedTable>,
    pub unsaved: Vec<UnsavedTable>,
    /// Where sequences stood before they might have been restarted or dropped.
    pub positions: Vec<SequencePosition>,
    /// How it left Recant's own setup, having checked that the setup works.
    pub watch: Vec<WatchVersion>,
}

/// One change in plain words, such as "dropped table public.orders".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaChange {
    pub verb: Verb,
    pub kind: String,
    pub name: String,
    pub new_name: Option<String>,
    pub object: ObjectId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Created,
    Added,
    Dropped,
    Emptied,
    Renamed,
    Retyped,
    Regranted,
    Commented,
    Refreshed,
    #[serde(other)]
    Changed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// An OID of 0 claims the whole catalog.
    pub object: ObjectId,
    pub after: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnChange {
    pub relation: RelationId,
    pub attnum: i16,
    pub after: u64,
    pub fate: ColumnFate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnFate {
    Dropped,
    /// Given another type by a plain cast.
    Cast {
        type_oid: u32,
        type_modifier: i32,
    },
    /// Filled anew from a USING expression.
    Recomputed,
}

/// A copy of a table's rows. Its chunks hold each row as a delete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedTable {
    pub relation: RelationId,
    pub table: TableName,
    pub rows: u64,
    pub after: u64,
    pub horizon: Horizon,
    pub chunks: Vec<Digest>,
}

/// A table that lost rows or columns of which there is no copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnsavedTable {
    pub relation: RelationId,
    pub table: String,
    pub reason: String,
    pub emptied: bool,
}

/// Which transactions had finished when something was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Horizon {
    pub next: Xid,
    pub running: Vec<Xid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SequencePosition {
    pub sequence: RelationId,
    /// The last value drawn.
    pub value: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WatchVersion {
    /// 0 for the publication.
    pub relation: RelationId,
    pub version: i64,
}

impl ObjectId {
    const PG_CLASS: u32 = 1259;

    pub fn of_relation(relation: RelationId) -> Self {
        Self { class: Self::PG_CLASS, oid: relation.0 }
    }

    pub fn relation(self) -> Option<RelationId> {
        (self.class == Self::PG_CLASS).then_some(RelationId(self.oid))
    }
}

impl SchemaWork {
    /// As opposed to only emptying or saving tables.
    pub fn is_ddl(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Whether it destroyed values that no row count shows.
    pub fn is_destructive(&self) -> bool {
        let drops_table = |change: &SchemaChange| change.verb == Verb::Dropped && change.kind == "table";
        !self.columns.is_empty() || !self.unsaved.is_empty() || self.changes.iter().any(drops_table)
    }

    /// The change that a reviewer most needs to hear of, and its rank among such.
    pub fn gravest(&self) -> Option<(u8, &SchemaChange)> {
        let rank = |change: &SchemaChange| match (change.verb, change.kind.as_str()) {
            (Verb::Dropped, "schema") => 0,
            (Verb::Dropped, "table") => 1,
            _ if change.is_lossy() => 2,
            _ => 3,
        };
        self.changes.iter().map(|change| (rank(change), change)).min_by_key(|(rank, _)| *rank)
    }

    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        let changes = (self.changes.iter_mut())
            .flat_map(|change| std::iter::once(&mut change.name).chain(&mut change.new_name));
        let saved = self.saved.iter_mut().flat_map(|saved| [&mut saved.table.schema, &mut saved.table.name]);
        let unsaved = self.unsaved.iter_mut().flat_map(|unsaved| [&mut unsaved.table, &mut unsaved.reason]);
        changes.chain(saved).chain(unsaved).collect()
    }
}

impl SchemaChange {
    pub fn is_lossy(&self) -> bool {
        matches!(
            (self.verb, self.kind.as_str()),
            (Verb::Dropped, "table" | "column") | (Verb::Emptied | Verb::Retyped, _)
        )
    }
}

impl Horizon {
    pub fn sees(&self, xid: Xid) -> bool {
        // Transaction ids wrap around.
        xid.0.wrapping_sub(self.next.0).cast_signed() < 0 && !self.running.contains(&xid)
    }
}

impl fmt::Display for SchemaChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.verb {
            Verb::Created => "created",
            Verb::Added => "added",
            Verb::Dropped => "dropped",
            Verb::Emptied => "emptied",
            Verb::Renamed => "renamed",
            Verb::Retyped => "changed the type of",
            Verb::Regranted => "changed who may use",
            Verb::Commented => "changed the comment on",
            Verb::Refreshed => "refreshed",
            Verb::Changed => "changed",
        };
        write!(f, "{verb} {} {}", self.kind, self.name)?;
        self.new_name.iter().try_for_each(|name| write!(f, " to {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_horizon_sees_what_had_finished_even_across_a_wraparound() {
        let horizon = Horizon { next: Xid(10), running: vec![Xid(7)] };
        let seen = [u32::MAX, 6, 7, 9, 10, 11].map(|xid| horizon.sees(Xid(xid)));
        assert_eq!(seen, [true, true, false, true, false, false]);
    }
}
