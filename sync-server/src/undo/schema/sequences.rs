//! Sequences only ever move forward: to the furthest that each is known to have been.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use recant_shared::id::RelationId;
use recant_shared::session::ObjectId;
use tokio_postgres::types::Type;

use super::history::History;
use super::plan::{Catalogs, Origin, SchemaPlan};
use crate::schema::{Catalog, Detail, Object, Position};

#[derive(Default)]
pub struct Sequences {
    /// Notes where those about to be dropped stand.
    pub before_dropping: Vec<String>,
    pub before_rows: Vec<String>,
    pub after_rows: Vec<String>,
    /// The ones that stay, and had been set back.
    pub rewound: Vec<String>,
}

impl Sequences {
    pub fn new(plan: &SchemaPlan, catalogs: Catalogs, history: &History) -> Self {
        let Catalogs { start, end, now } = catalogs;
        let (mut sequences, set_back) = (Self::default(), start.rewound_in(end));
        let others = now.objects.values().filter(|object| plan.creates.get(&object.id) == Some(&Origin::Now));
        for object in start
            .objects
            .values()
            .filter(|object| plan.creates.get(&object.id) != Some(&Origin::Now))
            .chain(others)
        {
            let (Detail::Sequence { ascends, .. }, id) = (&object.detail, RelationId(object.id.oid)) else {
                continue;
            };
            let saved = history
                .positions
                .get(&id)
                .into_iter()
                .flatten()
                .map(|&value| Position { value, is_called: true });
            let was_set_back = set_back.contains(&id) && !history.kept_positions.contains(&id);
            let first = start.positions.get(&id).copied();
            let furthest =
                saved.chain(first.filter(|_| was_set_back || plan.creates.contains_key(&object.id)));
            let furthest =
                furthest.reduce(|one, other| if one.is_behind(other, *ascends) { other } else { one });
            let is_behind = furthest
                .zip(now.positions.get(&id))
                .is_some_and(|(furthest, now)| now.is_behind(furthest, *ascends));

            let target = reference(object, plan);
            if plan.creates.contains_key(&object.id) {
                let set =
                    |Position { value, is_called }| format!("SELECT setval({target}, {value}, {is_called})");
                sequences.before_rows.extend(first.map(set));
            } else if is_behind {
                sequences.rewound.push(object.identity.clone());
            } else {
                continue;
            }
            let advance = |Position { value, is_called }| {
                format!("SELECT pg_temp.advance({target}, {value}, {is_called})")
            };
            sequences.before_rows.extend(furthest.map(advance));
            match now.get(object.id).filter(|_| plan.drops.contains(&object.id)) {
                Some(live) => sequences.carry_over(live, &target),
                // Other writers may have drawn from it, unseen, before it was dropped or set back.
                None if !history.positions.contains_key(&id) => {
                    sequences.after_rows.extend(past_rows(object, *ascends, start, plan))
                }
                None => {}
            }
        }
        sequences
    }

    fn carry_over(&mut self, live: &Object, target: &str) {
        let (name, held) = (&live.identity, format!("pg_temp.position_{}", live.id.oid));
        // Any ALTER SEQUENCE stops others from drawing.
        self.before_dropping.push(format!(
            "ALTER SEQUENCE {name} NO CYCLE; CREATE TEMP TABLE {held} ON COMMIT DROP AS SELECT last_value, is_called FROM {name}"
        ));
        self.before_rows.push(format!("SELECT pg_temp.advance({target}, last_value, is_called) FROM {held}"));
    }
}

/// As a `regclass`, which holds whatever the undo renames.
fn reference(object: &Object, plan: &SchemaPlan) -> String {
    match plan.creates.contains_key(&object.id) {
        true => format!("{}::regclass", escape_literal(&object.identity)),
        false => format!("{}::regclass", object.id.oid),
    }
}

/// Moves the sequence past the values in each column that draws from it.
fn past_rows(sequence: &Object, ascends: bool, start: &Catalog, plan: &SchemaPlan) -> Vec<String> {
    let defaults = start.objects.values().filter(|object| {
        object.kind == "default value" && object.links.iter().any(|link| link.to == sequence.id)
    });
    let columns = defaults.chain([sequence]).flat_map(|object| &object.links).filter(|link| link.is_part);
    let columns: std::collections::BTreeSet<(ObjectId, i16)> =
        columns.map(|link| (link.to, link.to_column)).collect();
    let statement = |(table, attnum): (ObjectId, i16)| {
        let table = start.get(table)?;
        let column = &table.table()?.column(attnum)?.column;
        [Type::INT2, Type::INT4, Type::INT8].iter().find(|integer| integer.oid() == column.type_oid)?;
        let furthest =
            format!("{}({})", if ascends { "max" } else { "min" }, escape_identifier(&column.name));
        Some(format!(
            "SELECT pg_temp.advance({}, {furthest}, true) FROM {}",
            reference(sequence, plan),
            table.identity
        ))
    };
    columns.into_iter().filter_map(statement).collect()
}
