//! A week or a month, with whether it is mailed.

use jiff::Timestamp;
use ratatui::text::Line;
use recant_audit::Stretch;
use recant_audit::document::Tone;
use recant_audit::report::Report;
use recant_shared::api::{Mailing, Unit, Which};
use recant_shared::problem::Problem;

use super::{DatedBooks, drawn};
use crate::audit::mail;
use crate::ui::keys::Command;
use crate::ui::{Cursor, Size};

#[derive(Default)]
pub struct ReportPage {
    /// 0 is the running one.
    ago: u16,
    mailing: Vec<String>,
    /// With the width that it was laid out for.
    text: Option<(Vec<Line<'static>>, usize)>,
    cursor: Cursor,
}

impl ReportPage {
    pub fn forget(&mut self) {
        self.text = None;
    }

    pub fn start_again(&mut self) {
        *self = Self { mailing: std::mem::take(&mut self.mailing), ..Self::default() };
    }

    pub fn is_newest(&self) -> bool {
        self.ago == 0
    }

    pub fn note_mailing(&mut self, outcome: &Result<Mailing, Problem>) {
        self.mailing = outcome
            .as_ref()
            .map_or_else(|_| vec!["Only the server knows whether this is mailed.".to_owned()], mail::lines);
        self.forget();
    }

    pub fn fit(&mut self, books: &DatedBooks, unit: Unit, now: Timestamp, size: Size) -> Result<(), Problem> {
        if self.text.as_ref().is_none_or(|(_, width)| *width != size.width) {
            let (books, as_of) = &**books;
            let report =
                Report::of(books, Stretch::chosen(unit, Which::Ago(self.ago), now, &books.zone()?)?, *as_of)?;
            let mut lines = report.document().lines();
            if unit == Unit::Week {
                let (first, rest) = self.mailing.split_at(self.mailing.len().min(1));
                lines.splice(2..2, first.iter().map(|line| (line.clone(), Tone::Quiet)));
                lines.extend(
                    rest.first()
                        .into_iter()
                        .flat_map(|_| [(String::new(), Tone::Plain), ("Mail".to_owned(), Tone::Strong)]),
                );
                lines.extend(rest.iter().map(|line| (line.clone(), Tone::Plain)));
            }
            self.text = Some((drawn(lines, size.width), size.width));
        }
        self.cursor.fit(self.lines().len(), size.height.saturating_sub(1));
        Ok(())
    }

    fn lines(&self) -> &[Line<'static>] {
        self.text.as_ref().map_or(&[], |(lines, _)| lines)
    }

    pub fn go(&mut self, command: Command) {
        match command {
            Command::Earlier => (self.ago, self.text) = (self.ago.saturating_add(1), None),
            Command::Later => (self.ago, self.text) = (self.ago.saturating_sub(1), None),
            _ => self.cursor.scroll(command, self.lines().len()),
        }
    }

    pub fn view(&self, size: Size) -> Vec<Line<'static>> {
        self.cursor.page(self.lines(), size.width)
    }
}
