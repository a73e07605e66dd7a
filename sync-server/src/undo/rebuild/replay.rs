//! Follows each row of a table that is rebuilt, from before its copy was saved to the session's end,
//! and works out what the row should hold. No I/O.
//!
//! Rows here have the columns that the table started with. Once DDL has dropped or recomputed a column,
//! changes no longer show it: its cell is unknown, and rows are matched by the columns that lasted.

use std::collections::{BTreeSet, HashMap};

use recant_shared::chunk::Value;
use recant_shared::id::Xid;
use serde::{Deserialize, Serialize};

/// `None` where the value is unknown.
pub type Cell = Option<Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Undo,
    Keep(Xid),
    /// A row of the saved copy, given as `before`.
    Copy,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Trace {
    pub table: usize,
    pub source: Source,
    pub is_before_copy: bool,
    pub before: Option<Vec<Cell>>,
    pub after: Option<Vec<Cell>>,
}

/// What the replay needs to know of a table.
pub struct Layout {
    /// For each column, whether it ever becomes unknown.
    pub is_lost: Vec<bool>,
    /// Every row was saved. Otherwise only the rows that the undo changes are followed.
    pub has_copy: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Row {
    pub table: usize,
    pub current: Option<Vec<Cell>>,
    pub wanted: Option<Vec<Cell>>,
    /// A change to be undone touched it.
    pub is_undone: bool,
    pub trouble: Option<(Trouble, Option<Xid>)>,
    written: BTreeSet<usize>,
    has_unlike_twins: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    SameColumns(Vec<usize>),
    ChangedInsertedRow,
    Deleted,
    /// A kept write hit one of several rows that differ only in lost columns.
    WhichTwin,
    /// The copy and the changes contradict each other.
    Untraceable,
}

pub struct Replay<'a> {
    layouts: &'a [Layout],
    rows: Vec<Row>,
    /// Rows changed before the copy, by all their cells, until the copy shows them.
    awaited: HashMap<(usize, Vec<Cell>), Vec<usize>>,
    /// Rows since the copy, by the cells that last.
    followed: HashMap<(usize, Vec<Cell>), Vec<usize>>,
}

impl<'a> Replay<'a> {
    pub fn new(layouts: &'a [Layout]) -> Self {
        Self { layouts, rows: Vec::new(), awaited: HashMap::new(), followed: HashMap::new() }
    }

    /// A table's traces come in order: the changes that its copy shows, the copy, and the rest.
    pub fn follow(&mut self, trace: Trace) {
        let Trace { table, source, is_before_copy, before, after } = trace;
        if before == after {
            return;
        }
        let after = if source == Source::Copy { before.clone() } else { after };
        let found = before.as_ref().and_then(|before| match is_before_copy || source == Source::Copy {
            true => self.awaited.get_mut(&(table, before.clone()))?.pop(),
            false => self.take_followed(table, before),
        });
        let is_complete = self.layouts[table].has_copy && !is_before_copy;
        if found.is_none() && matches!(source, Source::Keep(_)) && !is_complete {
            return;
        }
        let index = found.unwrap_or_else(|| {
            let is_stray = is_complete && source != Source::Copy && before.is_some();
            self.rows.push(Row::new(table, before.clone(), is_stray));
            self.rows.len() - 1
        });
        if source != Source::Copy {
            self.rows[index].change(source, before.as_deref(), after.as_deref());
        }
        match after {
            Some(after) if is_before_copy => self.awaited.entry((table, after)).or_default().push(index),
            Some(after) => self.followed.entry(self.lasting(table, &after)).or_default().push(index),
            None => {}
        }
    }

    pub fn finish(mut self) -> Vec<Row> {
        for index in self.awaited.into_values().flatten() {
            self.rows[index].trouble = Some((Trouble::Untraceable, None));
        }
        self.rows
    }

    fn take_followed(&mut self, table: usize, before: &[Cell]) -> Option<usize> {
        let key = self.lasting(table, before);
        let (twins, rows) = (self.followed.get_mut(&key)?, &mut self.rows);
        let agrees = |row: &Row| {
            row.current.iter().flatten().zip(before).all(|(held, seen)| seen.is_none() || held == seen)
        };
        let index = twins.swap_remove(twins.iter().rposition(|&index| agrees(&rows[index]))?);
        // Whichever it really was, the same doubt hangs over those that are left.
        if let Some(&other) = twins.last().filter(|_| before.contains(&None)) {
            (rows[index].has_unlike_twins, rows[other].has_unlike_twins) = (true, true);
        }
        Some(index)
    }

    fn lasting(&self, table: usize, cells: &[Cell]) -> (usize, Vec<Cell>) {
        let kept = cells.iter().zip(&self.layouts[table].is_lost).filter(|(_, is_lost)| !**is_lost);
        (table, kept.map(|(cell, _)| cell.clone()).collect())
    }
}

impl Row {
    fn new(table: usize, cells: Option<Vec<Cell>>, is_stray: bool) -> Self {
        Self {
            table,
            current: cells.clone(),
            wanted: cells,
            is_undone: false,
            trouble: is_stray.then_some((Trouble::Untraceable, None)),
            written: BTreeSet::new(),
            has_unlike_twins: false,
        }
    }

    fn change(&mut self, source: Source, before: Option<&[Cell]>, after: Option<&[Cell]>) {
        let pairs = before.into_iter().flatten().zip(after.into_iter().flatten()).enumerate();
        let columns: Vec<usize> =
            pairs.filter(|(_, (old, new))| old != new).map(|(column, _)| column).collect();
        if let Source::Keep(xid) = source {
            match self.obstacle(&columns, after.is_none()) {
                Some(trouble) => drop(self.trouble.get_or_insert((trouble, Some(xid)))),
                None => write(&mut self.wanted, after, &columns),
            }
        } else {
            self.is_undone = true;
            self.written.extend(&columns);
        }
        write(&mut self.current, after, &columns);
    }

