//! Changed rows as a table: the key, then the columns that changed.

use ratatui::text::Line;
use recant_shared::text::Shown;

use crate::sessions::rows::{Cell, Kind, RowChange};
use crate::sessions::words;
use crate::ui::{CHANGED, PLAIN, QUIET, Row};

const NARROWEST: usize = 14;
const GUTTER: usize = 2;
const CONTEXT_CHARACTERS: usize = 6;

/// Picks the cells whose columns come next, from the left.
type Tier<'a> = &'a dyn Fn(&RowChange, &Cell) -> bool;

pub struct Grid {
    columns: Vec<(String, usize)>,
    hidden: usize,
}

impl Grid {
    /// Lays out `rows` in `room` columns.
    pub fn new(rows: &[RowChange], room: usize) -> Self {
        let rows = Vec::from_iter(rows.iter().map(RowChange::masked));
        let mut names: Vec<&str> = Vec::new();
        let keyless = rows.iter().all(|row| row.cells.iter().all(|cell| !cell.is_key));
        let tiers: [Tier; 3] = [&|_, cell| cell.is_key, &|_, cell| cell.was.is_some(), &|row, _| {
            keyless || row.kind != Kind::Update
        }];
        for belongs in tiers {
            for (row, cell) in rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell))) {
                if belongs(row, cell) && !names.contains(&cell.column.as_str()) {
                    names.push(&cell.column);
                }
            }
        }
        let natural = |name: &str| {
            let widths = rows
                .iter()
                .filter_map(|row| find(row, name))
                .map(|cell| Shown::line(&text(cell, usize::MAX)).width());
            widths.fold(Shown::line(name).width(), usize::max) + GUTTER
        };
        let mut columns: Vec<_> = names.iter().map(|name| ((*name).to_owned(), natural(name))).collect();
        let total = |columns: &[(String, usize)], cap: usize| {
            columns.iter().map(|(_, width)| cap.min(*width)).sum::<usize>()
        };
        let room =
            if total(&columns, NARROWEST) > room { room.saturating_sub("+99 more".len()) } else { room };
        while columns.len() > 1 && total(&columns, NARROWEST) > room {
            columns.pop();
        }
        let cap = (NARROWEST..=room).rfind(|&cap| total(&columns, cap) <= room).unwrap_or(NARROWEST);
        columns.iter_mut().for_each(|(_, width)| *width = cap.min(*width));
        Self { hidden: names.len() - columns.len(), columns }
    }

    pub fn heading(&self, start: Row) -> Line<'static> {
        let row = self.columns.iter().fold(start, |row, (name, width)| row.cell(name, *width, QUIET));
        row.text(&if self.hidden > 0 { format!("+{} more", self.hidden) } else { String::new() }, QUIET)
            .end(false)
    }

    pub fn row(&self, start: Row, change: &RowChange) -> Row {
        let change = &change.masked();
        self.columns.iter().fold(start, |row, (name, width)| match find(change, name) {
            Some(cell) => {
                let style = if cell.was.is_some() { CHANGED } else { PLAIN };
                row.cell(&text(cell, width - GUTTER), *width, style)
            }
            None => row.gap(*width),
        })
    }
}

fn find<'a>(row: &'a RowChange, column: &str) -> Option<&'a Cell> {
    row.cells.iter().find(|cell| cell.column == column)
}

/// When both values cannot fit, each gets its share, starting near where they first differ.
fn text(cell: &Cell, room: usize) -> String {
    let now = words::value(&cell.value);
    let Some(was) = cell.was.as_ref().map(words::value) else { return now };
    let (room, width) = (room.saturating_sub(3), |text: &str| Shown::line(text).width());
    if width(&was) + width(&now) <= room {
        return format!("{was} → {now}");
    }
    let alike = was.chars().zip(now.chars()).take_while(|(a, b)| a == b).count();
    let from_difference = |text: &str| match alike.saturating_sub(CONTEXT_CHARACTERS.min(room / 8)) {
        skip if alike + 2 > room / 2 && skip > 1 => {
            format!("…{}", text.chars().skip(skip).collect::<String>())
        }
        _ => text.to_owned(),
    };
    let (was, now) = (from_difference(&was), from_difference(&now));
    let was = Shown::line(&was).fit((room / 2).max(room.saturating_sub(width(&now))));
    format!("{was} → {}", Shown::line(&now).fit(room - was.width()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_cell_still_shows_where_the_values_differ() {
        let value = |end: &str| Some(format!("{}{end}", "the same start ".repeat(5)));
        let cell = Cell { column: "c".into(), is_key: false, value: value("new"), was: Some(value("old")) };
        assert_eq!(text(&cell, 20), "…t old → …t new");
    }
}
