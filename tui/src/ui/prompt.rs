//! One line of typed text. While it is open, no key fires an action.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use recant_shared::text::Shown;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthChar;

pub struct Prompt {
    label: String,
    input: Input,
}

pub enum Typed {
    More,
    Done,
    Cancelled,
}

impl Prompt {
    pub fn new(label: &str, text: &str) -> Self {
        Self { label: label.to_owned(), input: Input::new(text.to_owned()) }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    pub fn press(&mut self, key: KeyEvent) -> Typed {
        let request = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) => return Typed::Done,
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return Typed::Cancelled,
            (KeyCode::Char('u'), true) => InputRequest::DeleteLine,
            (KeyCode::Char('w'), true) => InputRequest::DeletePrevWord,
            (KeyCode::Char('a'), true) | (KeyCode::Home, _) => InputRequest::GoToStart,
            (KeyCode::Char('e'), true) | (KeyCode::End, _) => InputRequest::GoToEnd,
            (KeyCode::Char('h'), true) | (KeyCode::Backspace, _) => InputRequest::DeletePrevChar,
            (KeyCode::Char(c), false) => InputRequest::InsertChar(c),
            (KeyCode::Delete, _) => InputRequest::DeleteNextChar,
            (KeyCode::Left, _) => InputRequest::GoToPrevChar,
            (KeyCode::Right, _) => InputRequest::GoToNextChar,
            _ => return Typed::More,
        };
        self.input.handle(request);
        Typed::More
    }

    pub fn paste(&mut self, pasted: &str) {
        let (before, after) = self.halves();
        let before = before + &pasted.lines().collect::<Vec<_>>().join(" ").replace('\r', " ");
        self.input = Input::new(format!("{before}{after}")).with_cursor(before.chars().count());
    }

    /// The text to draw in `width` columns, scrolled to the cursor, and the cursor's column.
    pub fn view(&self, width: usize) -> (String, usize) {
        let (before, after) = self.halves();
        let (room, mut used) = (width.saturating_sub(self.label.len() + 2), 0);
        let shown = Shown::line(&before);
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used <= room
        };
        let tail: Vec<char> = shown.as_str().chars().rev().take_while(fits).collect();
        let start = format!(" {}{}", self.label, tail.into_iter().rev().collect::<String>());
        let column = Shown::line(&start).width();
        (start + &after, column)
    }

    fn halves(&self) -> (String, String) {
        let (characters, cursor) = (self.text().chars(), self.input.cursor());
        (characters.clone().take(cursor).collect(), characters.skip(cursor).collect())
    }
}
