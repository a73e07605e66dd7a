//! The actions of the screen beneath, why any is disabled, and a way to run one by name.

use jiff::tz::TimeZone;
use ratatui::text::Line;

use super::{Effect, Filter, Screen, padded};
use crate::store::{self, Store};
use crate::ui::keys::{self, Command, Keymap, Place};
use crate::ui::{Cursor, PLAIN, QUIET, Row, STRONG, Size, counting_rule, line};

pub struct Help {
    entries: Vec<Entry>,
    cursor: Cursor,
    filter: Filter,
}

struct Entry {
    command: Command,
    keys: String,
    help: &'static str,
    why_not: Option<&'static str>,
}

impl Help {
    pub fn on(screen: &dyn Screen, keymap: &Keymap) -> Self {
        let entries = keys::bindings(screen.place()).map(|binding| Entry {
            command: binding.command,
            keys: keymap.keys(binding).join(" "),
            help: binding.help,
            why_not: screen.why_not(binding.command),
        });
        Self { entries: entries.collect(), cursor: Cursor::default(), filter: Filter::default() }
    }

    fn shown(&self) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| self.filter.matches(entry.help)).collect()
    }
}

impl Screen for Help {
    fn place(&self) -> Place {
        Place::Help
    }

    fn title(&self) -> String {
        "Help".to_owned()
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        let length = self.shown().len();
        self.filter.count = Some((length, self.entries.len()));
        self.cursor.fit(length, size.height.saturating_sub(3));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let shown = self.shown();
        let mut lines = vec![counting_rule(width, self.cursor.index + 1, shown.len())];
        lines.extend(self.cursor.visible(shown.len()).map(|index| {
            let (entry, selected) = (shown[index], index == self.cursor.index);
            let row = Row::item(width, selected).cell(&entry.keys, 18, STRONG);
            match entry.why_not {
                Some(_) => row.text(entry.help, QUIET).text(" (off)", QUIET).end(selected),
                None => row.text(entry.help, PLAIN).end(selected),
            }
        }));
        let why_not = shown.get(self.cursor.index).and_then(|entry| entry.why_not);
        let mut lines = padded(lines, 1 + self.cursor.height());
        let legend = "An undo takes back [x] all, [-] some or [ ] none of a line. * is marked.";
        lines.extend([Line::default(), line(why_not.unwrap_or(legend), width, PLAIN)]);
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.go(command, self.shown().len());
        match command {
            Command::Open => Some(Effect::Run(self.shown().get(self.cursor.index)?.command)),
            Command::Back => Some(Effect::Close),
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        match command {
            Command::Open => Some("run it".to_owned()),
            Command::Help => Some("close".to_owned()),
            _ => None,
        }
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }
}
