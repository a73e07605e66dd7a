//! One suggestion in full.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::suggestion::Stage;

use super::{act, drawn};
use crate::screens::{Effect, Screen};
use crate::store::{self, Offered, Store};
use crate::suggestions::add_sql;
use crate::suggestions::words::{self, Part};
use crate::ui::keys::{Command, Place};
use crate::ui::{Cursor, Size};

pub struct Detail {
    offered: Offered,
    zone: TimeZone,
    /// With the width that it was laid out for.
    text: (Vec<Line<'static>>, usize),
    cursor: Cursor,
    now: Timestamp,
}

impl Detail {
    pub fn new(offered: Offered, zone: TimeZone) -> Self {
        let (text, cursor, now) = Default::default();
        Self { offered, zone, text, cursor, now }
    }
}

impl Screen for Detail {
    fn place(&self) -> Place {
        Place::Suggestion
    }

    fn title(&self) -> String {
        format!("{}  Suggestion: {}", self.offered.id.short(), words::kind(self.offered.suggestion.kind))
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        if stale {
            match store.suggestions()?.into_iter().find(|offered| offered.id == self.offered.id) {
                Some(offered) => self.offered = offered,
                None => self.offered.stage = Stage::Withdrawn,
            }
            add_sql(store, &mut self.offered)?;
        }
        if stale || self.text.1 != size.width {
            let title = Part::Heading(self.offered.suggestion.title.clone());
            self.text = (
                drawn([title].into_iter().chain(words::in_full(&self.offered, &self.zone)), size.width),
                size.width,
            );
        }
        self.cursor.fit(self.text.0.len(), size.height.saturating_sub(1));
        Ok(())
    }

    fn view(&self, size: Size, _: &TimeZone) -> Vec<Line<'static>> {
        self.cursor.page(&self.text.0, size.width)
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.scroll(command, self.text.0.len());
        if command == Command::Back { Some(Effect::Close) } else { act(command, &self.offered, self.now) }
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        super::why_not(command, Some(&self.offered))
    }

    fn label(&self, command: Command) -> Option<String> {
        super::label(command, Some(&self.offered))
    }

    fn tick(&mut self, now: Timestamp) {
        self.now = now;
    }
}
