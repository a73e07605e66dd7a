//! Follows each row through a session and works out what it should go back to. No I/O.
//!
//! A change belongs to the row whose last image equals the change's old image. That holds through
//! key changes, reused keys and tables with no key, where equal rows are interchangeable anyway.
//! Here an [`Image`]'s `shape` numbers the tables of the whole plan.

use std::collections::HashMap;

use recant_shared::chunk::{Change, Image};
use recant_shared::id::Xid;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Undo,
    Keep,
    /// An earlier undo took it back, so it is in the stream but no longer in the table.
    Undone,
}

/// A transaction, and a change's number within it.
pub type ChangeId = (Xid, u64);

#[derive(Debug, Serialize, Deserialize)]
pub struct Fated {
    pub id: ChangeId,
    pub fate: Fate,
    pub change: Change,
}

/// One row, from the first change that is to be undone.
#[derive(Debug, PartialEq, Eq)]
pub struct Lineage {
    /// What the table should hold now.
    pub current: Option<Image>,
    /// What it would hold without the changes to be undone.
    pub wanted: Option<Image>,
    pub changes: Vec<ChangeId>,
    pub clash: Option<Clash>,
    /// Columns that the changes to be undone have written.
    written: Vec<usize>,
    moved: bool,
}

/// A kept write that the undo would have to overwrite.
#[derive(Debug, PartialEq, Eq)]
pub struct Clash {
    pub with: Xid,
    pub kind: ClashKind,
    /// The row as that write found it.
    pub row: Image,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ClashKind {
    SameColumns(Vec<usize>),
    ChangedInsertedRow,
    ChangedMovedRow,
    Deleted,
}

#[derive(Default)]
pub struct Lineages {
    pub all: Vec<Lineage>,
    by_last_image: HashMap<Image, Vec<usize>>,
}

impl Lineages {
    /// Changes must come in the order they were made.
    pub fn follow(&mut self, Fated { id, fate, change }: Fated) {
        let (before, after) = change.into_sides();
        if before == after {
            return;
        }
        let index = match (before.as_ref().and_then(|before| self.take(before)), before) {
            (Some(index), Some(before)) => {
                self.all[index].extend(id, fate, before, after.as_ref());
                index
            }
            (_, before) if fate == Fate::Undo => {
                self.all.push(Lineage::start(id, before, after.clone()));
                self.all.len() - 1
            }
            _ => return,
        };
        if let Some(after) = after {
            self.by_last_image.entry(after).or_default().push(index);
        }
    }

    fn take(&mut self, image: &Image) -> Option<usize> {
        let twins = self.by_last_image.get_mut(image)?;
        let index = twins.pop();
        if twins.is_empty() {
            self.by_last_image.remove(image);
        }
        index
    }
}

impl Lineage {
    fn start(id: ChangeId, before: Option<Image>, after: Option<Image>) -> Self {
        let both = before.as_ref().zip(after.as_ref());
        let moved = both.is_some_and(|(before, after)| before.shape != after.shape);
        let written = both.map(|(before, after)| differing(before, after)).unwrap_or_default();
        Self { current: after, wanted: before, changes: vec![id], clash: None, written, moved }
    }

    fn extend(&mut self, id: ChangeId, fate: Fate, before: Image, after: Option<&Image>) {
        self.moved |= after.is_some_and(|after| after.shape != before.shape);
        let columns = after.map(|after| differing(&before, after)).unwrap_or_default();
        match fate {
            Fate::Undone => return,
            Fate::Undo => {
                self.changes.push(id);
                self.written.extend(
                    columns.iter().filter(|column| !self.written.contains(column)).collect::<Vec<_>>(),
                );
            }
            Fate::Keep => match (self.obstacle(&columns, after.is_none()), &mut self.wanted, after) {
                (None, Some(wanted), Some(after)) => overlay(wanted, after, &columns),
                (kind, ..) => {
                    let clash = Clash { with: id.0, kind: kind.unwrap_or(ClashKind::Deleted), row: before };
                    self.clash.get_or_insert(clash);
                }
            },
        }
        match (&mut self.current, after) {
            (Some(current), Some(after)) if !self.moved => overlay(current, after, &columns),
            _ => self.current = after.cloned(),
        }
    }

    fn obstacle(&self, columns: &[usize], deletes: bool) -> Option<ClashKind> {
        let shared: Vec<usize> =
            columns.iter().copied().filter(|column| self.written.contains(column)).collect();
        if deletes {
            Some(ClashKind::Deleted)
        } else if self.wanted.is_none() {
            Some(ClashKind::ChangedInsertedRow)
        } else if self.moved {
            Some(ClashKind::ChangedMovedRow)
        } else {
            (!shared.is_empty()).then_some(ClashKind::SameColumns(shared))
        }
    }
}

pub fn differing(one: &Image, other: &Image) -> Vec<usize> {
    let pairs = one.values.iter().zip(&other.values).enumerate();
    pairs.filter(|(_, (one, other))| one != other).map(|(column, _)| column).collect()
}

fn overlay(row: &mut Image, from: &Image, columns: &[usize]) {
    for &column in columns {
        row.values[column].clone_from(&from.values[column]);
    }
}

#[cfg(test)]
mod tests {
    use super::Fate::{Keep, Undo, Undone};
    use super::*;

