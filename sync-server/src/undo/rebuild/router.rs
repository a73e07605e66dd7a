//! Sends each row change where it belongs once the schema has changed under it: to a table that is
//! rebuilt, to the ordinary undo in the shape that its table goes back to, or nowhere.

use std::collections::HashMap;
use std::io;

use recant_shared::chunk::{Change, Image, RowChunk, Shape};
use recant_shared::id::{Digest, RelationId, Xid};
use recant_shared::session::TableName;

use super::projection::{Projection, View};
use super::replay::{Cell, Layout, Replay, Source, Trace, Trouble};
use super::table::{Rebuilt, Step};
use crate::schema::Moment;
use crate::undo::buckets::{Buckets, Placed, hash};
use crate::undo::conflicts::{Conflicts, Remedy};
use crate::undo::lineage::ClashKind;
use crate::undo::lineage::Fate;
use crate::undo::plan::{clash_reason, describe_key};
use crate::undo::schema::Copy;
use crate::undo::shelf::Shelf;

pub enum Destination {
    /// By its number among the rebuilt tables.
    Rebuilt(usize, Projection, Option<Copy>),
    /// It stays, less any columns that were added.
    Narrowed(Projection),
    /// It was created by what is undone. It may be gone already.
    Removed { is_there: bool },
}

#[derive(Default)]
pub struct Router {
    pub destinations: HashMap<RelationId, Destination>,
    pub rebuilt: Vec<Rebuilt>,
    pub conflicts: Conflicts,
    traces: Buckets<Trace>,
    /// They wait until the copies have gone in.
    after_copies: Shelf<Trace>,
    /// A kept delete of a row that has lost values, in case the insert after it is the same row.
    leaving: Option<(Moment, RelationId)>,
}

/// One chunk's shapes, each with its view unless its changes pass through as they are.
pub struct Views(Vec<(RelationId, TableName, Option<View>)>);

struct Placing<'a>(&'a Rebuilt, &'a [Cell]);

impl Router {
    /// Whether kept changes to the table matter, even if none of its changes is undone.
    pub fn follows(&self, relation: RelationId) -> bool {
        match self.destinations.get(&relation) {
            Some(Destination::Narrowed(projection)) => !projection.added.is_empty(),
            Some(Destination::Removed { is_there }) => *is_there,
            other => other.is_some(),
        }
    }

    /// Also replaces the shapes of narrowed tables with those that their changes will have.
    pub fn views(&self, shapes: &mut [Shape]) -> Views {
        let view = |shape: &mut Shape| {
            let (relation, name) =
                (shape.relation, TableName { schema: shape.schema.clone(), name: shape.name.clone() });
            let view = match self.destinations.get(&relation) {
                Some(Destination::Rebuilt(_, projection, _)) => Some(projection.view(shape.clone())),
                Some(Destination::Narrowed(projection)) => {
                    Some(projection.view(std::mem::replace(shape, projection.shape.clone())))
                }
                _ => None,
            };
            (relation, name, view)
        };
        Views(shapes.iter_mut().map(view).collect())
    }

    /// Gives what is left of the change for the ordinary undo.
    pub fn route(
        &mut self,
        views: &Views,
        xid: Xid,
        moment: Moment,
        fate: Fate,
        change: Change,
    ) -> io::Result<Option<Change>> {
        if self.destinations.is_empty() {
            return Ok(Some(change));
        }
        let (before, after) = change.into_sides();
        let relation = |image: &Option<Image>| image.as_ref().map(|image| views.0[image.shape].0);
        let mut take = |before, after| self.take(views, xid, moment, fate, before, after);
        // Each half of a move between partitions has its own way to go.
        let (before, after) = match relation(&before).zip(relation(&after)) {
            Some((from, to)) if from != to => (take(before, None)?.0, take(None, after)?.1),
            _ => take(before, after)?,
        };
        Ok(Change::from_sides(before, after))
    }

