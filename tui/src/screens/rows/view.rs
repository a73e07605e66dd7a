//! Draws the rows screen.

use std::collections::BTreeSet;

use ratatui::text::Line;
use recant_shared::id::RelationId;
use recant_shared::session::{Selection, TableChanges};

use super::Rows;
use crate::screens::grid::Grid;
use crate::sessions::words;
use crate::store::{Cached, Member};
use crate::ui::{ALARM, PLAIN, QUIET, Row, STRONG, Size, counting_rule, rule, wrapped};

const TABLES_SHOWN: usize = 4;
/// The transaction, two rules and the column headings.
const FIXED_LINES: usize = 4;

/// `[x] public.orders  300 updated, not named by the statement`.
pub fn table_line(
    start: Row,
    table: &TableChanges,
    member: &Member,
    selection: &Selection,
    expected: &BTreeSet<RelationId>,
) -> Row {
    let covered = selection.rows_included_of(member.xid, member.writer, table);
    let expected = expected.contains(&table.relation);
    (start
        .cell(words::checkbox(covered, table.rows()), 4, PLAIN)
        .text(&table.table.to_string(), STRONG)
        .gap(2))
    .text(&words::changes(table, expected), if table.side_effect && !expected { ALARM } else { PLAIN })
}

impl Rows {
    pub(super) fn list_height(&self, size: Size) -> usize {
        size.height.saturating_sub(FIXED_LINES + self.transaction.tables.len().min(TABLES_SHOWN))
    }

    pub(super) fn lines(&self, Size { width, .. }: Size) -> Vec<Line<'static>> {
        let tables = &self.transaction.tables;
        let place = if tables.len() > TABLES_SHOWN {
            format!("table {} of {}", self.table + 1, tables.len())
        } else {
            String::new()
        };
        let mut lines = vec![
            Row::new(width).gap(1).split(&words::origin(&self.member), PLAIN, &place, QUIET),
            rule(width),
        ];
        let in_view =
            tables.iter().enumerate().skip((self.table + 1).saturating_sub(TABLES_SHOWN)).take(TABLES_SHOWN);
        lines.extend(in_view.map(|(index, table)| {
            let start = Row::item(width, index == self.table && tables.len() > 1);
            table_line(start, table, &self.member, &self.selection, &self.expected).end(false)
        }));
        lines.push(counting_rule(width, self.cursor.index + 1, self.length()));
        let absence = match (&self.page.1, &self.fetch_failed) {
            (Cached::Missing(_), None) => "Fetching these rows…".to_owned(),
            (Cached::Missing(_), Some(why)) => format!("These rows are not on this machine. {why}"),
            (Cached::Expired, _) => "These row values have expired. The counts above are kept.".to_owned(),
            _ if tables.is_empty() => "Postgres changed no rows in this transaction.".to_owned(),
            _ if self.length() == 0 && self.is_searching() => "Searching…".to_owned(),
            _ if self.length() == 0 => "No row matches the filter.".to_owned(),
            (Cached::Here(rows), _) => {
                let start = Row::new(width).gap(1).cell("undo", 5, QUIET).cell("change", 10, QUIET);
                let grid = Grid::new(rows, start.room());
                lines.push(grid.heading(start));
                lines.extend(self.cursor.visible(self.length()).zip(rows).map(|(index, row)| {
                    let (selected, mark) = (
                        index == self.cursor.index,
                        if self.marked.contains(&row.number) { "*" } else { "" },
                    );
                    let undo = format!("{}{mark}", words::checkbox(self.includes(row.number).into(), 1));
                    let start =
                        Row::item(width, selected).cell(&undo, 5, PLAIN).cell(row.kind.past(), 10, PLAIN);
                    grid.row(start, row).end(selected)
                }));
                return lines;
            }
        };
        lines.extend(wrapped(&absence, width, PLAIN));
        lines
    }
}