    /// `"1ax"` is a row of three columns, `""` no row, and a leading `/` another partition.
    fn image(text: &str) -> Option<Image> {
        let values = text.trim_start_matches('/').chars().map(|c| Some(c.to_string())).collect();
        (!text.is_empty()).then(|| Image { shape: usize::from(text.starts_with('/')), values })
    }

    fn follow(changes: &[(Fate, &str, &str)]) -> Vec<Lineage> {
        let mut lineages = Lineages::default();
        for (xid, &(fate, before, after)) in (0..).zip(changes) {
            let change = match (image(before), image(after)) {
                (Some(before), Some(after)) => Change::Update { before, after },
                (None, after) => Change::Insert(after.unwrap()),
                (before, None) => Change::Delete(before.unwrap()),
            };
            lineages.follow(Fated { id: (Xid(xid), 0), fate, change });
        }
        lineages.all
    }

    fn assert_goes_back(changes: &[(Fate, &str, &str)], expected: &[(&str, &str)]) {
        let found: Vec<_> =
            follow(changes).into_iter().map(|row| (row.current, row.wanted, row.clash)).collect();
        let expected: Vec<_> =
            expected.iter().map(|(current, wanted)| (image(current), image(wanted), None)).collect();
        assert_eq!(found, expected);
    }

    fn clash(changes: &[(Fate, &str, &str)]) -> (u32, ClashKind) {
        let clash = follow(changes).remove(0).clash.unwrap();
        (clash.with.0, clash.kind)
    }

    #[test]
    fn a_row_is_followed_through_a_new_key_while_its_old_key_is_reused() {
        assert_goes_back(
            &[(Undo, "1ax", "2ax"), (Undo, "", "1by"), (Undo, "2ax", "2cx")],
            &[("2cx", "1ax"), ("1by", "")],
        );
    }

    #[test]
    fn a_kept_write_to_another_column_survives_even_the_agents_delete() {
        assert_goes_back(&[(Undo, "1ax", "1bx"), (Keep, "1bx", "1by")], &[("1by", "1ay")]);
        assert_goes_back(&[(Undo, "1ax", "1bx"), (Keep, "1bx", "1by"), (Undo, "1by", "")], &[("", "1ay")]);
    }

    #[test]
    fn a_kept_write_before_the_agents_is_what_the_row_goes_back_to() {
        assert_goes_back(&[(Keep, "1ax", "1bx"), (Undo, "1bx", "1cx")], &[("1cx", "1bx")]);
    }

    #[test]
    fn a_kept_write_to_the_same_column_clashes_even_if_the_value_comes_back() {
        let there_and_back = [(Undo, "1ax", "1bx"), (Keep, "1bx", "1cx"), (Keep, "1cx", "1bx")];
        assert_eq!(clash(&there_and_back), (1, ClashKind::SameColumns(vec![1])));
        let between = [(Undo, "1ax", "1bx"), (Keep, "1bx", "1cx"), (Undo, "1cx", "1dx")];
        assert_eq!(clash(&between), (1, ClashKind::SameColumns(vec![1])));
    }

    #[test]
    fn a_kept_write_that_depends_on_the_agents_row_clashes() {
        assert_eq!(clash(&[(Undo, "", "1ax"), (Keep, "1ax", "1ay")]), (1, ClashKind::ChangedInsertedRow));
        assert_eq!(
            clash(&[(Undo, "", "1ax"), (Keep, "1ax", ""), (Keep, "", "1ax")]),
            (1, ClashKind::Deleted)
        );
        assert_eq!(clash(&[(Undo, "1ax", "/1bx"), (Keep, "/1bx", "/1by")]), (1, ClashKind::ChangedMovedRow));
    }

    #[test]
    fn what_an_earlier_undo_took_back_is_not_expected_in_the_table() {
        assert_goes_back(&[(Undo, "1ax", "1bx"), (Undone, "1bx", "1cx")], &[("1bx", "1ax")]);
        assert_goes_back(&[(Undo, "1ax", "1bx"), (Undone, "1bx", "")], &[("1bx", "1ax")]);
    }

    #[test]
    fn twins_are_followed_one_each() {
        assert_goes_back(&[(Undo, "", "aa"), (Undo, "", "aa"), (Undo, "aa", "")], &[("aa", ""), ("", "")]);
    }
}