    fn take(
        &mut self,
        views: &Views,
        xid: Xid,
        moment: Moment,
        fate: Fate,
        before: Option<Image>,
        after: Option<Image>,
    ) -> io::Result<(Option<Image>, Option<Image>)> {
        let Some(shape) = after.as_ref().or(before.as_ref()).map(|image| image.shape) else {
            return Ok((None, None));
        };
        let ((relation, name, view), writer) = (&views.0[shape], Some(xid).filter(|_| fate == Fate::Keep));
        let (projection, view, rebuilt) = match (self.destinations.get(relation), view) {
            (Some(Destination::Rebuilt(table, projection, copy)), Some(view)) => {
                (projection, view, Some((*table, copy)))
            }
            (Some(Destination::Narrowed(projection)), Some(view)) => (projection, view, None),
            (Some(Destination::Removed { is_there: true }), _) if writer.is_some() && after.is_some() => {
                self.conflicts.add(Remedy::Discard, name, String::new, super::KEPT_IN_REMOVED, writer);
                return Ok((None, None));
            }
            (Some(_), _) => return Ok((None, None)),
            (None, _) => return Ok((before, after)),
        };
        if !projection.can_read(view) || fate == Fate::Undone && rebuilt.is_some() {
            let reason = if fate == Fate::Undone {
                "some of its rows were undone earlier; undo that undo first"
            } else {
                "its columns changed in a way that was not recorded"
            };
            self.conflicts.block(name.to_string(), reason);
            return Ok((None, None));
        }
        let old_values = before.as_ref().map(|image| image.values.as_slice());
        let homeless = writer
            .and(after.as_ref())
            .and_then(|after| projection.homeless(view, old_values, &after.values, moment));
        let [before, after] = [before, after]
            .map(|image| image.map(|image| projection.cells(view, image.values, Some(moment))));
        let key = || {
            let names = projection.shape.columns.iter().map(|column| &column.name);
            describe_key(&projection.shape.key, names, after.iter().flatten().map(Option::as_ref))
        };
        if let Some(column) = homeless {
            let reason =
                format!("a kept write set {}, and the old table has no place for the value", column.name);
            self.conflicts.add(Remedy::Discard, name, key, &reason, writer);
        }
        let Some((table, copy)) = rebuilt else {
            let image = |cells: Option<Vec<Cell>>| {
                cells.map(|cells| Image { shape, values: cells.into_iter().flatten().collect() })
            };
            return Ok((image(before), image(after)));
        };

        let is_partial = |cells: &Option<Vec<Cell>>| {
            writer.is_some() && cells.as_ref().is_some_and(|cells| cells.contains(&None))
        };
        let has_moved = |((lsn, number), from): (Moment, RelationId)| {
            lsn == moment.0 && number + 1 >= moment.1 && from != *relation
        };
        if before.is_none() && is_partial(&after) && self.leaving.is_some_and(has_moved) {
            let reason =
                "a kept write moved it here from another partition, which parts it from its old values";
            self.conflicts.add(Remedy::Discard, name, key, reason, writer);
        }
        self.leaving = (after.is_none() && is_partial(&before)).then_some((moment, *relation));

        let is_before_copy = copy.as_ref().is_some_and(|copy| {
            moment < copy.moment && (moment.0 == copy.moment.0 || copy.saved.horizon.sees(xid))
        });
        let trace =
            Trace { table, source: writer.map_or(Source::Undo, Source::Keep), is_before_copy, before, after };
        if is_before_copy {
            add(&mut self.traces, &self.rebuilt, &trace)
        } else {
            self.after_copies.push(0, &trace)
        }?;
        Ok((None, None))
    }

    /// The chunks of the saved copies that are needed.
    pub fn copies(&self) -> Vec<(RelationId, Digest)> {
        let copy = |table: &Rebuilt| match self.destinations.get(&table.relation) {
            Some(Destination::Rebuilt(_, _, Some(copy))) => {
                copy.saved.chunks.iter().map(|&digest| (table.relation, digest)).collect()
            }
            _ => Vec::new(),
        };
        self.rebuilt.iter().flat_map(copy).collect()
    }

