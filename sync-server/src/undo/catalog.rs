//! The watched database's tables and constraints as they are now. Names come quoted for SQL.

use recant_shared::id::RelationId;
use recant_shared::session::ObjectId;
use serde::Deserialize;

use super::schema::SchemaUndo;
use crate::error::Result;
use crate::watched::{Connection, TableInfo};

pub struct Catalog {
    pub tables: Vec<LiveTable>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Deserialize)]
pub struct LiveTable {
    #[serde(flatten)]
    pub info: TableInfo,
    pub target: String,
    pub attributes: Vec<Attribute>,
    pub indexes: Vec<UniqueIndex>,
    /// Users' triggers and rules that fire even in replica mode.
    pub insistent: Vec<Insistent>,
    /// The tables that it is a partition of, whose foreign keys are its own too.
    pub partition_of: Vec<RelationId>,
}

#[derive(Deserialize)]
pub struct Attribute {
    pub attnum: i16,
    pub name: String,
    pub type_name: String,
    /// A cast from a domain to its base type, or nothing. Some operators do not take domains.
    pub to_base: String,
    pub generated_as: Option<String>,
    pub always_identity: bool,
}

/// A unique index or an exclusion constraint.
#[derive(Deserialize)]
pub struct UniqueIndex {
    oid: u32,
    pub label: String,
    pub parts: Vec<IndexPart>,
    pub predicate: Option<String>,
    pub deferrable: bool,
    pub is_exclusion: bool,
    pub nulls_collide: bool,
}

#[derive(Deserialize)]
pub struct IndexPart {
    /// 0 for an expression.
    pub attnum: i16,
    pub expression: String,
    pub operator: String,
}

#[derive(Deserialize)]
pub struct Insistent {
    oid: u32,
    pub disable: String,
    pub enable: String,
}

#[derive(Deserialize)]
pub struct ForeignKey {
    oid: u32,
    pub label: String,
    pub child: KeySide,
    pub parent: KeySide,
    /// Parent to child, for each column.
    pub operators: Vec<String>,
    /// Parent to parent.
    pub parent_operators: Vec<String>,
    pub match_full: bool,
    pub is_temporal: bool,
}

#[derive(Deserialize)]
pub struct KeySide {
    pub relation: RelationId,
    pub label: String,
    /// With ONLY, unless it is partitioned.
    pub source: String,
    pub columns: Vec<String>,
    /// The columns as they are compared: cast and collated.
    pub operands: Vec<String>,
}

impl Catalog {
    pub async fn load(connection: &Connection, relations: &[RelationId]) -> Result<Self> {
        let relations: Vec<u32> = relations.iter().map(|relation| relation.0).collect();
        connection.run(include_str!("sql/helpers.sql")).await?;
        let tables = include_str!("sql/tables.sql").replace("{tables}", &TableInfo::query());
        Ok(Self {
            tables: connection.rows(&tables, &[&relations]).await?,
            foreign_keys: connection.rows(include_str!("sql/foreign_keys.sql"), &[&relations]).await?,
        })
    }

    /// Leaves out what the undo drops before it writes rows.
    pub fn dismantle(&mut self, schema: &SchemaUndo) {
        let gone = schema.dismantled();
        self.foreign_keys.retain(|key| !gone.contains(&key.oid));
        let loosens_domain =
            schema.plan.drops.iter().any(|&id| {
                schema.now.catalog.get(id).is_some_and(|object| object.kind == "domain constraint")
            });
        for table in &mut self.tables {
            // A cast to the domain would apply a check that is about to go.
            for attribute in table.attributes.iter_mut().filter(|_| loosens_domain) {
                if let Some(base) = attribute.to_base.strip_prefix("::") {
                    attribute.type_name = base.to_owned();
                }
            }
            table.indexes.retain(|index| !gone.contains(&index.oid));
            table.insistent.retain(|hook| !gone.contains(&hook.oid));
            let is_altered = schema.plan.alters.contains(&ObjectId::of_relation(table.info.relation));
            if let Some(then) = schema.start.catalog.table(table.info.relation).filter(|_| is_altered) {
                table.attributes.retain(|attribute| then.column(attribute.attnum).is_some());
            }
        }
    }
}

impl LiveTable {
    pub fn attribute(&self, attnum: i16) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.attnum == attnum)
    }

    pub fn is_under(&self, side: &KeySide) -> bool {
        self.info.relation == side.relation || self.partition_of.contains(&side.relation)
    }
}
