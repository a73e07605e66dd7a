//! Those that wait come first. Deciding one moves it down, and leaves the next under the cursor.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::suggestion::{Proposal, Stage};

use super::{act, drawn};
use crate::rules::replayed;
use crate::screens::{Effect, Filter, Request, Route, Screen, padded};
use crate::store::{self, Offered, Store};
use crate::suggestions::words::{self, Part};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, Size, counting_rule, labelled_rule, rule, wrapped};

/// The list has this much of the screen at most, and the selected one has the rest.
const MOST_ROWS_IN_TEN: usize = 3;

#[derive(Default)]
pub struct List {
    shown: Vec<Offered>,
    cursor: Cursor,
    filter: Filter,
    now: Timestamp,
}

impl List {
    fn selected(&self) -> Option<&Offered> {
        self.shown.get(self.cursor.index)
    }

    fn rank(&self, offered: &Offered) -> u8 {
        match offered.stage {
            _ if offered.is_open(self.now) || offered.refusal.is_some() => 0,
            Stage::Accepted { .. } if offered.suggestion.proposal != Proposal::Advice => 1,
            Stage::Snoozed { .. } | Stage::Promoted { .. } => 2,
            _ => 3,
        }
    }

    fn read(&mut self, store: &Store) -> store::Result<()> {
        let before = self.selected().map(|offered| (offered.id, self.rank(offered)));
        let mut all = store.suggestions()?;
        let count = all.len();
        all.retain(|offered| self.filter.matches(&self.columns(offered).join(" ")));
        all.sort_by_key(|offered| self.rank(offered));
        let stays = |offered: &Offered| {
            before.is_some_and(|(id, rank)| id == offered.id && (rank > 0 || self.rank(offered) == 0))
        };
        let last_waiting = all.iter().rposition(|offered| self.rank(offered) == 0).unwrap_or(0);
        self.cursor.index = all.iter().position(stays).unwrap_or(self.cursor.index.min(last_waiting));
        (self.filter.count, self.shown) = (Some((all.len(), count)), all);
        Ok(())
    }

    fn columns<'a>(&self, offered: &'a Offered) -> [&'a str; 3] {
        [words::stage(offered, self.now), words::kind(offered.suggestion.kind), &offered.suggestion.title]
    }

    fn row(&self, index: usize, width: usize) -> Line<'static> {
        let (offered, is_selected) = (&self.shown[index], index == self.cursor.index);
        let ([stage, kind, title], style) =
            (self.columns(offered), if self.rank(offered) > 1 { QUIET } else { PLAIN });
        let row = Row::item(width, is_selected).cell(
            stage,
            11,
            if offered.refusal.is_some() { ALARM } else { style },
        );
        row.cell(kind, 12, style).text(title, style).end(is_selected)
    }
}

fn preview(offered: &Offered, zone: &TimeZone) -> Vec<Part> {
    let (mut parts, suggestion) = (words::summary(offered, zone), &offered.suggestion);
    if suggestion.proposal != Proposal::Advice {
        parts.push(Part::Heading(format!("Replayed, it {}.", replayed::extent(&suggestion.replay))));
        let changes = suggestion.replay.changes.iter().take(2);
        parts.extend(changes.map(|change| Part::Figures(format!("  {}", replayed::headline(change)))));
        parts.extend(
            words::diff(&suggestion.diff)
                .filter(|line| line.text().starts_with(['+', '-']) && line.text().len() > 1),
        );
    }
    parts
}

impl Screen for List {
    fn place(&self) -> Place {
        Place::Suggestions
    }

    fn title(&self) -> String {
        "Suggestions".to_owned()
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        if self.filter.take_change() || stale {
            self.read(store)?;
        }
        self.cursor.fit(self.shown.len(), self.shown.len().min(size.height * MOST_ROWS_IN_TEN / 10));
        Ok(())
    }

    fn view(&self, Size { width, height }: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = vec![counting_rule(width, self.cursor.index + 1, self.shown.len())];
        let Some(selected) = self.selected() else {
            let text =
                if self.filter.text.is_empty() { words::NONE } else { "No suggestion matches the filter." };
            return [lines, wrapped(text, width, PLAIN)].concat();
        };
        lines.extend(self.cursor.visible(self.shown.len()).map(|index| self.row(index, width)));
        let (mut lines, preview) =
            (padded(lines, 1 + self.cursor.height()), drawn(preview(selected, zone), width));
        let is_cut = lines.len() + 1 + preview.len() > height;
        lines.push(if is_cut { labelled_rule(width, "open it to read the rest") } else { rule(width) });
        [lines, preview].concat()
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.go(command, self.shown.len());
        match command {
            Command::Open => Some(Effect::Open(Route::Suggestion(self.selected()?.clone().into()))),
            Command::Refresh => Some(Effect::Request(Request::Refresh)),
            Command::Back => Some(Effect::Close),
            _ => act(command, self.selected()?, self.now),
        }
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        super::why_not(command, self.selected())
    }

    fn label(&self, command: Command) -> Option<String> {
        super::label(command, self.selected())
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }

    fn tick(&mut self, now: Timestamp) {
        self.now = now;
    }
}
