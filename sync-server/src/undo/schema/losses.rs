//! Which of a table's first columns no longer hold their values, and since when. No I/O.

use std::collections::BTreeSet;

use recant_shared::chunk::Column;
use recant_shared::id::RelationId;
use recant_shared::session::{ColumnFate, ObjectId};
use tokio_postgres::types::Type;

use super::history::History;
use crate::schema::{Catalog, Detail, Moment, Object};

/// For a loss that only the catalog shows. Each row change still says which columns it had.
const UNDATED: Moment = (recant_shared::id::Lsn(u64::MAX), 0);

pub struct Losses<'a> {
    start: &'a Catalog,
    now: &'a Catalog,
    history: &'a History,
    /// Types whose values are no longer printed as they were, and since when any of them.
    reshaped: BTreeSet<ObjectId>,
    reshaped_at: Moment,
}

impl<'a> Losses<'a> {
    /// `changed` are the objects whose changes are to be undone.
    pub fn new(
        start: &'a Catalog,
        now: &'a Catalog,
        history: &'a History,
        changed: &BTreeSet<ObjectId>,
    ) -> Self {
        let pairs = changed.iter().filter_map(|&id| start.get(id).zip(now.get(id)));
        let origins: Vec<&Object> =
            pairs.filter(|(then, now)| is_reshaped(then, now)).map(|(then, _)| then).collect();
        let names = origins.iter().flat_map(|object| object.aliases.iter().chain([&object.id]));
        let reshaped_at = names.filter_map(|&id| history.undone.first(id)).min().unwrap_or_default();
        let mut reshaped: BTreeSet<ObjectId> = origins.iter().map(|object| object.id).collect();
        // A domain, a range or a composite prints what it is made of.
        while let Some(holder) = start.objects.values().find(|object| {
            object.kind == "type"
                && !reshaped.contains(&object.id)
                && object.links.iter().any(|link| reshaped.contains(&link.to))
        }) {
            reshaped.insert(holder.id);
        }
        Self { start, now, history, reshaped, reshaped_at }
    }

    pub fn lost_at(&self, relation: RelationId, column: &Column) -> Option<Moment> {
        let changes = self.history.columns.get(&(relation, column.attnum)).into_iter().flatten();
        let recorded = changes.filter(|(_, fate)| match *fate {
            ColumnFate::Cast { type_oid, type_modifier } => !prints_alike(column, type_oid, type_modifier),
            ColumnFate::Dropped | ColumnFate::Recomputed => true,
        });
        let mut links =
            self.start.get(ObjectId::of_relation(relation)).into_iter().flat_map(|table| &table.links);
        let is_reshaped = links.any(|link| {
            link.from_column == column.attnum && !link.is_part && self.reshaped.contains(&link.to)
        });
        let differs_now = self.now.table(relation).is_some_and(|table| {
            table
                .column(column.attnum)
                .is_none_or(|now| !prints_alike(column, now.column.type_oid, now.column.type_modifier))
        });
        (recorded.map(|(moment, _)| *moment))
            .chain(is_reshaped.then_some(self.reshaped_at))
            .chain(differs_now.then_some(UNDATED))
            .min()
    }

    pub fn any_in(&self, relation: RelationId) -> bool {
        let mut stored = self.start.table(relation).into_iter().flat_map(|table| table.stored());
        stored.any(|column| self.lost_at(relation, &column.column).is_some())
    }
}

fn is_reshaped(then: &Object, now: &Object) -> bool {
    match (&then.detail, &now.detail) {
        (Detail::Enum { labels: old }, Detail::Enum { labels: new }) => {
            old.iter().any(|label| !new.contains(label))
        }
        (Detail::Composite, _) => then.version != now.version,
        (Detail::Table(old), Detail::Table(new)) => {
            let types = |table: &crate::schema::Table| -> Vec<_> {
                table.columns.iter().map(|column| (column.column.attnum, column.column.type_oid)).collect()
            };
            types(old) != types(new)
        }
        _ => false,
    }
}

/// Whether every value of `column` prints the same after a plain cast to the other type.
pub fn prints_alike(column: &Column, type_oid: u32, type_modifier: i32) -> bool {
    const HEADER: i32 = 4;
    let both_among = |types: &[Type]| {
        [column.type_oid, type_oid].iter().all(|oid| types.iter().any(|known| known.oid() == *oid))
    };
    let scale = |modifier: i32| (modifier - HEADER) & 0xffff;
    (column.type_oid, column.type_modifier) == (type_oid, type_modifier)
        || both_among(&[Type::INT2, Type::INT4, Type::INT8])
        // A shorter limit trims trailing spaces.
        || both_among(&[Type::TEXT, Type::VARCHAR]) && (type_modifier < 0 || (0..=type_modifier).contains(&column.type_modifier))
        || both_among(&[Type::NUMERIC]) && (type_modifier < 0 || column.type_modifier >= 0 && scale(type_modifier) == scale(column.type_modifier))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cast_that_changes_no_value_prints_alike() {
        let alike = |from: Type, modifier, to: Type, to_modifier| {
            let column =
                Column { attnum: 1, name: String::new(), type_oid: from.oid(), type_modifier: modifier };
            prints_alike(&column, to.oid(), to_modifier)
        };
        let numeric = |precision: i32, scale: i32| (precision << 16 | scale) + 4;
        assert!(alike(Type::INT4, -1, Type::INT8, -1) && alike(Type::VARCHAR, 12, Type::VARCHAR, 20));
        assert!(
            alike(Type::VARCHAR, 12, Type::TEXT, -1)
                && alike(Type::NUMERIC, numeric(8, 2), Type::NUMERIC, numeric(12, 2))
        );
        assert!(!alike(Type::TEXT, -1, Type::VARCHAR, 20) && !alike(Type::VARCHAR, 20, Type::VARCHAR, 12));
        assert!(
            !alike(Type::NUMERIC, numeric(8, 2), Type::NUMERIC, numeric(8, 1))
                && !alike(Type::NUMERIC, -1, Type::INT4, -1)
        );
        assert!(
            !alike(Type::NUMERIC, -1, Type::NUMERIC, numeric(8, 2))
                && !alike(Type::TIMESTAMP, -1, Type::TIMESTAMPTZ, -1)
        );
    }
}
