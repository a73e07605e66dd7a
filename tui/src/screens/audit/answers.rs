//! The questions with their statuses, and beneath them the start of the selected answer.

use ratatui::text::Line;
use recant_audit::document::{Block, lines};
use recant_audit::readiness::{Answer, Status};

use super::drawn;
use crate::screens::{Filter, padded};
use crate::ui::keys::Command;
use crate::ui::{ALARM, Cursor, PLAIN, QUIET, Row, STRONG, Size, counting_rule, labelled_rule, line, rule};

#[derive(Default)]
pub struct Answers {
    all: Vec<Answer>,
    cursor: Cursor,
    /// The selection stays with it when the filter changes.
    chosen: Option<String>,
    pub filter: Filter,
}

impl Answers {
    pub fn show(&mut self, all: Vec<Answer>) {
        self.all = all;
    }

    fn shown(&self) -> Vec<&Answer> {
        let text =
            |answer: &Answer| format!("{} {} {} {}", answer.status, answer.topic, answer.id, answer.question);
        self.all.iter().filter(|answer| self.filter.matches(&text(answer))).collect()
    }

    pub fn selected(&self) -> Option<&Answer> {
        self.shown().get(self.cursor.index).copied()
    }

    pub fn fit(&mut self, size: Size) {
        let shown = self.shown();
        let (place, length) =
            (shown.iter().position(|answer| Some(&answer.id) == self.chosen.as_ref()), shown.len());
        self.cursor.index = place.unwrap_or(0);
        self.filter.count = Some((length, self.all.len()));
        self.cursor.fit(length, length.min(size.height / 2));
        self.remember();
    }

    pub fn go(&mut self, command: Command) {
        self.cursor.go(command, self.shown().len());
        self.remember();
    }

    fn remember(&mut self) {
        self.chosen = self.selected().map(|answer| answer.id.clone());
    }

    pub fn view(&self, Size { width, height }: Size) -> Vec<Line<'static>> {
        let shown = self.shown();
        let mut top = vec![counting_rule(width, self.cursor.index + 1, shown.len())];
        let Some(Block::Question { body, .. }) = self.selected().map(Answer::block) else {
            return [top, vec![line("No question matches the filter.", width, PLAIN)]].concat();
        };
        top.extend(self.cursor.visible(shown.len()).map(|index| {
            let (answer, is_selected) = (shown[index], index == self.cursor.index);
            let style = match answer.status {
                Status::InPlace => PLAIN,
                Status::Partly | Status::CannotTell => STRONG,
                Status::NotSetUp => ALARM,
                Status::NotApplicable => QUIET,
            };
            Row::item(width, is_selected)
                .cell(&answer.status.to_string(), 16, style)
                .text(&answer.question, PLAIN)
                .end(is_selected)
        }));
        let (top, preview) = (padded(top, 1 + self.cursor.height()), drawn(lines(&body), width));
        let is_cut = top.len() + 1 + preview.len() > height;
        [
            top,
            vec![if is_cut { labelled_rule(width, "open it to read the rest") } else { rule(width) }],
            preview,
        ]
        .concat()
    }
}
