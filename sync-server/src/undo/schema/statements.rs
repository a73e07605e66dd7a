//! The statements that carry a schema plan out, in the parts between which rows are written.

use std::collections::BTreeSet;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use recant_shared::session::ObjectId;

use super::plan::{Catalogs, Origin, SchemaPlan};
use super::{alter, trimmings};
use crate::schema::{Catalog, Definition, Definitions, Detail, Object, Stage};

pub struct Statements<'a> {
    pub plan: &'a SchemaPlan,
    pub catalogs: Catalogs<'a>,
    pub at_start: &'a Definitions,
    /// Needed only for what comes from [`Origin::Now`].
    pub of_now: &'a Definitions,
}

impl<'a> Statements<'a> {
    /// Takes away what must go before any row can be written.
    pub fn dismantle(&self) -> Vec<String> {
        let mut statements: Vec<String> =
            self.altered().flat_map(|(then, now)| trimmings::clear_comments(then, now)).collect();
        let objects =
            self.dependants_first().into_iter().filter(|object| !matches!(object.detail, Detail::Schema));
        let columns = self.altered().flat_map(|(then, now)| {
            alter::drop_added_columns(then, now).into_iter().map(move |sql| (now.id, sql))
        });
        statements.extend(drop_all(objects.map(|object| (object.id, object.drop.clone())).chain(columns)));
        statements.extend(self.altered().flat_map(|(then, now)| alter::loosen(then, now)));
        statements
    }

    /// Gives the objects that stay their old names and places, and creates the rest up to their rows.
    pub fn erect(&self) -> Vec<String> {
        let Catalogs { start, now, .. } = self.catalogs;
        let is_schema = |object: &&Object| matches!(object.detail, Detail::Schema);
        let going: Vec<&Object> =
            self.plan.drops.iter().filter_map(|&id| now.get(id)).filter(is_schema).collect();

        // Through names that nothing has, since two objects may have traded theirs.
        let mut statements: Vec<String> =
            self.altered().flat_map(|(then, now)| alter::step_aside(then, now)).collect();
        statements.extend(going.iter().map(|schema| alter::rename(schema, &alter::spare_name(schema.id))));
        statements.extend(
            self.altered()
                .filter(|(then, _)| is_schema(then))
                .flat_map(|(then, now)| alter::come_back(then, now, start)),
        );
        for schema in self.created().filter(is_schema) {
            statements.extend(
                schema.create.iter().cloned().chain(trimmings::owner(schema)).chain(self.trim(schema)),
            );
        }
        statements.extend(
            self.altered()
                .filter(|(then, _)| !is_schema(then))
                .flat_map(|(then, now)| alter::come_back(then, now, start)),
        );
        statements.extend(going.iter().map(|schema| format!("DROP SCHEMA {}", alter::spare_name(schema.id))));
        statements.extend(self.altered().flat_map(|(then, now)| alter::settle(then, now)));

        // A primary key or an identity needs its NOT NULL, and anything may need an extension.
        statements
            .extend(self.spelled_out(|object| matches!(object.detail, Detail::NotNull | Detail::Extension)));
        statements.extend(self.dumped(|stage| stage == Stage::BeforeRows));
        let not_nulls = self
            .created()
            .filter(|object| matches!(object.detail, Detail::NotNull) && !self.is_spelled_out(object));
        statements.extend(not_nulls.filter_map(|constraint| name_not_null(constraint, start)));
        statements
    }

    /// What is created once the rows are in: indexes, constraints, triggers, grants and comments.
    pub fn finish(&self) -> Vec<String> {
        let mut statements = self.dumped(|stage| stage != Stage::BeforeRows);
        statements.extend(self.spelled_out(|object| matches!(object.detail, Detail::Other)));
        let fresh = self
            .created()
            .filter(|object| !matches!(object.detail, Detail::Schema) && self.is_restored(object));
        statements.extend(fresh.flat_map(|object| self.trim(object)));
        statements.extend(self.altered().flat_map(|(then, now)| trimmings::restore(then, now)));
        statements.extend(self.spelled_out(|object| matches!(object.detail, Detail::DefaultPrivileges)));
        for (_, object) in self.definitions().filter(|(definition, _)| definition.is_main) {
            match &object.detail {
                Detail::MaterializedView { is_populated: true } => {
                    statements.push(format!("REFRESH MATERIALIZED VIEW {}", object.identity))
                }
                // The dump has it FULL, as Recant made it. Covering the table does so again, and remembers.
                Detail::Table(table) if table.replica_identity.as_deref() == Some("DEFAULT") => {
                    statements.push(format!("ALTER TABLE ONLY {} REPLICA IDENTITY DEFAULT", object.identity));
                }
                _ => {}
            }
        }
        statements
    }

