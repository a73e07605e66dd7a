//! The user's objects, as `catalog.sql` describes them. Names in statements come quoted.

use std::collections::{BTreeMap, BTreeSet};

use recant_shared::chunk::Column;
use recant_shared::id::RelationId;
use recant_shared::session::ObjectId;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::watched::Connection;

/// Each catalog of objects, with how the names of its columns begin.
const CATALOGS: [(&str, &str); 31] = [
    ("pg_am", "am"),
    ("pg_attrdef", "ad"),
    ("pg_cast", "cast"),
    ("pg_class", "rel"),
    ("pg_collation", "coll"),
    ("pg_constraint", "con"),
    ("pg_conversion", "con"),
    ("pg_default_acl", "defacl"),
    ("pg_event_trigger", "evt"),
    ("pg_extension", "ext"),
    ("pg_foreign_data_wrapper", "fdw"),
    ("pg_foreign_server", "srv"),
    ("pg_language", "lan"),
    ("pg_namespace", "nsp"),
    ("pg_opclass", "opc"),
    ("pg_operator", "opr"),
    ("pg_opfamily", "opf"),
    ("pg_policy", "pol"),
    ("pg_proc", "pro"),
    ("pg_publication", "pub"),
    ("pg_publication_namespace", "pn"),
    ("pg_publication_rel", "pr"),
    ("pg_rewrite", "rule"),
    ("pg_statistic_ext", "stx"),
    ("pg_transform", "trf"),
    ("pg_trigger", "tg"),
    ("pg_ts_config", "cfg"),
    ("pg_ts_dict", "dict"),
    ("pg_ts_parser", "prs"),
    ("pg_ts_template", "tmpl"),
    ("pg_type", "typ"),
];
const SEQUENCES_PER_READ: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    pub objects: BTreeMap<ObjectId, Object>,
    pub positions: BTreeMap<RelationId, Position>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub id: ObjectId,
    /// As `pg_identify_object` has it: `table`, `table constraint`, `default value`.
    pub kind: String,
    /// What follows ALTER in a statement about it.
    pub keyword: String,
    pub identity: String,
    /// Not quoted.
    pub name: Option<String>,
    pub namespace: Option<u32>,
    /// For a constraint: `TABLE t` or `DOMAIN d`.
    pub host: Option<String>,
    pub owner: Option<String>,
    pub version: i64,
    pub fingerprint: i64,
    pub links: Vec<Link>,
    /// What is folded into it.
    pub aliases: Vec<ObjectId>,
    pub trimmings: Vec<Trimming>,
    /// For the kinds that `pg_dump` gives only as part of something else, or not as they are.
    pub create: Option<String>,
    pub drop: String,
    pub detail: Detail,
}

/// A dependency. A column of 0 means the whole object.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Link {
    pub to: ObjectId,
    pub from_column: i16,
    pub to_column: i16,
    /// It belongs to the other, as an index or a partition does to a table.
    pub is_part: bool,
}

/// The comment and the privileges of an object, or of one of its columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trimming {
    /// An attnum, 0 for the object itself, or -1 for a constraint's index.
    pub part: i16,
    /// What follows COMMENT ON.
    pub target: String,
    /// What follows the privilege in a GRANT, if it can have any.
    pub grant_target: Option<String>,
    pub comment: Option<String>,
    pub grants: Vec<Grant>,
    /// Nobody has ever granted or revoked anything on it.
    pub is_stock: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub grantor: String,
    pub grantee: String,
    pub privilege: String,
    pub is_grantable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    Table(Table),
    Sequence { ascends: bool, is_identity: bool, starts_over: bool },
    Routine { arguments: String },
    MaterializedView { is_populated: bool },
    Enum { labels: Vec<String> },
    Composite,
    Schema,
    Extension,
    Index { is_valid: bool },
    NotNull,
    DefaultPrivileges,
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<TableColumn>,
    /// Its settings, each as the ALTER TABLE clause that makes it so.
    pub clauses: Vec<String>,
    /// The names of its storage parameters.
    pub options: Vec<String>,
    /// Absent when it is an index.
    pub replica_identity: Option<String>,
    pub is_partitioned: bool,
    pub has_family: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableColumn {
    pub column: Column,
    pub type_name: String,
    /// Without its length, since a cast to that would cut a long value short in silence.
    pub bare_type: String,
    /// Covers what only rebuilding the table can change back, apart from the type.
    pub version: i64,
    /// Its settings, each as the ALTER COLUMN clause that makes it so.
    pub clauses: Vec<String>,
    /// False from Postgres 18, where NOT NULL is an object of its own.
    pub not_null: bool,
    pub is_required: bool,
    pub is_inherited: bool,
    pub is_generated: bool,
    pub default: Option<String>,
    pub default_varies: bool,
}

/// Where a sequence stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub value: i64,
    /// The value has been drawn, rather than being the next.
    pub is_called: bool,
}

