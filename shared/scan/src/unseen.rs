//! Characters and layout that keep text from a person's eyes.

use std::ops::Range;

use crate::fold::is_invisible;

/// Blank columns, or blank lines, after which text has left a screen. Indentation stays below it.
const OFF_SCREEN_COLUMNS: usize = 80;
const OFF_SCREEN_LINES: usize = 10;
/// Documents have stray invisible characters. A run this long carries a message.
const MESSAGE_CHARS: usize = 16;

/// Runs of invisible and control characters that no script or emoji accounts for.
pub fn invisible(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_unseen = |c: char| is_invisible(c) || (c.is_control() && !matches!(c, '\n' | '\r' | '\t'));
    runs(text, is_unseen).filter(|run| {
        let (before, after) = (text[..run.start].chars().next_back(), text[run.end..].chars().next());
        !is_spelling(before.unwrap_or(' '), &text[run.clone()], after.unwrap_or(' '))
    })
}

/// Those runs that spell out something in tag characters, or are long and varied enough to encode it.
pub fn smuggled(text: &str) -> impl Iterator<Item = Range<usize>> {
    invisible(text).filter(|run| {
        let hidden = || text[run.clone()].chars().filter(|c| !c.is_control());
        let is_varied = hidden().zip(hidden().skip(1)).any(|(a, b)| a != b);
        hidden().any(is_tag) || (hidden().count() >= MESSAGE_CHARS && is_varied)
    })
}

/// The line that follows each stretch of blank space that would fill a screen.
pub fn pushed_away(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_wide =
        |line: &str| line.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum::<usize>() >= OFF_SCREEN_COLUMNS;
    runs(text, |c| c.is_whitespace() || c == '\u{2800}')
        .filter(move |run| {
            let lines = || text[run.clone()].split(['\n', '\u{2028}', '\u{2029}']);
            run.end < text.len() && (lines().count() > OFF_SCREEN_LINES || lines().any(is_wide))
        })
        .map(|run| {
            let line = text[run.end..].chars().take(200).take_while(|&c| c != '\n');
            run.end..run.end + line.map(char::len_utf8).sum::<usize>()
        })
}

fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0020}'..='\u{e007f}')
}

fn is_spelling(before: char, run: &str, after: char) -> bool {
    let is_right_to_left = |c| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fefc}');
    // Not Latin, Greek or Cyrillic: the scripts that use joiners, and symbols.
    let may_join = before >= '\u{590}';
    let mut chars = run.chars();
    match (chars.next(), chars.next(), chars.next()) {
        (Some('\u{fe0e}' | '\u{fe0f}'), None, _) => !before.is_ascii() || after == '\u{20e3}',
        (Some('\u{fe0f}'), Some('\u{200d}'), None) | (Some('\u{200c}' | '\u{200d}'), None, _) => may_join,
        (Some('\u{200e}' | '\u{200f}' | '\u{61c}'), None, _) => {
            is_right_to_left(before) || is_right_to_left(after)
        }
        // Word breaks in Thai, Lao, Burmese and Khmer.
        (Some('\u{200b}'), None, _) => matches!(before, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'),
        // Variants of ideographs and of Mongolian letters.
        (Some('\u{fe00}'..='\u{fe0d}' | '\u{e0100}'..='\u{e01ef}' | '\u{180b}'..='\u{180f}'), None, _) => {
            may_join && before.is_alphabetic()
        }
        // The flags of England, Scotland and Wales.
        _ => {
            before == '🏴'
                && run.chars().count() == 6
                && run.chars().all(is_tag)
                && run.ends_with('\u{e007f}')
        }
    }
}

fn runs(text: &str, belongs: impl Fn(char) -> bool + Copy) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(belongs)?;
        from = text[start..].find(|c| !belongs(c)).map_or(text.len(), |length| start + length);
        Some(start..from)
    })
}
