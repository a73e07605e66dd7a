//! Splits a session's changes so that all of one row's land together, and each part fits in memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;

use recant_shared::chunk::{Image, Shape};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lineage::{Fated, Lineage, Lineages};
use super::shelf::Shelf;

const BUCKETS: u16 = 1024;

/// A row, as far as choosing its bucket goes.
pub trait Placed {
    /// A hash of its key, or of all of it where it has none.
    fn by_key(&self) -> u64;
    fn whole(&self) -> u64;
}

pub struct Buckets<T> {
    shelf: Shelf<T>,
    /// Rows whose key no longer points at the bucket that holds their history: the hash of the
    /// row, that bucket, and how many equal rows there are. Only these cost memory.
    displaced: BTreeMap<(u64, u16), u32>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Self { shelf: Shelf::default(), displaced: BTreeMap::new() }
    }
}

impl<T: Serialize + DeserializeOwned> Buckets<T> {
    /// `item` is about a row that goes from `before` to `after`.
    pub fn add<R: Placed>(&mut self, before: Option<R>, after: Option<R>, item: &T) -> io::Result<()> {
        let home = |row: &R| (row.by_key() % u64::from(BUCKETS)) as u16;
        let bucket = match &before {
            Some(before) => self.take_displaced(before).unwrap_or_else(|| home(before)),
            None => after.as_ref().map_or(0, home),
        };
        if let Some(after) = after.filter(|after| home(after) != bucket) {
            *self.displaced.entry((after.whole(), bucket)).or_default() += 1;
        }
        self.shelf.push(bucket.into(), item)
    }

    /// Each bucket's items in the order they were added, a batch at a time.
    pub fn each(&self) -> impl Iterator<Item = impl Iterator<Item = io::Result<Vec<T>>>> {
        (0..BUCKETS).map(|bucket| self.shelf.batches(bucket.into()))
    }

    fn take_displaced(&mut self, row: &impl Placed) -> Option<u16> {
        if self.displaced.is_empty() {
            return None;
        }
        let row = row.whole();
        let (&(_, bucket), _) = self.displaced.range((row, 0)..=(row, u16::MAX)).next()?;
        if let Entry::Occupied(mut twins) = self.displaced.entry((row, bucket)) {
            *twins.get_mut() -= 1;
            if *twins.get() == 0 {
                twins.remove();
            }
        }
        Some(bucket)
    }
}

impl Buckets<Fated> {
    pub fn add_change(&mut self, fated: &Fated, shapes: &[Shape]) -> io::Result<()> {
        let [before, after] = [fated.change.before(), fated.change.after()]
            .map(|image| image.map(|image| (image, &shapes[image.shape])));
        self.add(before, after, fated)
    }

    /// Every row's lineage, a bucket at a time.
    pub fn lineages(&self) -> impl Iterator<Item = io::Result<Vec<Lineage>>> {
        self.each().map(|bucket| {
            let mut lineages = Lineages::default();
            for batch in bucket {
                batch?.into_iter().for_each(|fated| lineages.follow(fated));
            }
            Ok(lineages.all)
        })
    }
}

impl Placed for (&Image, &Shape) {
    fn by_key(&self) -> u64 {
        let (image, shape) = self;
        match shape.key.as_slice() {
            [] => self.whole(),
            key => key.iter().fold(image.shape as u64, |sum, &column| hash(&(sum, &image.values[column]))),
        }
    }

    fn whole(&self) -> u64 {
        hash(self.0)
    }
}

pub fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use recant_shared::chunk::Change;
    use recant_shared::id::{RelationId, Xid};

    use super::super::lineage::Fate;
    use super::*;

    #[test]
    fn a_row_whose_key_keeps_changing_stays_one_lineage() {
        let shapes = [Shape {
            relation: RelationId(1),
            schema: String::new(),
            name: String::new(),
            columns: vec![],
            key: vec![0],
        }];
        let row = |key: u64| Image { shape: 0, values: vec![Some(key.to_string())] };
        let mut buckets = Buckets::default();
        for key in 0..500 {
            let change = Change::Update { before: row(key), after: row(key + 1) };
            buckets.add_change(&Fated { id: (Xid(1), key), fate: Fate::Undo, change }, &shapes).unwrap();
        }
        assert!(buckets.displaced.len() <= 1);
        let lineages: Vec<_> =
            buckets.lineages().flat_map(Result::unwrap).map(|row| (row.current, row.wanted)).collect();
        assert_eq!(lineages, [(Some(row(500)), Some(row(0)))]);
    }
}
