//! Every session, with those that need attention first. Only those in view are read.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::id::SessionId;
use recant_shared::text::{counted, grouped};

use super::matching::Matching;
use super::{Effect, Filter, Route, Screen, agent_of, on_session, padded, why_no_undo};
use crate::dates;
use crate::sessions::words;
use crate::store::{self, Counts, Store, Summary};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, Size, labelled_rule, line, rule, wrapped};

const FIRST_STEPS: &str = "No sessions yet. In another terminal:\n\n  \
    recant up                  start a local server\n  \
    recant db add NAME URL     add the database that your agent works on\n  \
    recant watch -- COMMAND    run the agent\n\n\
    To review on a team's server instead: recant login URL";
const SUMMARY_LINES: usize = 4;

#[derive(Default)]
pub struct List {
    counts: Counts,
    /// While there is a filter.
    matching: Option<Matching>,
    /// The sessions in view, and their places in the list.
    in_view: Vec<Summary>,
    places: Range<usize>,
    /// That takes the store, so it waits for the next load.
    is_to_mark_all: bool,
    marked: BTreeSet<SessionId>,
    /// How much of the log had been read when the first was marked. What comes later has not been reviewed.
    marked_at: u64,
    seen: u64,
    cursor: Cursor,
    filter: Filter,
    /// What to select once the sessions have been read.
    start: Option<SessionId>,
}

impl List {
    pub fn at(start: Option<SessionId>) -> Self {
        Self { start, ..Self::default() }
    }

    fn selected(&self) -> Option<&Summary> {
        self.in_view.get(self.cursor.index.checked_sub(self.places.start)?)
    }

    fn length(&self) -> usize {
        self.matching.as_ref().map_or(self.counts.sessions, |matching| matching.sessions.len())
    }

    fn ids(&self, store: &Store, places: Range<usize>) -> store::Result<Vec<SessionId>> {
        match &self.matching {
            Some(matching) => Ok(matching.sessions.get(places).unwrap_or_default().to_vec()),
            None => store.listed(places),
        }
    }

    fn read(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        if std::mem::take(&mut self.is_to_mark_all) {
            self.mark(self.ids(store, 0..self.length())?.into_iter().collect());
        }
        let (selected, is_refiltered) =
            (self.selected().map(|session| session.id).or(self.start.take()), self.filter.take_change());
        if stale {
            (self.counts, self.seen) = (store.counts()?, store.status()?.entries);
        }
        if is_refiltered {
            self.matching = (!self.filter.text.is_empty()).then(|| Matching::start(store)).transpose()?;
        }
        let has_changed = stale || is_refiltered || self.is_busy();
        if has_changed {
            let same = match &mut self.matching {
                Some(matching) => {
                    matching.step(store, &self.filter, stale && !is_refiltered)?;
                    matching.sessions.iter().position(|&id| Some(id) == selected)
                }
                None => selected.map(|id| store.place_in_list(id)).transpose()?.flatten(),
            };
            // With none selected, keys have taken the cursor out of what was read.
            if selected.is_some() {
                self.cursor.index = same.unwrap_or(0);
            }
            self.filter.count = (!self.is_busy()).then_some((self.length(), self.counts.sessions));
        }
        self.cursor.fit(self.length(), size.height.saturating_sub(2 + SUMMARY_LINES));
        let places = self.cursor.visible(self.length());
        if has_changed || places != self.places {
            (self.in_view, self.places) = (store.summaries_of(&self.ids(store, places.clone())?)?, places);
        }
        Ok(())
    }

    /// Unmarks them instead if all are marked.
    fn mark(&mut self, sessions: BTreeSet<SessionId>) {
        if self.marked.is_empty() {
            self.marked_at = self.seen;
        }
        self.marked = if sessions.is_subset(&self.marked) {
            &self.marked - &sessions
        } else {
            &self.marked | &sessions
        };
    }
}

impl Screen for List {
    fn place(&self) -> Place {
        Place::Sessions
    }

    fn title(&self) -> String {
        "Sessions".to_owned()
    }

    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()> {
        store.snapshot(|| self.read(store, size, stale))
    }