    fn obstacle(&self, columns: &[usize], deletes: bool) -> Option<Trouble> {
        let shared: Vec<usize> =
            columns.iter().copied().filter(|column| self.written.contains(column)).collect();
        if self.has_unlike_twins {
            Some(Trouble::WhichTwin)
        } else if !self.is_undone {
            None
        } else if deletes {
            Some(Trouble::Deleted)
        } else if self.wanted.is_none() {
            Some(Trouble::ChangedInsertedRow)
        } else {
            (!shared.is_empty()).then_some(Trouble::SameColumns(shared))
        }
    }

    /// Passes over the changes to be undone: the row stays as it is, with its lost columns back.
    pub fn leave(&mut self, layout: &Layout) {
        let old = self.wanted.take();
        self.wanted = self.current.clone();
        for ((cell, old), _) in self
            .wanted
            .iter_mut()
            .flatten()
            .zip(old.into_iter().flatten())
            .zip(&layout.is_lost)
            .filter(|(_, is_lost)| **is_lost)
        {
            *cell = old;
        }
        self.is_undone = false;
    }
}

fn write(row: &mut Option<Vec<Cell>>, after: Option<&[Cell]>, columns: &[usize]) {
    match (row.as_mut(), after) {
        (Some(cells), Some(after)) => {
            columns.iter().for_each(|&column| cells[column].clone_from(&after[column]))
        }
        _ => *row = after.map(<[Cell]>::to_vec),
    }
}

#[cfg(test)]
mod tests {
    use super::Source::{Copy, Undo};
    use super::*;

    const KEEP: Source = Source::Keep(Xid(7));

    /// `"1a?"` is a row of three columns whose last is unknown, and `""` no row.
    fn cells(text: &str) -> Option<Vec<Cell>> {
        (!text.is_empty()).then(|| text.chars().map(|c| (c != '?').then(|| Some(c.to_string()))).collect())
    }

    /// The last column is the lost one.
    fn replay(traces: &[(Source, &str, &str)]) -> Vec<Row> {
        let layouts = [Layout { is_lost: vec![false, false, true], has_copy: true }];
        let (mut replay, copied) =
            (Replay::new(&layouts), traces.iter().position(|trace| trace.0 == Copy).unwrap());
        for (place, &(source, before, after)) in traces.iter().enumerate() {
            replay.follow(Trace {
                table: 0,
                source,
                is_before_copy: place < copied,
                before: cells(before),
                after: cells(after),
            });
        }
        replay.finish()
    }

    fn assert_wanted(traces: &[(Source, &str, &str)], expected: &[&str]) {
        let found: Vec<_> = replay(traces).into_iter().map(|row| (row.wanted, row.trouble)).collect();
        assert_eq!(found, expected.iter().map(|row| (cells(row), None)).collect::<Vec<_>>());
    }

    fn trouble(traces: &[(Source, &str, &str)]) -> Vec<Trouble> {
        replay(traces).into_iter().filter_map(|row| Some(row.trouble?.0)).collect()
    }

    #[test]
    fn changes_on_both_sides_of_the_copy_are_taken_back_and_kept_ones_stay() {
        assert_wanted(
            &[(Undo, "1ax", "1ay"), (Copy, "1ay", ""), (KEEP, "1a?", "1b?"), (Undo, "1b?", "")],
            &["1bx"],
        );
        assert_wanted(&[(Undo, "", "2ax"), (Copy, "2ax", ""), (KEEP, "", "3c?")], &["", "3c?"]);
    }

    #[test]
    fn a_kept_write_to_a_column_between_the_copy_and_its_loss_stays() {
        assert_wanted(&[(Copy, "1ax", ""), (KEEP, "1ax", "1ay"), (KEEP, "1a?", "2a?")], &["2ay"]);
    }

    #[test]
    fn a_kept_delete_stands_unless_the_row_was_also_changed_by_what_is_undone() {
        assert_wanted(&[(Copy, "1ax", ""), (KEEP, "1a?", "")], &[""]);
        assert_eq!(
            trouble(&[(Copy, "1ax", ""), (Undo, "1a?", "1b?"), (KEEP, "1b?", "")]),
            [Trouble::Deleted]
        );
    }

    #[test]
    fn a_kept_write_to_one_of_two_rows_that_only_a_lost_column_told_apart_is_in_doubt() {
        let twins = [(Copy, "1ax", ""), (Copy, "1ay", "")];
        assert_eq!(trouble(&[&twins[..], &[(KEEP, "1a?", "")]].concat()), [Trouble::WhichTwin]);
        assert_eq!(
            trouble(&[&twins[..], &[(Undo, "1a?", ""), (KEEP, "1a?", "1b?")]].concat()),
            [Trouble::WhichTwin]
        );
        assert_wanted(&[&twins[..], &[(KEEP, "1ax", "")]].concat(), &["", "1ay"]);
    }

    #[test]
    fn a_row_that_the_copy_should_have_shown_is_untraceable() {
        assert_eq!(trouble(&[(Copy, "1ax", ""), (Undo, "2a?", "")]), [Trouble::Untraceable]);
        assert_eq!(trouble(&[(Undo, "", "2ax"), (Copy, "1ax", "")]), [Trouble::Untraceable]);
    }
}
