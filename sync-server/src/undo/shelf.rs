//! Lists that may outgrow memory. Each keeps a small tail in memory and the rest in one shared,
//! nameless temporary file, which a small undo never creates.

use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;

const TAIL_BYTES: usize = 8 << 10;

pub struct Shelf<T> {
    lists: Vec<List>,
    file: Option<File>,
    file_bytes: u64,
    items: PhantomData<fn() -> T>,
}

#[derive(Default)]
struct List {
    /// Offsets and lengths in the file.
    extents: Vec<(u64, usize)>,
    tail: Vec<u8>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { lists: Vec::new(), file: None, file_bytes: 0, items: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Shelf<T> {
    pub fn push(&mut self, list: usize, item: &T) -> io::Result<()> {
        if self.lists.len() <= list {
            self.lists.resize_with(list + 1, List::default);
        }
        let List { extents, tail } = &mut self.lists[list];
        *tail = postcard::to_extend(item, std::mem::take(tail)).map_err(io::Error::other)?;
        if tail.len() >= TAIL_BYTES {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            file.write_all(tail)?;
            extents.push((self.file_bytes, tail.len()));
            self.file_bytes += tail.len() as u64;
            *tail = Vec::new();
        }
        Ok(())
    }

    /// One list's items in the order they were pushed, a batch at a time.
    pub fn batches(&self, list: usize) -> impl Iterator<Item = io::Result<Vec<T>>> + Send {
        self.lists.get(list).into_iter().flat_map(|list| {
            let on_disk = list.extents.iter().map(|&(offset, length)| {
                let mut bytes = vec![0; length];
                self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut bytes, offset)?;
                decode(&bytes)
            });
            on_disk.chain(std::iter::once_with(|| decode(&list.tail)))
        })
    }
}

fn decode<T: DeserializeOwned>(mut bytes: &[u8]) -> io::Result<Vec<T>> {
    let mut items = Vec::new();
    while !bytes.is_empty() {
        let (item, rest) = postcard::take_from_bytes(bytes).map_err(io::Error::other)?;
        items.push(item);
        bytes = rest;
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_lists_come_back_whole_and_in_order() {
        let mut shelf = Shelf::default();
        (0..30_000_u64).for_each(|number| shelf.push(number as usize % 3, &number).unwrap());
        assert!(shelf.file.is_some());
        let second: Vec<u64> = shelf.batches(1).flat_map(Result::unwrap).collect();
        assert_eq!(second, (1..30_000).step_by(3).collect::<Vec<_>>());
        assert_eq!(shelf.batches(7).count(), 0);
    }
}