impl Catalog {
    /// Goes before [`Self::query`], in its transaction. Catalogs' statistics are often stale, and a nested
    /// loop chosen by them took minutes on a thousand tables. Fixing the join order halves the planning.
    pub const PLANNING: &str = "SET LOCAL enable_nestloop = off; SET LOCAL join_collapse_limit = 1";
    pub const USUAL_PLANNING: &str =
        "SET LOCAL enable_nestloop = DEFAULT; SET LOCAL join_collapse_limit = DEFAULT";

    pub fn query() -> String {
        let select = |(catalog, prefix)| {
            // The schema `public` is as old as the database, and yet the user's.
            let public = if prefix == "nsp" { " OR oid = 2200" } else { "" };
            format!(
                "SELECT tableoid, oid, '{prefix}', to_jsonb(x) FROM {catalog} x WHERE oid >= 16384{public}"
            )
        };
        include_str!("catalog.sql").replace("{catalogs}", &CATALOGS.map(select).join("\n    UNION ALL "))
    }

    /// Selects only what tells whether each object has changed, from the `objects` of [`Self::query`].
    pub fn listing(objects: &str) -> String {
        format!(
            "SELECT (id ->> 'class')::oid AS class, (id ->> 'oid')::oid AS oid, kind, identity, fingerprint FROM {objects}"
        )
    }

    pub async fn read(connection: &Connection) -> Result<Self> {
        #[derive(Deserialize)]
        struct Sequence {
            oid: RelationId,
            name: String,
        }
        connection.run(Self::PLANNING).await?;
        let objects: Vec<Object> = connection.rows(&Self::query(), &[]).await?;
        connection.run(Self::USUAL_PLANNING).await?;
        let readable = "SELECT c.oid::bigint, c.oid::regclass::text AS name FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
                        WHERE relpersistence <> 't' AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')";
        let mut positions = BTreeMap::new();
        for sequences in connection.rows::<Sequence>(readable, &[]).await?.chunks(SEQUENCES_PER_READ) {
            let select = |Sequence { oid, name }: &Sequence| {
                format!("SELECT {oid}::oid, last_value, is_called FROM {name}")
            };
            let selects: Vec<String> = sequences.iter().map(select).collect();
            for row in connection.query(&selects.join(" UNION ALL "), &[]).await? {
                let position = Position { value: row.try_get(1)?, is_called: row.try_get(2)? };
                positions.insert(RelationId(row.try_get(0)?), position);
            }
        }
        Ok(Self { objects: objects.into_iter().map(|object| (object.id, object)).collect(), positions })
    }

    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(&id)
    }

    pub fn table(&self, relation: RelationId) -> Option<&Table> {
        self.get(ObjectId::of_relation(relation))?.table()
    }

    /// Changes with any object. Postgres can compute it too, as `sum(fingerprint)`.
    pub fn digest(&self) -> i128 {
        self.objects.values().map(|object| i128::from(object.fingerprint)).sum()
    }

    pub fn agrees_on(&self, other: &Self, id: ObjectId) -> bool {
        self.get(id).map(|object| object.fingerprint) == other.get(id).map(|object| object.fingerprint)
    }

    pub fn differences(&self, other: &Self) -> BTreeSet<ObjectId> {
        let all = self.objects.keys().chain(other.objects.keys()).copied();
        all.filter(|&id| !self.agrees_on(other, id)).collect()
    }

    /// The sequences that stand further back in `later`, apart from those that start over by design.
    pub fn rewound_in(&self, later: &Self) -> Vec<RelationId> {
        let is_rewound = |sequence: &RelationId| {
            let (before, after) = (self.positions.get(sequence)?, later.positions.get(sequence)?);
            match self.get(ObjectId::of_relation(*sequence))?.detail {
                Detail::Sequence { ascends, starts_over: false, .. } => {
                    Some(after.is_behind(*before, ascends))
                }
                _ => None,
            }
        };
        self.positions.keys().copied().filter(|sequence| is_rewound(sequence) == Some(true)).collect()
    }
}

impl Object {
    pub fn table(&self) -> Option<&Table> {
        if let Detail::Table(table) = &self.detail { Some(table) } else { None }
    }

    /// The objects that it is a part of.
    pub fn hosts(&self) -> impl Iterator<Item = ObjectId> {
        self.links.iter().filter(|link| link.is_part).map(|link| link.to)
    }

    pub fn namespace_id(&self) -> Option<ObjectId> {
        const PG_NAMESPACE: u32 = 2615;
        self.namespace.map(|oid| ObjectId { class: PG_NAMESPACE, oid })
    }

    /// For people: `table public.orders`.
    pub fn label(&self) -> String {
        format!("{} {}", self.kind.trim_start_matches("table "), self.identity)
    }
}

impl Table {
    pub fn column(&self, attnum: i16) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.column.attnum == attnum)
    }

    /// The columns that Postgres does not compute.
    pub fn stored(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.iter().filter(|column| !column.is_generated)
    }
}

impl Position {
    pub fn is_behind(self, other: Self, ascends: bool) -> bool {
        let progress = |Self { value, is_called }| (if ascends { value } else { !value }, is_called);
        progress(self) < progress(other)
    }
}
