//! An undo: its preview, the choice to go on, and the outcome.

use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::api::{NewUndo, UndoOptions, UndoReport, UndoState};
use recant_shared::id::UndoId;
use recant_shared::problem::Problem;
use recant_shared::text::counted;

use super::{Effect, Reply, Request, Screen, button};
use crate::screens::trouble;
use crate::store::{self, Store, Summary};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, Row, STRONG, Size, wrapped};
use crate::undo::{ops, words};

pub struct Undo {
    summary: Summary,
    options: UndoOptions,
    phase: Phase,
    /// Whether the highlight has been moved off Cancel, where every phase starts it.
    going_on: bool,
    text: Vec<Line<'static>>,
    cursor: Cursor,
}

enum Phase {
    Planning,
    Preview { report: UndoReport, seen: u64 },
    Sent,
    Done(Result<UndoReport, Problem>),
}

/// The choice beside Cancel.
enum Offer {
    Apply,
    SkipConflicts,
    Discard,
    AcceptGaps,
    AcceptRestore,
    PreviewAgain,
}

impl Undo {
    pub fn new(summary: Summary) -> Self {
        let (options, cursor) = Default::default();
        Self { summary, options, phase: Phase::Planning, going_on: false, text: vec![], cursor }
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.going_on, self.cursor) = (phase, false, Cursor::default());
    }

    fn offer(&self) -> Option<(Offer, String)> {
        Some(match &self.phase {
            Phase::Preview { report, .. } if report.state == UndoState::Planned => {
                (Offer::Apply, format!("Undo {} in {}", words::extent(report), self.summary.database))
            }
            Phase::Preview { report, .. } if ops::can_skip(report, self.options) => (
                Offer::SkipConflicts,
                format!(
                    "Skip {} and preview the rest",
                    counted(report.conflict_count - report.discard_count, "row")
                ),
            ),
            Phase::Preview { report, .. } if ops::can_discard(report, self.options) => (
                Offer::Discard,
                format!("Give up the values in {} and preview", counted(report.discard_count, "row")),
            ),
            Phase::Preview { report, .. } if ops::can_accept(report, self.options, &self.summary.gaps) => {
                (Offer::AcceptGaps, "Accept the gaps and preview the rest".to_owned())
            }
            Phase::Preview { report, .. } if ops::can_accept_restore(report) => {
                (Offer::AcceptRestore, "It was not undone: preview".to_owned())
            }
            Phase::Done(Ok(report)) if report.state == UndoState::Refused => {
                (Offer::PreviewAgain, "Preview again".to_owned())
            }
            _ => return None,
        })
    }

    fn take(&mut self, offer: Offer) -> Request {
        let session = self.summary.id;
        match (offer, &self.phase) {
            (Offer::Apply, Phase::Preview { report, seen }) => {
                let undo = NewUndo {
                    id: UndoId::random(),
                    options: self.options,
                    plan: Some(report.plan),
                    seen: *seen,
                };
                self.enter(Phase::Sent);
                return Request::Apply(session, undo);
            }
            (Offer::SkipConflicts, _) => self.options.skip_conflicts = true,
            (Offer::Discard, _) => self.options.discard = true,
            (Offer::AcceptGaps, _) => self.options.accept_gaps = true,
            (Offer::AcceptRestore, _) => self.options.accept_restore = true,
            _ => {}
        }
        self.enter(Phase::Planning);
        Request::Preview(session, self.options)
    }

    fn compose(&self, width: usize) -> Vec<Line<'static>> {
        let report = match &self.phase {
            Phase::Planning => {
                return wrapped(
                    "Working out what an undo would change. Nothing is changed yet…",
                    width,
                    PLAIN,
                );
            }
            Phase::Sent => {
                return wrapped("Undoing, in one transaction: all of it or nothing…", width, PLAIN);
            }
            Phase::Done(Err(problem)) => return trouble(problem, width),
            Phase::Preview { report, .. } | Phase::Done(Ok(report)) => report,
        };
        let mut lines = wrapped(&words::headline(report), width, STRONG);
        lines.extend(report.refusal.iter().flat_map(|refusal| match self.offer() {
            // The hint names a flag for what the choice below does.
            Some(_) => wrapped(&refusal.message, width, ALARM),
            None => trouble(refusal, width),
        }));
        lines.push(Line::default());
        let gaps = self.summary.gaps.iter().map(|gap| format!("Not covered: {gap}"));
        let afterwards =
            report.undo_session.map(|undo| format!("To take this back, undo session {}.", undo.short()));
        for detail in words::details(report).into_iter().chain(gaps).chain(afterwards) {
            lines.extend(wrapped(&detail.replace('\n', "\\n"), width, PLAIN));
        }
        lines
    }
}

impl Screen for Undo {
    fn place(&self) -> Place {
        Place::Undo
    }

    fn title(&self) -> String {
        format!("{}  Undo {} on {}", self.summary.id.short(), self.summary.agent, self.summary.database)
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        self.text = self.compose(size.width);
        self.cursor.fit(self.text.len(), size.height.saturating_sub(3));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = self.cursor.page(&self.text, width);
        lines.push(Line::default());
        let row = match (&self.phase, self.offer()) {
            (Phase::Sent, _) => Row::new(width),
            (_, Some((_, label))) => {
                button(button(Row::new(width), "Cancel", !self.going_on).gap(2), &label, self.going_on)
            }
            (Phase::Planning, None) => button(Row::new(width), "Cancel", true),
            (_, None) => button(Row::new(width), "Close", true),
        };
        lines.push(row.end(false));
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.cursor.scroll(command, self.text.len());
        match (command, self.offer()) {
            (Command::Next, _) => self.going_on = true,
            (Command::Previous, _) => self.going_on = false,
            (Command::Choose, Some((offer, _))) if self.going_on => {
                return Some(Effect::Request(self.take(offer)));
            }
            (Command::Choose | Command::Back, _) => return Some(Effect::Close),
            _ => {}
        }
        None
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        match (command, &self.phase) {
            (Command::Choose | Command::Back | Command::Quit, Phase::Sent) => {
                Some("The undo is running. Ctrl-C stops waiting for it, but does not stop it.")
            }
            (Command::Next | Command::Previous, _) if self.offer().is_none() => {
                Some("There is no other choice.")
            }
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        match command {
            Command::Next if self.offer().is_none() => Some(String::new()),
            Command::Next => Some("next choice".to_owned()),
            _ => None,
        }
    }

    fn hear(&mut self, reply: &Reply) {
        match (reply, &self.phase) {
            (Reply::Preview(session, options, outcome), Phase::Planning)
                if (*session, *options) == (self.summary.id, self.options) =>
            {
                self.enter(match outcome.clone() {
                    Ok((report, seen)) => Phase::Preview { report, seen },
                    Err(problem) => Phase::Done(Err(problem)),
                });
            }
            (Reply::Applied(outcome), Phase::Sent) => self.enter(Phase::Done(outcome.clone())),
            _ => {}
        }
    }
}