    fn is_busy(&self) -> bool {
        self.matching.as_ref().is_some_and(Matching::is_busy)
    }

    fn view(&self, Size { width, .. }: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = vec![match self.counts.needing_attention as u64 {
            0 => rule(width),
            1 => labelled_rule(width, "1 needs attention"),
            many => labelled_rule(width, &format!("{} need attention", grouped(many))),
        }];
        let Some(selected) = self.selected() else {
            let empty = match self.counts.sessions {
                0 => FIRST_STEPS,
                _ if self.is_busy() => "Looking…",
                _ => "No session matches the filter.",
            };
            lines.extend(wrapped(empty, width, PLAIN));
            return lines;
        };
        let spare = width.saturating_sub(80);
        let (agent_columns, state_columns) = (16 + (spare / 2).min(24), 12 + (spare / 4).min(12));
        let heading = Row::new(width).gap(3).cell("id", 7, QUIET).cell("opened", 13, QUIET);
        let heading = heading.cell("agent", agent_columns, QUIET).cell("state", state_columns, QUIET);
        lines.push(heading.text("verdict", QUIET).end(false));
        lines.extend(self.places.clone().zip(&self.in_view).map(|(place, session)| {
            let is_selected = place == self.cursor.index;
            let (alert, style) = if session.needs_attention { ("!", ALARM) } else { (" ", PLAIN) };
            Row::item(width, is_selected)
                .text(alert, style)
                .text(if self.marked.contains(&session.id) { "*" } else { " " }, PLAIN)
                .cell(&session.id.short(), 7, PLAIN)
                .cell(&dates::time(session.opened_at, zone, "%b %d %H:%M"), 13, PLAIN)
                .cell(&format!("{} on {}", session.agent, session.database), agent_columns, PLAIN)
                .cell(words::standing(session)[0], state_columns, PLAIN)
                .text(&words::verdict(session), style)
                .end(is_selected)
        }));
        let mut lines = padded(lines, 2 + self.cursor.height());
        lines.push(rule(width));
        let state = words::standing(selected).join(", ");
        lines.push(line(&format!("{} on {}: {state}", selected.agent, selected.database), width, PLAIN));
        lines.push(line(&words::sentence(&words::headline(selected)), width, PLAIN));
        let extras = [
            (selected.gaps.len() as u64, "gap", ""),
            (selected.other_transactions, "transaction", " by other writers"),
            (selected.note_count, "note", ""),
            (selected.pending, "decision", " pending"),
        ];
        let extras = extras
            .iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, rest)| counted(*count, noun) + rest);
        lines.push(line(&extras.collect::<Vec<_>>().join(", "), width, QUIET));
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.go(command, self.length());
        match command {
            Command::Open => Some(Effect::Open(Route::Session(self.selected()?.id))),
            Command::Mark => {
                self.mark([self.selected()?.id].into());
                self.cursor.go(Command::Down, self.length());
                None
            }
            Command::MarkAll => {
                self.is_to_mark_all = true;
                None
            }
            Command::Back => {
                self.marked.clear();
                None
            }
            Command::Reviewed if !self.marked.is_empty() => Some(Effect::MarkReviewed {
                sessions: Vec::from_iter(std::mem::take(&mut self.marked)),
                seen: self.marked_at,
            }),
            _ => on_session(command, self.selected()?, self.seen),
        }
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        use Command::{Calls, Copy, Info, Note, Open, Reviewed, Undo};
        match (command, self.selected()) {
            (Open | Undo | Reviewed | Note | Info | Calls | Copy, None) => {
                Some("There is no session to act on.")
            }
            (Undo, Some(session)) => why_no_undo(session),
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        match (command, self.marked.len()) {
            (Command::Back, 0) | (Command::Note, _) => Some(String::new()),
            (Command::Back, _) => Some("unmark".to_owned()),
            (Command::Reviewed, marked @ 1..) => Some(format!("{} reviewed", grouped(marked as u64))),
            _ => None,
        }
    }

    fn agent(&self) -> Option<&str> {
        self.selected().and_then(agent_of)
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        Some(&mut self.filter)
    }
}
