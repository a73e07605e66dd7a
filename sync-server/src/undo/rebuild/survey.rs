//! Works out, from a schema plan, what becomes of each table's rows.

use std::collections::HashMap;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use recant_shared::chunk::Shape;
use recant_shared::id::RelationId;
use recant_shared::session::{ObjectId, TableName};

use super::projection::{Filler, Projection};
use super::router::{Destination, Router};
use super::table::{Live, Rebuilt, RebuiltColumn};
use crate::error::Result;
use crate::schema::{Catalog, Object, Table, TableColumn};
use crate::undo::schema::{Losses, SchemaUndo, added_columns};
use crate::undo::sql::{joined, printed};
use crate::watched::Connection;

#[derive(Default)]
pub struct Survey {
    pub router: Router,
    /// Tables whose lost rows or columns have no saved copy.
    pub unsaved: Vec<TableName>,
    /// For each table that loses columns in place, or goes altogether: a query like
    /// [`Rebuilt::conflicts`], for the later writes that would go with them.
    pub checks: Vec<(TableName, String)>,
}

impl Survey {
    pub async fn take(undo: &SchemaUndo, connection: &Connection) -> Result<Self> {
        let (mut survey, catalogs) = (Self::default(), undo.catalogs());
        if undo.history.transactions.is_empty() {
            return Ok(survey);
        }
        let losses = Losses::new(catalogs.start, catalogs.now, &undo.history, &undo.plan.changed);
        for then in catalogs.start.objects.values() {
            let Some(table) = then.table().filter(|table| !table.is_partitioned) else { continue };
            let (relation, now) = (RelationId(then.id.oid), catalogs.now.get(then.id));
            let is_rebuilt = undo.plan.creates.contains_key(&then.id);
            // The ordinary undo deals with a table that someone else has altered.
            if !is_rebuilt
                && !undo.plan.alters.contains(&then.id)
                && !catalogs.start.agrees_on(catalogs.now, then.id)
            {
                continue;
            }
            let added = now.map(|now| added_columns(then, now)).unwrap_or_default();
            let added: Vec<_> = added.into_iter().filter(|column| !column.is_generated).collect();
            let mut projection = Projection {
                shape: first_shape(then, table, undo),
                lost_at: table.stored().map(|column| losses.lost_at(relation, &column.column)).collect(),
                added: fillers(&added, connection).await?,
            };
            let live = now.map(|now| Live {
                target: now.identity.clone(),
                is_later: is_later(&undo.end.horizon),
                holds_more: holds_more(&added, &projection.added),
            });
            let name = name_of(then, catalogs.start);
            let destination = if is_rebuilt {
                let first_loss = projection.lost_at.iter().flatten().min().copied();
                let is_needed = live.is_none() || first_loss.is_some();
                let copy = undo
                    .history
                    .copies
                    .get(&relation)
                    .filter(|copy| is_needed && first_loss.is_none_or(|loss| copy.moment <= loss));
                if is_needed && copy.is_none() {
                    survey.unsaved.push(name.clone());
                    projection.lost_at.iter_mut().flatten().for_each(|moment| *moment = Default::default());
                }
                survey.router.rebuilt.push(rebuilt(
                    then,
                    table,
                    name,
                    &projection,
                    live,
                    copy.is_some(),
                    undo,
                ));
                Destination::Rebuilt(survey.router.rebuilt.len() - 1, projection, copy.cloned())
            } else {
                let check = live
                    .filter(|_| !added.is_empty())
                    .map(|live| check(&live, &projection.shape, super::HOLDS_MORE));
                survey.checks.extend(check.map(|check| (name, check)));
                Destination::Narrowed(projection)
            };
            survey.router.destinations.insert(relation, destination);
        }
        survey.note_removed(undo);
        Ok(survey)
    }

    fn note_removed(&mut self, undo: &SchemaUndo) {
        let catalogs = undo.catalogs();
        let is_transient =
            |id: &ObjectId| catalogs.start.get(*id).is_none() && catalogs.end.get(*id).is_none();
        let created = undo.plan.changed.iter().copied().filter(|&id| catalogs.start.get(id).is_none());
        for id in created.chain(undo.history.undone.objects().filter(is_transient)) {
            let now = catalogs.now.get(id);
            // An extension's tables come and go with it.
            let members = catalogs.end.get(id).into_iter().flat_map(|object| &object.aliases);
            for relation in members.chain([&id]).filter_map(|id| id.relation()) {
                self.router.destinations.insert(relation, Destination::Removed { is_there: now.is_some() });
            }
            if let Some((now, table)) =
                now.and_then(|now| Some((now, now.table().filter(|table| !table.is_partitioned)?)))
            {
                let live = Live {
                    target: now.identity.clone(),
                    is_later: is_later(&undo.end.horizon),
                    holds_more: "true".to_owned(),
                };
                let shape = shape_of(now, table, &undo.now.catalog, undo.now.keys.get(&id.oid));
                self.checks.push((name_of(now, catalogs.now), check(&live, &shape, super::KEPT_IN_REMOVED)));
            }
        }
    }
}

