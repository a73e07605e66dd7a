//! A schema plan as a person reads it.

use recant_shared::api::{SchemaAction, SchemaStep};

use super::statements::Statements;
use crate::schema::{Object, TableColumn};

impl Statements<'_> {
    /// Only what the undone DDL changed, and not the parts that come or go with a table.
    pub fn diff(&self) -> Vec<SchemaStep> {
        let (start, now, mut steps) = (self.catalogs.start, self.catalogs.now, Vec::new());
        let mut step = |action, object, detail| steps.push(SchemaStep { action, object, detail });
        for &id in &self.plan.changed {
            let is_only_in = |object: &Object, other: &crate::schema::Catalog| {
                object.table().is_some() || object.hosts().all(|host| other.get(host).is_some())
            };
            match (start.get(id), now.get(id)) {
                (None, Some(object)) if is_only_in(object, start) => {
                    step(SchemaAction::Drop, object.label(), None)
                }
                (Some(object), None) if is_only_in(object, now) => {
                    step(SchemaAction::Create, object.label(), columns(object))
                }
                (Some(then), Some(now)) => {
                    let how =
                        if self.plan.creates.contains_key(&id) { Some("rebuilt".to_owned()) } else { None };
                    let renamed =
                        (then.identity != now.identity).then(|| format!("back to {}", then.identity));
                    step(SchemaAction::Alter, now.label(), renamed.or(how));
                    column_steps(then, now, &mut step);
                }
                _ => {}
            }
        }
        steps
    }
}

fn column_steps(then: &Object, now: &Object, step: &mut impl FnMut(SchemaAction, String, Option<String>)) {
    let Some((old, new)) = then.table().zip(now.table()) else { return };
    let label = |column: &TableColumn| format!("column {}.{}", then.identity, column.column.name);
    for added in super::alter::added_columns(then, now) {
        step(SchemaAction::Drop, label(added), Some(added.type_name.clone()));
    }
    for column in &old.columns {
        match new.column(column.column.attnum) {
            None => step(SchemaAction::Create, label(column), Some(column.type_name.clone())),
            Some(today) if today.column != column.column => {
                step(SchemaAction::Alter, label(today), Some(format!("back to {}", declared(column))))
            }
            Some(_) => {}
        }
    }
}

fn columns(object: &Object) -> Option<String> {
    Some(object.table()?.columns.iter().map(declared).collect::<Vec<_>>().join(", "))
}

fn declared(column: &TableColumn) -> String {
    format!("{} {}", column.column.name, column.type_name)
}
