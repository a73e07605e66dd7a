//! Scrolls through a document, wrapped so that nothing is cut off.

use jiff::tz::TimeZone;
use ratatui::text::Line;

use super::document::Paragraphs;
use super::{Document, Effect, Filter, Screen};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{Cursor, Size, wrapped};

pub struct Pager {
    document: Document,
    paragraphs: Paragraphs,
    lines: Vec<Line<'static>>,
    width: usize,
    cursor: Cursor,
    filter: Filter,
}

impl Pager {
    pub fn new(document: Document) -> Self {
        let (paragraphs, cursor, filter) = Default::default();
        Self { document, paragraphs, lines: vec![], width: 0, cursor, filter }
    }
}

impl Screen for Pager {
    fn place(&self) -> Place {
        Place::Text
    }

    fn title(&self) -> String {
        self.document.title()
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        if stale {
            self.paragraphs = self.document.read(store)?;
        }
        if self.filter.take_change() || stale || self.width != size.width {
            let all = self
                .paragraphs
                .all
                .iter()
                .filter(|(text, _)| self.filter.text.is_empty() || !text.is_empty());
            let shown: Vec<_> = all.clone().filter(|(text, _)| self.filter.matches(text)).collect();
            self.filter.count = Some((shown.len(), all.count()));
            self.lines =
                shown.into_iter().flat_map(|(text, style)| wrapped(text, size.width, *style)).collect();
            self.width = size.width;
        }
        self.cursor.fit(self.lines.len(), size.height.saturating_sub(1));
        Ok(())
    }

    fn view(&self, size: Size, _: &TimeZone) -> Vec<Line<'static>> {
        self.cursor.page(&self.lines, size.width)
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.scroll(command, self.lines.len());
        match command {
            Command::Back => Some(Effect::Close),
            Command::Copy => {
                let shown = self.paragraphs.all.iter().filter(|(text, _)| self.filter.matches(text));
                Some(Effect::Copy(shown.map(|(text, _)| text.as_str()).collect::<Vec<_>>().join("\n")))
            }
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Copy).then(|| "copy".to_owned())
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }
}