fn rebuilt(
    then: &Object,
    table: &Table,
    name: TableName,
    projection: &Projection,
    live: Option<Live>,
    has_copy: bool,
    undo: &SchemaUndo,
) -> Rebuilt {
    let (relation, first_key) = (projection.shape.relation, projection.shape.key.clone());
    let column = |(column, lost_at): (&TableColumn, &Option<_>)| RebuiltColumn {
        name: column.column.name.clone(),
        bare_type: column.bare_type.clone(),
        is_lost: lost_at.is_some(),
        name_now: undo
            .now
            .catalog
            .table(relation)
            .and_then(|now| now.column(column.column.attnum))
            .map(|now| now.column.name.clone()),
        fallback: column.default.clone().or((!column.is_required).then(|| "NULL".to_owned())),
    };
    let key_lasts = undo.start.keys.get(&relation.0) == undo.now.keys.get(&relation.0)
        && first_key.iter().all(|&column| projection.lost_at[column].is_none());
    Rebuilt {
        relation,
        name,
        target: then.identity.clone(),
        columns: table.stored().zip(&projection.lost_at).map(column).collect(),
        key: if key_lasts { first_key.clone() } else { Vec::new() },
        first_key,
        live,
        has_copy,
        removed: 0,
        reverted: 0,
        restored: 0,
    }
}

fn first_shape(then: &Object, table: &Table, undo: &SchemaUndo) -> Shape {
    shape_of(then, table, &undo.start.catalog, undo.start.keys.get(&then.id.oid))
}

fn shape_of(object: &Object, table: &Table, catalog: &Catalog, key: Option<&Vec<i16>>) -> Shape {
    let columns: Vec<_> = table.stored().map(|column| column.column.clone()).collect();
    let place = |attnum: &i16| columns.iter().position(|column| column.attnum == *attnum);
    let (key, TableName { schema, name }) =
        (key.into_iter().flatten().filter_map(place).collect(), name_of(object, catalog));
    Shape { relation: RelationId(object.id.oid), schema, name, columns, key }
}

fn name_of(table: &Object, catalog: &Catalog) -> TableName {
    let schema = table.namespace_id().and_then(|schema| catalog.get(schema)?.name.clone());
    TableName { schema: schema.unwrap_or_default(), name: table.name.clone().unwrap_or_default() }
}

async fn fillers(added: &[&TableColumn], connection: &Connection) -> Result<HashMap<i16, Filler>> {
    let mut fillers = HashMap::new();
    for column in added {
        let filler = match &column.default {
            _ if column.default_varies => Filler::Varying,
            None => Filler::Constant(None),
            Some(default) => {
                let select = format!("SELECT {}", printed(&format!("({default})::{}", column.type_name)));
                Filler::Constant(connection.text(&select, &[]).await?)
            }
        };
        fillers.insert(column.column.attnum, filler);
    }
    Ok(fillers)
}

fn holds_more(added: &[&TableColumn], fillers: &HashMap<i16, Filler>) -> String {
    let differs = |column: &&TableColumn| {
        let Filler::Constant(filler) = fillers.get(&column.column.attnum)? else { return None };
        let value = printed(&format!("t.{}", escape_identifier(&column.column.name)));
        Some(format!(
            " OR {value} IS DISTINCT FROM {}",
            filler.as_deref().map_or("NULL".to_owned(), escape_literal)
        ))
    };
    format!("(false{})", joined(added.iter().filter_map(differs), ""))
}

/// A row holds only the low half of its writer's id. The rest follows from how old that is.
fn is_later(horizon: &str) -> String {
    let newest = "(SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint)";
    let writer =
        format!("greatest({newest} - (({newest} - t.xmin::text::bigint) & 4294967295), 0)::text::xid8");
    format!("NOT pg_visible_in_snapshot({writer}, {})", escape_literal(horizon))
}

fn check(live: &Live, shape: &Shape, reason: &str) -> String {
    let pairs = shape.key.iter().map(|&column| {
        let name = &shape.columns[column].name;
        format!(", {} || '=' || left(to_jsonb(t.*) ->> {0}, 120)", escape_literal(name))
    });
    format!(
        "SELECT concat_ws(', ', NULL{}) AS key, NULL::text AS clash, {}::text AS loss, t.xmin AS writer FROM ONLY {} t WHERE {} AND {}",
        joined(pairs, ""),
        escape_literal(reason),
        live.target,
        live.holds_more,
        live.is_later
    )
}