    /// The objects that come back, as they will be.
    pub fn created(&self) -> impl Iterator<Item = &'a Object> {
        self.plan.creates.iter().filter_map(|(&id, &origin)| self.catalog(origin).get(id))
    }

    /// The objects that are altered in place, as they were and as they are.
    pub fn altered(&self) -> impl Iterator<Item = (&'a Object, &'a Object)> {
        self.plan.alters.iter().filter_map(|&id| self.catalogs.start.get(id).zip(self.catalogs.now.get(id)))
    }

    /// Objects to be created of which there is no definition.
    pub fn undefined(&self) -> Vec<&'a Object> {
        let dumped: BTreeSet<ObjectId> = self.definitions().map(|(_, object)| object.id).collect();
        let replaced = self.altered().filter(|(then, now)| is_replaced(then, now)).map(|(then, _)| then);
        let needs_one = |object: &&Object| object.create.is_none() && !self.plan.comes_with_host(object);
        self.created()
            .filter(needs_one)
            .chain(replaced)
            .filter(|object| !dumped.contains(&object.id))
            .collect()
    }

    /// `pg_dump` leaves out an index whose building failed, and so does the undo.
    pub fn is_restored(&self, object: &Object) -> bool {
        !matches!(object.detail, Detail::Index { is_valid: false })
    }

    fn catalog(&self, origin: Origin) -> &'a Catalog {
        if origin == Origin::Start { self.catalogs.start } else { self.catalogs.now }
    }

    fn trim(&self, object: &Object) -> Vec<String> {
        trimmings::give(object, self.catalogs.now)
    }

    /// Whether the catalog's own statement creates it, rather than the dump's.
    fn is_spelled_out(&self, object: &Object) -> bool {
        let is_inline =
            self.plan.comes_with_host(object) && self.plan.creates.get(&object.id) == Some(&Origin::Start);
        object.create.is_some() && (!is_inline || matches!(object.detail, Detail::DefaultPrivileges))
    }

    fn spelled_out(&self, wanted: impl Fn(&Object) -> bool) -> Vec<String> {
        self.created()
            .filter(|object| wanted(object) && self.is_spelled_out(object))
            .filter_map(|object| object.create.clone())
            .collect()
    }

    fn definitions(&self) -> impl Iterator<Item = (&'a Definition, &'a Object)> {
        let all = [(self.at_start, Origin::Start), (self.of_now, Origin::Now)];
        all.into_iter().flat_map(move |(definitions, origin)| {
            definitions.iter().filter_map(move |definition| {
                let object = self.catalog(origin).get(definition.object)?;
                let is_created =
                    self.plan.creates.get(&object.id) == Some(&origin) && !self.is_spelled_out(object);
                let is_replaced = origin == Origin::Start
                    && definition.is_main
                    && self.plan.alters.contains(&object.id)
                    && self.catalogs.now.get(object.id).is_some_and(|now| is_replaced(object, now));
                (is_created || is_replaced).then_some((definition, object))
            })
        })
    }

    fn dumped(&self, wanted: impl Fn(Stage) -> bool) -> Vec<String> {
        let mut chosen: Vec<_> =
            self.definitions().filter(|(definition, _)| wanted(definition.stage)).collect();
        // A partition is attached with its indexes in place. Otherwise it would be given new ones.
        let last_index =
            chosen.iter().rposition(|(definition, _)| definition.stage == Stage::Index).unwrap_or(0);
        let mut places = 0..;
        chosen.sort_by_cached_key(|(definition, _)| match (definition.stage, places.next().unwrap_or(0)) {
            (Stage::AttachTable, _) => (last_index, 1),
            (Stage::AttachIndex, _) => (last_index, 2),
            (Stage::Index, place) => (place, 0),
            (_, place) => (place, if place == last_index { 3 } else { 0 }),
        });
        chosen.into_iter().flat_map(|(definition, object)| self.define(definition, object)).collect()
    }

    fn define(&self, definition: &Definition, object: &Object) -> Vec<String> {
        let sql = definition.sql.trim_end().trim_end_matches(';');
        if self.plan.alters.contains(&object.id) {
            return vec![sql.replacen("CREATE ", "CREATE OR REPLACE ", 1)];
        }
        let tablespace = definition.tablespace.iter().map(|name| ("default_tablespace", name));
        let settings = tablespace
            .chain(definition.access_method.iter().map(|name| ("default_table_access_method", name)));
        let settings: String = settings
            .map(|(setting, value)| format!("SET LOCAL {setting} = {}; ", escape_literal(value)))
            .collect();
        [format!("{settings}{sql}")]
            .into_iter()
            .chain(trimmings::owner(object).filter(|_| definition.is_main))
            .collect()
    }

    /// This order seldom leaves a drop waiting for another.
    fn dependants_first(&self) -> Vec<&'a Object> {
        let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
        let mut stack: Vec<(ObjectId, bool)> = self.plan.drops.iter().rev().map(|&id| (id, false)).collect();
        while let Some((id, is_ready)) = stack.pop() {
            let Some(object) = self.catalogs.now.get(id).filter(|_| self.plan.drops.contains(&id)) else {
                continue;
            };
            if is_ready {
                order.push(object);
            } else if seen.insert(id) {
                stack.push((id, true));
                stack.extend(object.links.iter().map(|link| (link.to, false)));
            }
        }
        order.reverse();
        order
    }
}

/// A function whose body goes back by CREATE OR REPLACE.
fn is_replaced(then: &Object, now: &Object) -> bool {
    matches!(then.detail, Detail::Routine { .. }) && then.version != now.version
}

fn name_not_null(constraint: &Object, start: &Catalog) -> Option<String> {
    let link = constraint.links.iter().find(|link| link.to_column > 0)?;
    let table = start.get(link.to)?;
    let names =
        [&table.identity, &table.table()?.column(link.to_column)?.column.name, constraint.name.as_ref()?];
    Some(format!("SELECT pg_temp.name_not_null({})", names.map(|name| escape_literal(name)).join(", ")))
}

fn drop_all(drops: impl Iterator<Item = (ObjectId, String)>) -> Option<String> {
    let rows: Vec<String> = drops
        .map(|(id, sql)| format!("({}, {}, {})", id.class, id.oid, escape_literal(&sql).trim_start()))
        .collect();
    (!rows.is_empty()).then(|| {
        format!(
            "SELECT pg_temp.drop_all(array_agg(class::oid), array_agg(object::oid), array_agg(statement)) FROM (VALUES\n  {}\n) drops (class, object, statement)",
            rows.join(",\n  ")
        )
    })
}

pub(super) fn quoted(name: Option<&String>) -> String {
    escape_identifier(name.map_or("", String::as_str))
}
