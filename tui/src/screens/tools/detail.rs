//! One definition in full, and what can be said of it. It is never refreshed, so a choice is about what was read.

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::tool::{Hiding, Pin, Review};

use crate::mcp::words;
use crate::screens::Order;
use crate::screens::{Effect, Screen, button};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{CHANGED, Cursor, PLAIN, Row, STRONG, Size, wrapped};

pub struct Detail {
    pin: Pin,
    namesakes: Vec<Pin>,
    /// The first is Cancel.
    choices: Vec<(&'static str, Option<Review>)>,
    chosen: usize,
    /// With the width that it was laid out for.
    text: (Vec<Line<'static>>, Option<usize>),
    cursor: Cursor,
}

impl Detail {
    pub fn new(pin: Pin, namesakes: Vec<Pin>) -> Self {
        let is_held = pin.hidden().iter().any(|hiding| *hiding != Hiding::Flagged);
        let choice = |review| {
            let label = match review {
                Review::Accept if is_held => "Accept",
                Review::Overrule => "Overrule the flags",
                Review::ReadOnly => "It only reads",
                Review::Writes => "It writes",
                Review::Accept | Review::Forget => return None,
            };
            Some((label, Some(review)))
        };
        let choices =
            [("Cancel", None)].into_iter().chain(words::open_reviews(&pin).into_iter().filter_map(choice));
        Self {
            choices: choices.collect(),
            pin,
            namesakes,
            chosen: 0,
            text: Default::default(),
            cursor: Cursor::default(),
        }
    }

    fn compose(&self, width: usize) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for section in words::sections(&self.pin, &self.namesakes) {
            lines.extend(wrapped(&section.heading, width, STRONG));
            for line in section.lines {
                let style = if line.starts_with(['-', '+']) { CHANGED } else { PLAIN };
                lines.extend(wrapped(&format!("  {line}"), width, style));
            }
            lines.push(Line::default());
        }
        lines.pop();
        lines
    }
}

impl Screen for Detail {
    fn place(&self) -> Place {
        Place::Tool
    }

    fn title(&self) -> String {
        self.pin.label()
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        if self.text.1 != Some(size.width) {
            self.text = (self.compose(size.width), Some(size.width));
        }
        self.cursor.fit(self.text.0.len(), size.height.saturating_sub(3));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = self.cursor.page(&self.text.0, width);
        lines.push(Line::default());
        let choices = self.choices.iter().enumerate();
        lines.push(
            choices
                .fold(Row::new(width), |row, (place, (label, _))| button(row, label, place == self.chosen))
                .end(false),
        );
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.scroll(command, self.text.0.len());
        match (command, self.choices[self.chosen].1) {
            (Command::Next, _) => self.chosen = (self.chosen + 1).min(self.choices.len() - 1),
            (Command::Previous, _) => self.chosen = self.chosen.saturating_sub(1),
            (Command::Choose, Some(review)) => {
                return Some(Effect::CloseAndOrder(Order::Review(words::review_of(&self.pin, review))));
            }
            (Command::Choose | Command::Back, _) => return Some(Effect::Close),
            _ => {}
        }
        None
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Next).then(|| "next choice".to_owned())
    }
}
