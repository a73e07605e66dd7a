//! Putting an object back as it was without dropping it. Each function takes it `then` and `now`.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use recant_shared::session::ObjectId;

use super::statements::quoted;
use super::trimmings;
use crate::schema::{Catalog, Object, TableColumn};

pub fn added_columns<'a>(then: &Object, now: &'a Object) -> Vec<&'a TableColumn> {
    let is_added = |column: &&TableColumn| {
        then.table().is_some_and(|table| table.column(column.column.attnum).is_none())
    };
    now.table().into_iter().flat_map(|table| &table.columns).filter(is_added).collect()
}

/// A child loses an inherited column along with its parent.
pub fn drop_added_columns(then: &Object, now: &Object) -> Vec<String> {
    let own = added_columns(then, now).into_iter().rev().filter(|column| !column.is_inherited);
    own.map(|column| format!("ALTER TABLE {} DROP COLUMN {}", now.identity, name(column))).collect()
}

pub fn loosen(then: &Object, now: &Object) -> Vec<String> {
    let tightened = pairs(then, now).filter(|(old, new)| new.not_null && !old.not_null);
    tightened
        .map(|(_, new)| format!("ALTER TABLE {} ALTER COLUMN {} DROP NOT NULL", now.identity, name(new)))
        .collect()
}

pub fn spare_name(id: ObjectId) -> String {
    format!("recant_spare_{}", id.oid)
}

pub fn step_aside(then: &Object, now: &Object) -> Vec<String> {
    let columns = renamed_columns(then, now)
        .map(|(_, new)| by_id(now, &format!("RENAME COLUMN {} TO {}", name(new), spare_column(new))));
    let itself = (then.name != now.name || moves(then, now)).then(|| match now.host {
        // Its table may have stepped aside already.
        Some(_) => on_host(
            now,
            &format!("RENAME CONSTRAINT {} TO {}", quoted(now.name.as_ref()), spare_name(now.id)),
        ),
        None => rename(now, &spare_name(now.id)),
    });
    columns.chain(itself.filter(|_| can_be_renamed(now))).collect()
}

pub fn come_back(then: &Object, now: &Object, start: &Catalog) -> Vec<String> {
    let columns = renamed_columns(then, now)
        .map(|(old, new)| by_id(now, &format!("RENAME COLUMN {} TO {}", spare_column(new), name(old))));
    let schema = then.namespace_id().and_then(|schema| start.get(schema)).filter(|_| moves(then, now));
    let moved = schema.map(|schema| by_id(now, &format!("SET SCHEMA {}", schema.identity)));
    let itself = (then.name != now.name || moves(then, now)).then(|| match now.host {
        Some(_) => on_host(
            now,
            &format!("RENAME CONSTRAINT {} TO {}", spare_name(now.id), quoted(then.name.as_ref())),
        ),
        None => rename(now, &quoted(then.name.as_ref())),
    });
    columns.chain(moved).chain(itself.filter(|_| can_be_renamed(now))).collect()
}

/// Everything else, once the names are back.
pub fn settle(then: &Object, now: &Object) -> Vec<String> {
    let follows_host = then.table().is_none() && then.hosts().next().is_some();
    let mut statements: Vec<String> =
        trimmings::owner(then).filter(|_| then.owner != now.owner && !follows_host).into_iter().collect();
    let Some((old, new)) = then.table().zip(now.table()) else { return statements };
    let mut clauses: Vec<String> = missing(&old.clauses, &new.clauses).cloned().collect();
    clauses.extend(missing(&new.options, &old.options).map(|option| format!("RESET ({option})")));
    for (old, new) in pairs(then, now) {
        let tighten = (old.not_null && !new.not_null).then(|| "SET NOT NULL".to_owned());
        let changes = missing(&old.clauses, &new.clauses).cloned().chain(tighten);
        clauses.extend(changes.map(|change| format!("ALTER COLUMN {} {change}", name(old))));
    }
    if let Some(identity) =
        old.replica_identity.as_ref().filter(|_| old.replica_identity != new.replica_identity)
    {
        statements.push(format!("SELECT recant.uncover({})", then.id.oid));
        clauses.push(format!("REPLICA IDENTITY {identity}"));
    }
    statements.extend(clauses.iter().map(|clause| format!("ALTER TABLE ONLY {} {clause}", then.identity)));
    statements
}

pub fn rename(object: &Object, to: &str) -> String {
    by_id(object, &format!("RENAME TO {to}"))
}

pub fn renamed_columns<'a>(
    then: &'a Object,
    now: &'a Object,
) -> impl Iterator<Item = (&'a TableColumn, &'a TableColumn)> {
    pairs(then, now).filter(|(old, new)| old.column.name != new.column.name && !new.is_inherited)
}

fn pairs<'a>(then: &'a Object, now: &'a Object) -> impl Iterator<Item = (&'a TableColumn, &'a TableColumn)> {
    let columns = then.table().into_iter().flat_map(|table| &table.columns);
    columns.filter_map(|old| Some((old, now.table()?.column(old.column.attnum)?)))
}

/// An index, a constraint or an owned sequence moves with its table.
fn moves(then: &Object, now: &Object) -> bool {
    then.namespace != now.namespace
        && (now.table().is_some() || now.hosts().next().is_none() || now.kind == "statistics object")
}

fn can_be_renamed(object: &Object) -> bool {
    !matches!(object.kind.as_str(), "extension" | "operator")
}

fn by_id(object: &Object, change: &str) -> String {
    alter_object(&object.keyword, object.id, change)
}

fn on_host(constraint: &Object, change: &str) -> String {
    let keyword = constraint.host.as_deref().and_then(|host| host.split(' ').next()).unwrap_or_default();
    let is_table_or_type = |host: &ObjectId| host.class != constraint.id.class;
    constraint
        .hosts()
        .find(is_table_or_type)
        .map(|host| alter_object(keyword, host, change))
        .unwrap_or_default()
}

fn alter_object(keyword: &str, id: ObjectId, change: &str) -> String {
    format!("SELECT pg_temp.alter_object('{keyword}', {}, {}, {})", id.class, id.oid, escape_literal(change))
}

fn missing<'a>(wanted: &'a [String], held: &'a [String]) -> impl Iterator<Item = &'a String> {
    wanted.iter().filter(|item| !held.contains(item))
}

fn name(column: &TableColumn) -> String {
    escape_identifier(&column.column.name)
}

fn spare_column(column: &TableColumn) -> String {
    format!("recant_spare_{}", column.column.attnum)
}