    /// Takes in part of a table's saved copy, once every change has been routed.
    pub fn add_copy(&mut self, relation: RelationId, chunk: RowChunk) -> io::Result<()> {
        let Some(Destination::Rebuilt(table, projection, _)) = self.destinations.get(&relation) else {
            return Ok(());
        };
        let views: Vec<View> = chunk.shapes.into_iter().map(|shape| projection.view(shape)).collect();
        if !views.iter().all(View::is_whole) {
            self.conflicts
                .block(self.rebuilt[*table].name.to_string(), "it had lost values already when it was saved");
            return Ok(());
        }
        for change in chunk.changes {
            let Change::Delete(Image { shape, values }) = change else { continue };
            let before = Some(projection.cells(&views[shape], values, None));
            add(
                &mut self.traces,
                &self.rebuilt,
                &Trace { table: *table, source: Source::Copy, is_before_copy: false, before, after: None },
            )?;
        }
        Ok(())
    }

    /// Gives the rebuilt tables, and the steps of each by its number. A row in conflict is left as it is.
    pub fn replay(mut self) -> io::Result<(Vec<Rebuilt>, Shelf<Step>, Conflicts)> {
        for traces in self.after_copies.batches(0) {
            traces?.iter().try_for_each(|trace| add(&mut self.traces, &self.rebuilt, trace))?;
        }
        let layout = |table: &Rebuilt| Layout {
            is_lost: table.columns.iter().map(|column| column.is_lost).collect(),
            has_copy: table.has_copy,
        };
        let (layouts, mut steps): (Vec<Layout>, _) =
            (self.rebuilt.iter().map(layout).collect(), Shelf::default());
        for bucket in self.traces.each() {
            let mut replay = Replay::new(&layouts);
            for traces in bucket {
                traces?.into_iter().for_each(|trace| replay.follow(trace));
            }
            for mut row in replay.finish() {
                let (number, table) = (row.table, &mut self.rebuilt[row.table]);
                if let Some((trouble, writer)) = row.trouble.take() {
                    let (remedy, reason) = explain(&trouble, table);
                    let cells = row.current.as_ref().or(row.wanted.as_ref()).map_or(&[][..], Vec::as_slice);
                    let key = || {
                        describe_key(
                            &table.first_key,
                            table.columns.iter().map(|column| &column.name),
                            cells.iter().map(Option::as_ref),
                        )
                    };
                    self.conflicts.add(remedy, &table.name, key, &reason, writer);
                    row.leave(&layouts[number]);
                }
                table.step(row).map_or(Ok(()), |step| steps.push(number, &step))?;
            }
        }
        Ok((self.rebuilt, steps, self.conflicts))
    }
}

fn add(buckets: &mut Buckets<Trace>, rebuilt: &[Rebuilt], trace: &Trace) -> io::Result<()> {
    let after = if trace.source == Source::Copy { &trace.before } else { &trace.after };
    let [before, after] = [&trace.before, after]
        .map(|cells| cells.as_deref().map(|cells| Placing(&rebuilt[trace.table], cells)));
    buckets.add(before, after, trace)
}

fn explain(trouble: &Trouble, table: &Rebuilt) -> (Remedy, String) {
    let clash = |kind| (Remedy::Skip, clash_reason(&kind, |column| table.columns[column].name.as_str()));
    let (remedy, reason) = match trouble {
        Trouble::SameColumns(columns) => return clash(ClashKind::SameColumns(columns.clone())),
        Trouble::ChangedInsertedRow => return clash(ClashKind::ChangedInsertedRow),
        Trouble::Deleted => return clash(ClashKind::Deleted),
        Trouble::WhichTwin => {
            (Remedy::Discard, "a kept write hit one of several rows that only a lost column told apart")
        }
        Trouble::Untraceable => {
            (Remedy::Discard, "the saved copy and the recorded changes disagree about this row")
        }
    };
    (remedy, reason.to_owned())
}

impl Placed for Placing<'_> {
    fn by_key(&self) -> u64 {
        let Self(table, cells) = self;
        match table.first_key.is_empty()
            || table.first_key.iter().any(|&column| table.columns[column].is_lost)
        {
            true => self.whole(),
            false => table
                .first_key
                .iter()
                .fold(table.relation.0.into(), |sum, &column| hash(&(sum, &cells[column]))),
        }
    }

    fn whole(&self) -> u64 {
        let lasting = self.1.iter().zip(&self.0.columns).filter(|(_, column)| !column.is_lost);
        lasting.fold(self.0.relation.0.into(), |sum, (cell, _)| hash(&(sum, cell)))
    }
}
