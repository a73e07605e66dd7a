//! The parts that screens are made of. Nothing here knows about sessions.

mod cursor;
pub mod keys;
mod prompt;
mod text;

pub use cursor::Cursor;
pub use prompt::{Prompt, Typed};
use ratatui::style::{Color, Style};
pub use text::{Row, counting_rule, folded, labelled_rule, line, rule, wrapped};

// The default background and the terminal's own palette, so that light themes work. Colour only
// repeats what the words say.
pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dim();
pub const ALARM: Style = Style::new().fg(Color::Red).bold();
pub const CHANGED: Style = Style::new().fg(Color::Magenta);
pub const SELECTED: Style = Style::new().reversed();

/// In columns and lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}
