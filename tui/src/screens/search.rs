//! A search through every session. The filter is its query, and hits appear as they are found.

use jiff::tz::TimeZone;
use ratatui::text::Line;

use super::{Effect, Filter, Route, Screen, padded};
use crate::dates;
use crate::search::{Hit, Query, Search};
use crate::sessions::words;
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, Size, counting_rule, line, rule, wrapped};

const MOST_HITS: usize = 1000;
const DETAIL_LINES: usize = 5;
const HOW: &str = "Search every session, for example:\n\n  \
    table:orders id=42     who changed this row\n  \
    table:orders           every change to a table\n  \
    kim@example.com        text in a value or in an agent's statement";

pub struct Results {
    search: Search,
    filter: Filter,
    cursor: Cursor,
}

impl Results {
    pub fn new() -> Self {
        Self {
            search: Search::new(Query::default(), MOST_HITS),
            filter: Filter::default(),
            cursor: Cursor::default(),
        }
    }

    fn selected(&self) -> Option<&Hit> {
        self.search.hits.get(self.cursor.index)
    }
}

impl Screen for Results {
    fn place(&self) -> Place {
        Place::Search
    }

    fn title(&self) -> String {
        "Search".to_owned()
    }

    fn load(&mut self, store: &Store, size: Size, _stale: bool) -> store::Result<()> {
        if self.filter.take_change() {
            (self.search, self.cursor) =
                (Search::new(Query::parse(&self.filter.text), MOST_HITS), Cursor::default());
        }
        // A failure would otherwise come back at every frame.
        self.search.step(store).inspect_err(|_| self.search = Search::new(Query::default(), MOST_HITS))?;
        self.filter.count = self.search.is_done().then_some((self.search.hits.len(), self.search.searched));
        self.cursor.fit(self.search.hits.len(), size.height.saturating_sub(3 + DETAIL_LINES));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let (hits, shortfalls) = (&self.search.hits, self.search.shortfalls());
        let shortfalls = shortfalls.iter().map(|shortfall| line(shortfall, width, ALARM));
        let Some(selected) = self.selected() else {
            let empty = match self.search.is_done() {
                _ if Query::parse(&self.filter.text).is_empty() => HOW,
                true => "No recorded change matches.",
                false => "Searching…",
            };
            return [rule(width)].into_iter().chain(wrapped(empty, width, PLAIN)).chain(shortfalls).collect();
        };
        let heading = Row::new(width)
            .gap(1)
            .cell("session", 8, QUIET)
            .cell("time", 13, QUIET)
            .cell("writer", 14, QUIET);
        let mut lines = vec![
            counting_rule(width, self.cursor.index + 1, hits.len()),
            heading.text("what", QUIET).end(false),
        ];
        lines.extend(self.cursor.visible(hits.len()).map(|place| {
            let (hit, is_selected) = (&hits[place], place == self.cursor.index);
            Row::item(width, is_selected)
                .cell(&hit.session.short(), 8, PLAIN)
                .cell(&dates::time(hit.member.committed_at, zone, "%b %d %H:%M"), 13, PLAIN)
                .cell(&hit.writer(), 14, PLAIN)
                .text(&hit.gist(), PLAIN)
                .end(is_selected)
        }));
        let mut lines = padded(lines, 2 + self.cursor.height());
        lines.extend([rule(width), line(&words::origin(&selected.member), width, PLAIN)]);
        lines.extend(selected.statement.iter().map(|sql| line(&words::gist(sql), width, QUIET)));
        lines.extend(shortfalls);
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.go(command, self.search.hits.len());
        match command {
            Command::Open => {
                let Hit { session, member, .. } = self.selected()?;
                Some(Effect::Open(Route::Rows { session: *session, member: member.clone() }))
            }
            Command::Back => Some(Effect::Close),
            _ => None,
        }
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        (command == Command::Open && self.selected().is_none()).then_some("Nothing has been found to open.")
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Filter).then(|| "search".to_owned())
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }

    fn is_busy(&self) -> bool {
        !self.search.is_done()
    }
}
