//! Splits a session's changes so that all of one row's land together, and each part fits in memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use recant_shared::chunk::{Image, Shape};

use super::lineage::{Fated, Lineage, Lineages};
use super::shelf::Shelf;

const BUCKETS: u16 = 1024;

pub struct Buckets {
    shelf: Shelf<Fated>,
    /// Rows whose key no longer points at the bucket that holds their history: the hash of the
    /// row, that bucket, and how many equal rows there are. Only these cost memory.
    displaced: BTreeMap<(u64, u16), u32>,
}

impl Buckets {
    pub fn new() -> Self {
        Self { shelf: Shelf::new(), displaced: BTreeMap::new() }
    }

    pub fn add(&mut self, fated: &Fated, shapes: &[Shape]) -> io::Result<()> {
        let change = &fated.change;
        let bucket = match change.before() {
            Some(before) => self.take_displaced(before).unwrap_or_else(|| home(before, shapes)),
            None => home(change.latest(), shapes),
        };
        if let Some(after) = change.after().filter(|after| home(after, shapes) != bucket) {
            *self.displaced.entry((hash(after), bucket)).or_default() += 1;
        }
        self.shelf.push(bucket.into(), fated)
    }

    /// Every row's lineage, a bucket at a time.
    pub fn lineages(self) -> impl Iterator<Item = io::Result<Vec<Lineage>>> {
        let shelf = self.shelf;
        (0..BUCKETS).map(move |bucket| {
            let mut lineages = Lineages::default();
            for batch in shelf.batches(bucket.into()) {
                batch?.into_iter().for_each(|fated| lineages.follow(fated));
            }
            Ok(lineages.all)
        })
    }

    fn take_displaced(&mut self, image: &Image) -> Option<u16> {
        if self.displaced.is_empty() {
            return None;
        }
        let row = hash(image);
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

fn home(image: &Image, shapes: &[Shape]) -> u16 {
    let identity = match shapes[image.shape].key.as_slice() {
        [] => hash(image),
        key => key.iter().fold(image.shape as u64, |sum, &column| hash(&(sum, &image.values[column]))),
    };
    (identity % u64::from(BUCKETS)) as u16
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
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
        let mut buckets = Buckets::new();
        for key in 0..500 {
            let change = Change::Update { before: row(key), after: row(key + 1) };
            buckets.add(&Fated { id: (Xid(1), key), fate: Fate::Undo, change }, &shapes).unwrap();
        }
        assert!(buckets.displaced.len() <= 1);
        let lineages: Vec<_> =
            buckets.lineages().flat_map(Result::unwrap).map(|row| (row.current, row.wanted)).collect();
        assert_eq!(lineages, [(Some(row(500)), Some(row(0)))]);
    }
}
