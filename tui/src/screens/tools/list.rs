//! Every tool, with the hidden ones first.

use jiff::tz::TimeZone;
use ratatui::style::Style;
use ratatui::text::Line;
use recant_shared::problem::Problem;
use recant_shared::tool::{Hiding, Pin};

use crate::mcp::words;
use crate::screens::{Effect, Filter, Reply, Request, Route, Screen, padded};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, Size, line, rule, wrapped};

const PREVIEW_LINES: usize = 7;

#[derive(Default)]
pub struct List {
    /// What the server last said, once it has said anything.
    pins: Option<Result<Vec<Pin>, Problem>>,
    /// Indexes of those that match the filter.
    shown: Vec<usize>,
    /// How far the log's news of pins had got when the server was last asked.
    asked_at: Option<u64>,
    is_outdated: bool,
    cursor: Cursor,
    filter: Filter,
}

impl List {
    fn all(&self) -> &[Pin] {
        self.pins.as_ref().and_then(|pins| pins.as_deref().ok()).unwrap_or_default()
    }

    fn selected(&self) -> Option<&Pin> {
        self.all().get(*self.shown.get(self.cursor.index)?)
    }

    /// The selection follows its tool, whatever `change` does.
    fn arrange(&mut self, change: impl FnOnce(&mut Self)) {
        let selected = self.selected().map(|pin| pin.id);
        change(self);
        let (all, filter) = (self.all(), &self.filter);
        let matches =
            |&index: &usize| filter.matches(&format!("{} {}", all[index].label(), words::state(&all[index])));
        let mut shown: Vec<usize> = (0..all.len()).filter(matches).collect();
        shown.sort_by_key(|&index| all[index].hidden().is_empty());
        let (place, count) = (shown.iter().position(|&index| Some(all[index].id) == selected), all.len());
        (self.cursor.index, self.filter.count, self.shown) =
            (place.unwrap_or(0), Some((shown.len(), count)), shown);
    }

    fn row(&self, place: usize, width: usize) -> Line<'static> {
        let (pin, is_selected) = (&self.all()[self.shown[place]], place == self.cursor.index);
        let style = if pin.hidden().is_empty() { PLAIN } else { ALARM };
        columns(Row::item(width, is_selected), [&pin.label(), words::effect(pin)], PLAIN)
            .text(&words::state(pin), style)
            .end(is_selected)
    }

    fn preview(&self, pin: &Pin) -> Vec<String> {
        let mut lines = Vec::new();
        for hiding in pin.hidden() {
            match hiding {
                Hiding::Flagged => lines.extend(pin.offered().flags.iter().take(2).flat_map(words::flag)),
                Hiding::Unreviewed => {
                    lines.push("Strict mode hides it until a person accepts it.".to_owned())
                }
                Hiding::Changed => {
                    let diff = words::diff(&pin.pinned.text, &pin.offered().text);
                    lines.extend(diff.into_iter().filter(|line| line.starts_with(['-', '+'])).take(4));
                }
            }
        }
        lines.extend(words::standing(pin, self.all()));
        lines
    }
}

fn columns(start: Row, [tool, effect]: [&str; 2], style: Style) -> Row {
    let tool_columns = start.room().saturating_sub(36).clamp(12, 70);
    start.cell(tool, tool_columns, style).cell(effect, 9, style)
}

impl Screen for List {
    fn place(&self) -> Place {
        Place::Tools
    }

    fn title(&self) -> String {
        "Tools".to_owned()
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        if stale {
            let changes = store.pin_changes()?;
            self.is_outdated |= self.asked_at.replace(changes) != Some(changes);
        }
        if self.filter.take_change() {
            self.arrange(|_| {});
        }
        self.cursor.fit(self.shown.len(), size.height.saturating_sub(3 + PREVIEW_LINES));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = vec![rule(width)];
        match (&self.pins, self.selected()) {
            (None, _) => lines.push(line("Asking the server…", width, PLAIN)),
            (Some(Err(problem)), _) => {
                lines.extend(wrapped(&format!("Tools need the server. {problem}"), width, ALARM));
                lines.extend(problem.hint.iter().flat_map(|hint| wrapped(hint, width, PLAIN)));
            }
            (_, None) if self.all().is_empty() => lines.extend(wrapped(words::NO_TOOLS, width, PLAIN)),
            (_, None) => lines.push(line("No tool matches the filter.", width, PLAIN)),
            (_, Some(selected)) => {
                lines.push(
                    columns(Row::item(width, false), ["tool", "effect"], QUIET)
                        .text("state", QUIET)
                        .end(false),
                );
                lines.extend(self.cursor.visible(self.shown.len()).map(|place| self.row(place, width)));
                lines = padded(lines, 2 + self.cursor.height());
                lines.push(rule(width));
                lines.extend(
                    self.preview(selected).iter().take(PREVIEW_LINES).map(|text| line(text, width, PLAIN)),
                );
            }
        }
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.go(command, self.shown.len());
        match command {
            Command::Open => {
                let pin = self.selected()?;
                let namesakes = self.all().iter().filter(|other| other.name == pin.name).cloned().collect();
                Some(Effect::Open(Route::Tool { pin: pin.clone().into(), namesakes }))
            }
            Command::Back => Some(Effect::Close),
            _ => None,
        }
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        (command == Command::Open && self.selected().is_none()).then_some("There is no tool to open.")
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Open).then(|| "review".to_owned())
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }

    fn take_request(&mut self) -> Option<Request> {
        std::mem::take(&mut self.is_outdated).then_some(Request::Pins)
    }

    fn hear(&mut self, reply: &Reply) {
        match reply {
            Reply::Pins(pins) => self.arrange(|list| list.pins = Some(pins.clone())),
            Reply::Ordered(_) => self.is_outdated = true,
            Reply::Synced(Ok(())) => self.is_outdated |= matches!(self.pins, Some(Err(_))),
            _ => {}
        }
    }
}
