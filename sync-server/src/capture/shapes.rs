//! Turns the rows that Postgres sends into rows of a known shape.

use std::collections::HashMap;
use std::sync::Arc;

use pg_walstream::protocol::{ColumnInfo, TupleData};
use recant_shared::chunk::{Column, Shape, Value};
use recant_shared::id::RelationId;
use recant_shared::session::TableName;

use super::record_text;
use crate::watched::TableInfo;

/// The catalog at the newest opening fence, as DDL has changed it since, and the tables that the
/// stream has described.
#[derive(Default)]
pub struct Shapes {
    catalog: HashMap<RelationId, TableInfo>,
    described: HashMap<RelationId, (TableName, Vec<ColumnInfo>)>,
    streamed: HashMap<RelationId, Arc<Layout>>,
    triggered: HashMap<RelationId, Arc<Layout>>,
}

pub struct Layout {
    pub shape: Arc<Shape>,
    /// For each value sent, whether the shape has it.
    recorded: Vec<bool>,
}

impl Shapes {
    pub fn set_catalog(&mut self, tables: Vec<TableInfo>) {
        self.catalog = tables.into_iter().map(|table| (table.relation, table)).collect();
        self.streamed.clear();
        self.triggered.clear();
    }

    /// Gives the table as it was known before.
    pub fn learn(&mut self, table: TableInfo) -> Option<TableInfo> {
        self.streamed.remove(&table.relation);
        self.triggered.remove(&table.relation);
        self.catalog.insert(table.relation, table)
    }

    pub fn knows(&self, table: &TableInfo) -> bool {
        self.catalog.get(&table.relation) == Some(table)
    }

    pub fn describe(&mut self, relation: RelationId, name: TableName, columns: Vec<ColumnInfo>) {
        self.described.insert(relation, (name, columns));
        self.streamed.remove(&relation);
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableInfo> {
        self.catalog.values()
    }

    pub fn name(&self, relation: RelationId) -> TableName {
        let described = self.described.get(&relation).map(|(name, _)| name);
        let known = self.catalog.get(&relation).map(|table| &table.name).or(described);
        known.cloned().unwrap_or_else(|| TableName { schema: "?".to_owned(), name: relation.to_string() })
    }

    /// Whether a statement that names `named` reaches `relation`.
    pub fn is_within(&self, relation: RelationId, named: RelationId) -> bool {
        relation == named || self.catalog.get(&relation).is_some_and(|table| table.ancestors.contains(&named))
    }

    /// The stream names columns but does not number them. After DDL that nothing reported, one
    /// that the catalog lacks gets attnum 0, which no undo accepts.
    pub fn streamed(&mut self, relation: RelationId) -> Option<Arc<Layout>> {
        if !self.streamed.contains_key(&relation) {
            let ((name, sent), known) = (self.described.get(&relation)?, self.catalog.get(&relation));
            let attnum = |name: &str| Some(known?.columns.iter().find(|column| column.name == name)?.attnum);
            let columns = sent.iter().map(|column| Column {
                attnum: attnum(&column.name).unwrap_or(0),
                name: column.name.to_string(),
                type_oid: column.type_id,
                type_modifier: column.type_modifier,
            });
            self.streamed.insert(relation, Layout::new(relation, name, columns.collect(), known));
        }
        self.streamed.get(&relation).cloned()
    }

    pub fn triggered(&mut self, relation: RelationId) -> Option<Arc<Layout>> {
        let table = self.catalog.get(&relation)?;
        let layout = || Layout::new(relation, &table.name, table.columns.clone(), Some(table));
        Some(self.triggered.entry(relation).or_insert_with(layout).clone())
    }
}

impl Layout {
    fn new(
        relation: RelationId,
        name: &TableName,
        mut columns: Vec<Column>,
        known: Option<&TableInfo>,
    ) -> Arc<Self> {
        let is_recorded =
            |column: &Column| known.is_none_or(|table| !table.generated.contains(&column.attnum));
        let recorded = columns.iter().map(is_recorded).collect();
        columns.retain(is_recorded);
        let position = |attnum: &i16| columns.iter().position(|column| column.attnum == *attnum);
        let key = known.and_then(|table| table.key.iter().map(position).collect()).unwrap_or_default();
        let shape = Shape { relation, schema: name.schema.clone(), name: name.name.clone(), columns, key };
        Arc::new(Self { shape: Arc::new(shape), recorded })
    }

    /// An update leaves out the wide values that it did not change; `old` has them.
    pub fn tuple(&self, tuple: &TupleData, old: Option<&TupleData>) -> Option<Vec<Value>> {
        let value = |(index, column): (usize, _)| {
            let mut column: &pg_walstream::protocol::ColumnData = column;
            if column.is_unchanged() {
                column = old?.columns.get(index)?;
            }
            match column.data_type {
                b'n' => Some(None),
                b't' => Some(Some(str::from_utf8(column.as_bytes()).ok()?.to_owned())),
                _ => None,
            }
        };
        self.recorded_only(tuple.columns.iter().enumerate().map(value).collect::<Option<_>>()?)
    }

    pub fn record(&self, text: &str) -> Option<Vec<Value>> {
        // A row of no columns is printed like a row of one NULL.
        self.recorded_only(if self.recorded.is_empty() { Vec::new() } else { record_text::parse(text)? })
    }

    fn recorded_only(&self, mut values: Vec<Value>) -> Option<Vec<Value>> {
        if values.len() != self.recorded.len() {
            return None;
        }
        let mut recorded = self.recorded.iter();
        values.retain(|_| recorded.next() == Some(&true));
        Some(values)
    }
}
