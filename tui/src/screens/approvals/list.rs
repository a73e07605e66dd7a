//! The approvals that are waiting, oldest first.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_shared::gate::Approval;
use recant_shared::id::ApprovalId;
use recant_shared::problem::Problem;
use recant_shared::text::counted;

use crate::approvals::words;
use crate::screens::{Effect, Question, Reply, Route, Screen, padded};
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, STRONG, Size, line, rule, wrapped};

const ABOUT: &str = "When the rules hold an agent's statement, it appears here and the bell rings. \
    Rules hold nothing until they are enforced: recant rules enforce";
const PREVIEW_LINES: usize = 8;

#[derive(Default)]
pub struct List {
    approvals: Vec<Approval>,
    /// The selected one stays when it ends, so that a key meant for it cannot reach another.
    ended: Option<ApprovalId>,
    /// Whether the server could be asked, once that is known.
    heard: Option<Result<(), Problem>>,
    cursor: Cursor,
    now: Timestamp,
}

impl List {
    fn selected(&self) -> Option<&Approval> {
        self.approvals.get(self.cursor.index)
    }

    fn follow(&mut self, waiting: &[Approval]) {
        let selected = self.selected().cloned();
        (self.approvals, self.ended) = (waiting.to_vec(), None);
        let Some(selected) = selected else { return };
        if let Some(place) = waiting.iter().position(|approval| approval.id == selected.id) {
            self.cursor.index = place;
        } else {
            self.cursor.index = waiting.partition_point(|approval| approval.asked_at < selected.asked_at);
            self.ended = Some(selected.id);
            self.approvals.insert(self.cursor.index, selected);
        }
    }

    fn go(&mut self, movement: Command) {
        self.cursor.go(movement, self.approvals.len());
        let ended = self.approvals.iter().position(|approval| Some(approval.id) == self.ended);
        if let Some(place) = ended.filter(|&place| place != self.cursor.index) {
            self.approvals.remove(place);
            self.cursor.index -= usize::from(place < self.cursor.index);
            self.ended = None;
        }
    }

    fn row(&self, place: usize, width: usize) -> Line<'static> {
        let (approval, is_selected) = (&self.approvals[place], place == self.cursor.index);
        let (left, style) = match self.ended {
            Some(id) if id == approval.id => ("ended".to_owned(), QUIET),
            _ => (words::until(approval.expires_at, self.now), PLAIN),
        };
        let cells = [&approval.id.short(), &left, &words::asker(approval), &words::rows(approval)];
        let start = columns(Row::item(width, is_selected), cells.map(String::as_str), style);
        start.text(approval.summary.as_deref().unwrap_or_default(), style).end(is_selected)
    }

    fn preview(&self, approval: &Approval, width: usize) -> Vec<Line<'static>> {
        if self.ended == Some(approval.id) {
            return vec![line("It is no longer waiting. Open it to see what became of it.", width, PLAIN)];
        }
        let mut effect = words::effect(approval);
        let room = PREVIEW_LINES - 3;
        if effect.lines.len() > room {
            let hidden = effect.lines.split_off(room - 1).len();
            effect.lines.push(format!("and {}", counted(hidden as u64, "more change")));
        }
        let standing = format!("{}: {}", words::asker(approval), words::standing(approval, self.now));
        let start = [(standing, PLAIN), (words::why(approval, None), PLAIN), (effect.heading, STRONG)];
        let counts = effect.lines.into_iter().map(|count| (format!("  {count}"), PLAIN));
        start.into_iter().chain(counts).map(|(text, style)| line(&text, width, style)).collect()
    }
}

fn columns(start: Row, [id, left, asker, rows]: [&str; 4], style: ratatui::style::Style) -> Row {
    let asker_columns = 19 + (start.room().saturating_sub(80) / 3).min(24);
    start
        .cell(id, 7, style)
        .right(left, 5, style)
        .gap(2)
        .cell(asker, asker_columns, style)
        .right(rows, 7, style)
        .gap(2)
}

impl Screen for List {
    fn place(&self) -> Place {
        Place::Approvals
    }

    fn title(&self) -> String {
        "Approvals".to_owned()
    }

    fn load(&mut self, _: &Store, size: Size, _: bool) -> store::Result<()> {
        self.cursor.fit(self.approvals.len(), size.height.saturating_sub(3 + PREVIEW_LINES));
        Ok(())
    }

    fn view(&self, Size { width, .. }: Size, _: &TimeZone) -> Vec<Line<'static>> {
        let mut lines = vec![rule(width)];
        match (&self.heard, self.selected()) {
            (None, _) => lines.push(line("Asking the server…", width, PLAIN)),
            (Some(Err(problem)), _) => {
                lines.extend(wrapped(&format!("Approvals need the server. {problem}"), width, ALARM));
                lines.extend(problem.hint.iter().flat_map(|hint| wrapped(hint, width, PLAIN)));
            }
            (_, None) => lines.extend(wrapped(&format!("{}\n\n{ABOUT}", words::NONE_WAITING), width, PLAIN)),
            (_, Some(selected)) => {
                let heading = columns(Row::item(width, false), ["id", "left", "agent", "rows"], QUIET);
                lines.push(heading.text("what", QUIET).end(false));
                lines.extend(self.cursor.visible(self.approvals.len()).map(|place| self.row(place, width)));
                lines = padded(lines, 2 + self.cursor.height());
                lines.push(rule(width));
                lines.extend(self.preview(selected, width));
            }
        }
        lines
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        self.go(command);
        match command {
            Command::Open | Command::Approve => {
                Some(Effect::Open(Route::Approval(self.selected()?.clone().into())))
            }
            Command::Deny => Some(Effect::Ask(Question::WhyDeny(self.selected()?.id))),
            Command::Back => Some(Effect::Close),
            _ => None,
        }
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        use Command::{Approve, Deny, Open};
        match (command, self.selected()) {
            (Open | Approve | Deny, _) if !matches!(self.heard, Some(Ok(()))) => {
                Some("That needs the server.")
            }
            (Open | Approve | Deny, None) => Some(words::NONE_WAITING),
            (Approve | Deny, Some(selected)) if self.ended == Some(selected.id) => {
                Some("It is no longer waiting.")
            }
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        (command == Command::Stop).then(|| "stop".to_owned())
    }

    fn agent(&self) -> Option<&str> {
        self.selected().map(|approval| approval.agent.as_str())
    }

    fn tick(&mut self, now: Timestamp) {
        self.now = now;
    }

    fn hear(&mut self, reply: &Reply) {
        if let Reply::Live(outcome) = reply {
            self.heard =
                Some(outcome.as_ref().map(|live| self.follow(&live.waiting)).map_err(Problem::clone));
        }
    }
}
