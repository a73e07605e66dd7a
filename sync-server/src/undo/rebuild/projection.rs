//! Reads a row of any shape that a table has had as a row of the shape it started with. No I/O.

use std::collections::HashMap;

use recant_shared::chunk::{Column, Shape, Value};

use super::replay::Cell;
use crate::schema::Moment;
use crate::undo::schema::prints_alike;

pub struct Projection {
    /// The stored columns at the session's start.
    pub shape: Shape,
    /// For each of them, from when changes no longer show its value.
    pub lost_at: Vec<Option<Moment>>,
    /// The columns that the undo takes away, by attnum.
    pub added: HashMap<i16, Filler>,
}

/// What an added column holds in a row whose writer did not set it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filler {
    Constant(Value),
    /// A default such as `now()`. Whatever the column holds is taken to come from it.
    Varying,
}

/// A [`Projection`] worked out for one shape.
pub struct View {
    pub shape: Shape,
    /// For each first column, where this shape has it, in a type that prints alike.
    places: Vec<Option<usize>>,
}

impl Projection {
    pub fn view(&self, shape: Shape) -> View {
        let place = |first: &Column| {
            (shape.columns.iter()).position(|column| {
                column.attnum == first.attnum && prints_alike(first, column.type_oid, column.type_modifier)
            })
        };
        View { places: self.shape.columns.iter().map(place).collect(), shape }
    }

    /// A saved copy has no `moment`, since it was taken before any loss.
    pub fn cells(&self, view: &View, mut values: Vec<Value>, moment: Option<Moment>) -> Vec<Cell> {
        (0..view.places.len()).map(|column| Some(values[self.place(view, column, moment)?].take())).collect()
    }

    /// Whether every column that lasts can be read from this shape.
    pub fn can_read(&self, view: &View) -> bool {
        let is_numbered = view.shape.columns.iter().all(|column| column.attnum != 0);
        is_numbered
            && view
                .places
                .iter()
                .zip(&self.lost_at)
                .all(|(place, lost_at)| place.is_some() || lost_at.is_some())
    }

    /// A column that a kept write set, and in which the old table has no place for the value.
    pub fn homeless<'a>(
        &self,
        view: &'a View,
        before: Option<&[Value]>,
        after: &[Value],
        moment: Moment,
    ) -> Option<&'a Column> {
        let is_homeless = |&(place, column): &(usize, &Column)| {
            let first = self.shape.columns.iter().position(|first| first.attnum == column.attnum);
            let is_retyped = first.is_some_and(|first| self.place(view, first, Some(moment)).is_none());
            match (before, self.added.get(&column.attnum)) {
                (Some(before), added) => (is_retyped || added.is_some()) && before[place] != after[place],
                (None, Some(Filler::Constant(filler))) => after[place] != *filler,
                (None, _) => is_retyped,
            }
        };
        view.shape.columns.iter().enumerate().find(is_homeless).map(|(_, column)| column)
    }

    fn place(&self, view: &View, column: usize, moment: Option<Moment>) -> Option<usize> {
        let is_lost = self.lost_at[column].zip(moment).is_some_and(|(lost_at, moment)| moment >= lost_at);
        view.places[column].filter(|_| !is_lost)
    }
}

impl View {
    pub fn is_whole(&self) -> bool {
        self.places.iter().all(Option::is_some)
    }
}
