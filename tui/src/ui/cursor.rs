//! A place in a list, and the part of the list that is in view.

use std::ops::Range;

use ratatui::text::Line;

use super::counting_rule;
use super::keys::Command;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub index: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    /// Ignores commands that are not movements.
    pub fn go(&mut self, command: Command, length: usize) {
        self.index = self.moved(self.index, command).min(length.saturating_sub(1));
    }

    /// Moves the view itself, for text with no selection.
    pub fn scroll(&mut self, command: Command, length: usize) {
        self.top = self.moved(self.top, command).min(length.saturating_sub(self.height));
        self.index = self.top;
    }

    fn moved(self, from: usize, command: Command) -> usize {
        match command {
            Command::Up => from.saturating_sub(1),
            Command::Down => from + 1,
            Command::PageUp => from.saturating_sub(self.height),
            Command::PageDown => from + self.height,
            Command::Top => 0,
            Command::Bottom => usize::MAX,
            _ => from,
        }
    }

    /// Keeps the selection inside the list and inside a view of `height` lines.
    pub fn fit(&mut self, length: usize, height: usize) {
        self.height = height.max(1);
        self.index = self.index.min(length.saturating_sub(1));
        let lowest_top = (self.index + 1).saturating_sub(self.height);
        self.top = self.top.clamp(lowest_top, self.index).min(length.saturating_sub(self.height));
    }

    pub fn visible(self, length: usize) -> Range<usize> {
        self.top.min(length)..(self.top + self.height).min(length)
    }

    /// The part of `text` that is in view, under a rule that says how far that is if there is more.
    pub fn page(self, text: &[Line<'static>], width: usize) -> Vec<Line<'static>> {
        let visible = self.visible(text.len());
        let length = if visible.len() < text.len() { text.len() } else { 0 };
        [&[counting_rule(width, visible.end, length)], &text[visible]].concat()
    }

    pub fn height(self) -> usize {
        self.height
    }
}
