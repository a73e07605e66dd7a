//! What rules can see of a statement, and of the transaction that it is part of.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::session::{ObjectId, TableName, Transaction, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// BEGIN, COMMIT, SET and the like, which touch no data.
    Session,
    /// Asks for a transaction that may write, whatever the connection's default.
    ReadWrite,
    Read,
    Insert,
    Update,
    Delete,
    Truncate,
    /// Changes the schema, and loses nothing by it.
    Ddl,
    DestructiveDdl,
    /// VACUUM, REINDEX, LOCK, NOTIFY and the like.
    Maintenance,
    /// Creates, drops or renames a database, as migration tools do for scratch work.
    Database,
    /// Reaches beyond the database: roles, the server's settings, files and programs.
    Server,
    /// Would switch off or mislead Recant.
    Tamper,
    /// The text does not say what it will do.
    #[serde(other)]
    Unknown,
}

impl Kind {
    pub fn changes_rows(self) -> bool {
        matches!(self, Self::Insert | Self::Update | Self::Delete)
    }

    pub fn changes_nothing(self) -> bool {
        matches!(self, Self::Session | Self::ReadWrite | Self::Read)
    }

    /// As rules and JSON spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::ReadWrite => "read_write",
            Self::Read => "read",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Truncate => "truncate",
            Self::Ddl => "ddl",
            Self::DestructiveDdl => "destructive_ddl",
            Self::Maintenance => "maintenance",
            Self::Database => "database",
            Self::Server => "server",
            Self::Tamper => "tamper",
            Self::Unknown => "unknown",
        }
    }
}

/// What one statement's text says. Each list is sorted, and holds a name once.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Facts {
    pub kinds: BTreeSet<Kind>,
    /// Without their schemas, since only Postgres knows the search path.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
    /// Those of the tables that it writes, empties, alters or drops.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<String>,
    /// An UPDATE or a DELETE with no WHERE.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unbounded: bool,
}

/// One kind of change that a transaction really made to one table.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Measured {
    /// Its names are empty for DDL on anything but a table.
    pub table: TableName,
    /// `Unknown` is a write whose rows cannot be counted.
    pub kind: Kind,
    /// Zero unless it is an insert, an update or a delete.
    pub rows: u64,
}

impl Facts {
    pub fn of_kind(kind: Kind) -> Self {
        Self { kinds: [kind].into(), ..Self::default() }
    }

    pub fn is_only(&self, kinds: &[Kind]) -> bool {
        self.kinds.iter().all(|kind| kinds.contains(kind))
    }

    /// Each kind that the rules judge it as.
    pub fn judged_as(&self) -> impl Iterator<Item = Kind> {
        self.kinds.iter().copied().chain(self.kinds.is_empty().then_some(Kind::Unknown))
    }

    /// BEGIN and COMMIT cost nothing, so that a transaction which was paid for can end.
    pub fn counts_as_a_call(&self) -> bool {
        !self.is_only(&[Kind::Session, Kind::ReadWrite])
    }

    pub(crate) fn names(&mut self) -> impl Iterator<Item = &mut String> {
        self.tables.iter_mut().chain(&mut self.written).chain(&mut self.functions)
    }
}

impl Measured {
    /// A change is judged as though a statement had named its table, so that no trigger, cascade,
    /// view or function gets round a rule.
    pub fn facts(&self) -> Facts {
        let table = Vec::from_iter(Some(self.table.name.clone()).filter(|name| !name.is_empty()));
        Facts { tables: table.clone(), written: table, ..Facts::of_kind(self.kind) }
    }

    /// What the change stream showed, as the tally would have counted it.
    pub fn all_of(transaction: &Transaction) -> Vec<Self> {
        let work = || transaction.schema.iter().flat_map(|work| &work.changes);
        let rows = transaction.tables.iter().flat_map(|changes| {
            // The record has truncated rows as deleted, and the tally does not count them.
            let table = ObjectId::of_relation(changes.relation);
            let was_emptied = work().any(|change| (change.verb, change.object) == (Verb::Emptied, table));
            [
                (Kind::Insert, changes.inserted),
                (Kind::Update, changes.updated),
                (Kind::Delete, if was_emptied { 0 } else { changes.deleted }),
            ]
            .into_iter()
            .filter(|(_, rows)| *rows > 0)
            .map(|(kind, rows)| Self { table: changes.table.clone(), kind, rows })
        });
        let schema = work().filter_map(|change| {
            let kind = match change.verb {
                Verb::Emptied => Kind::Truncate,
                _ if change.is_lossy() => Kind::DestructiveDdl,
                Verb::Refreshed => return None,
                _ if matches!(&*change.kind, "table" | "table column" | "column") => Kind::Ddl,
                _ => {
                    let table = TableName { schema: String::new(), name: String::new() };
                    return Some(Self { table, kind: Kind::Ddl, rows: 0 });
                }
            };
            let mut path = change.name.split('.').map(|part| part.trim_matches('"').to_owned());
            Some(Self { table: TableName { schema: path.next()?, name: path.next()? }, kind, rows: 0 })
        });
        rows.chain(schema).collect()
    }

    pub fn total(changes: &[Self]) -> u64 {
        changes.iter().fold(0, |sum, change| sum.saturating_add(change.rows))
    }

    pub(crate) fn names(&mut self) -> [&mut String; 2] {
        [&mut self.table.schema, &mut self.table.name]
    }
}
