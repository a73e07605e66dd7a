//! The only way that screens make lines, so that all text is escaped and cut by display width.

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use recant_shared::text::{Shown, grouped};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{PLAIN, QUIET, SELECTED};

/// A line of a fixed width, filled from the left.
pub struct Row {
    spans: Vec<Span<'static>>,
    room: usize,
}

impl Row {
    pub fn new(width: usize) -> Self {
        Self { spans: Vec::new(), room: width }
    }

    /// Starts with a pointer if selected, so that the selection shows without any styling.
    pub fn item(width: usize, selected: bool) -> Self {
        Self::new(width).text(if selected { ">" } else { " " }, PLAIN)
    }

    pub fn room(&self) -> usize {
        self.room
    }

    pub fn text(mut self, raw: &str, style: Style) -> Self {
        let shown = Shown::line(raw).fit(self.room);
        self.room = self.room.saturating_sub(shown.width());
        self.spans.push(Span::styled(String::from(shown), style));
        self
    }

    /// Takes `columns`, of which the last stays blank.
    pub fn cell(self, raw: &str, columns: usize, style: Style) -> Self {
        let columns = columns.min(self.room + 1);
        let shown = Shown::line(raw).fit(columns.saturating_sub(1));
        self.text(shown.as_str(), style).gap(columns.saturating_sub(shown.width()))
    }

    /// Right-aligned in `columns`. A longer text is not cut, since part of a number misleads.
    pub fn right(self, raw: &str, columns: usize, style: Style) -> Self {
        self.gap(columns.saturating_sub(Shown::line(raw).width())).text(raw, style)
    }

    /// Ends the line with `left`, cut as needed, and `right` against the edge.
    pub fn split(self, left: &str, left_style: Style, right: &str, right_style: Style) -> Line<'static> {
        let columns = self.room.saturating_sub(Shown::line(right).width() + 1);
        self.cell(left, columns, left_style).text(right, right_style).end(false)
    }

    pub fn gap(self, columns: usize) -> Self {
        let spaces = " ".repeat(columns.min(self.room));
        self.text(&spaces, PLAIN)
    }

    pub fn end(self, selected: bool) -> Line<'static> {
        if !selected {
            return Line::from(self.spans);
        }
        let spans = self.gap(usize::MAX).spans.into_iter();
        spans.map(|span| span.style(SELECTED.fg(Color::Reset))).collect()
    }
}

/// With a margin, and cut to `width`.
pub fn line(raw: &str, width: usize, style: Style) -> Line<'static> {
    Row::new(width).gap(1).text(raw, style).end(false)
}

pub fn rule(width: usize) -> Line<'static> {
    Line::styled("─".repeat(width), QUIET)
}

/// A rule that ends with a place in a list, unless the list is empty.
pub fn counting_rule(width: usize, place: usize, length: usize) -> Line<'static> {
    if length == 0 {
        return rule(width);
    }
    labelled_rule(width, &format!("{} of {}", grouped(place as u64), grouped(length as u64)))
}

pub fn labelled_rule(width: usize, label: &str) -> Line<'static> {
    let end = Shown::line(&format!(" {label} ─")).fit(width);
    Line::styled("─".repeat(width.saturating_sub(end.width())) + end.as_str(), QUIET)
}

/// With a margin, over as many lines as it takes.
pub fn wrapped(raw: &str, width: usize, style: Style) -> Vec<Line<'static>> {
    let shown = Shown::block(raw).as_str().replace('\t', "    ");
    let parts = shown.split('\n').flat_map(|line| folded(line, width.saturating_sub(1)));
    parts.map(|part| Line::from(Span::styled(format!(" {part}"), style))).collect()
}

/// Breaks an escaped line, between words where it can. The rest of an indented line hangs under it.
pub fn folded(mut rest: &str, room: usize) -> Vec<String> {
    let (room, indent) = (room.max(2), rest.len() - rest.trim_start_matches(' ').len());
    let hanging = if indent == 0 { 0 } else { (indent + 2).min(room / 3) };
    let (mut parts, mut margin) = (Vec::new(), 0);
    loop {
        let (start, end) = rest.split_at(break_point(rest, room - margin));
        parts.push(format!("{:margin$}{start}", ""));
        if end.is_empty() {
            return parts;
        }
        (rest, margin) = (end, hanging);
    }
}

fn break_point(text: &str, room: usize) -> usize {
    let (mut used, mut after_space) = (0, None);
    for (index, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > room && index > 0 {
            return after_space.unwrap_or(index);
        }
        if grapheme == " " && used > room / 2 {
            after_space = Some(index + 1);
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_never_overflows() {
        let text = "UPDATE 雪が降る雪が降る SET a = 'x' WHERE averyveryverylongidentifier = 1";
        for width in 3..40 {
            let lines = wrapped(text, width, PLAIN);
            assert!(lines.iter().all(|line| line.width() <= width));
            assert_eq!(lines.iter().map(|line| line.to_string()[1..].to_owned()).collect::<String>(), text);
        }
    }

    #[test]
    fn an_indented_line_hangs() {
        let lines: Vec<_> =
            wrapped("  orders id=5: changed", 16, PLAIN).iter().map(Line::to_string).collect();
        assert_eq!(lines, ["   orders id=5: ", "     changed"]);
    }
}
