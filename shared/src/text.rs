//! Text from agents and databases is hostile. [`Shown`] is the one way it reaches a terminal.

use std::fmt::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_bidi::{BidiClass, bidi_class};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Text in which control, invisible and direction-changing characters appear as escapes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shown(String);

impl Shown {
    /// On one line: line breaks and tabs are escaped too.
    pub fn line(raw: &str) -> Self {
        Self::escape(raw, |_| false)
    }

    /// Keeps line feeds and tabs.
    pub fn block(raw: &str) -> Self {
        Self::escape(raw, |c| matches!(c, '\n' | '\t'))
    }

    fn escape(raw: &str, keep: impl Fn(char) -> bool) -> Self {
        let mut shown = String::with_capacity(raw.len());
        let mut previous = ' ';
        let mut marks = 0;
        for c in raw.chars() {
            marks = if c.width() == Some(0) { marks + 1 } else { 0 };
            if keep(c) || (marks <= MAX_MARKS && is_legible(previous, c)) {
                shown.push(c);
            } else if matches!(c, '\n' | '\r' | '\t') {
                shown.extend(c.escape_default());
            } else {
                shown.extend(c.escape_unicode());
            }
            previous = c;
        }
        Self(shown)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Terminal columns taken.
    pub fn width(&self) -> usize {
        self.0.width()
    }

    /// Cut to `columns`, ending in an ellipsis if anything was cut.
    #[must_use]
    pub fn fit(self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let mut used = 0;
        let mut cut: String = (self.0.graphemes(true))
            .take_while(|grapheme| {
                used += grapheme.width();
                used < columns
            })
            .collect();
        if columns > 0 {
            cut.push('…');
        }
        Self(cut)
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Pads by columns, where the standard formatter would count characters.
        f.write_str(&self.0)?;
        (self.width()..f.width().unwrap_or(0)).try_for_each(|_| f.write_char(' '))
    }
}

impl From<Shown> for String {
    fn from(shown: Shown) -> Self {
        shown.0
    }
}

/// Real scripts stack a few marks on a letter. A longer run only hides or smears text.
const MAX_MARKS: usize = 4;

fn is_legible(previous: char, c: char) -> bool {
    use BidiClass::{B, BN, FSI, LRE, LRI, LRO, NSM, PDF, PDI, RLE, RLI, RLO, WS};
    match c {
        ' '..='~' => true,
        // Joiners and presentation selectors belong to emoji and to Persian and Indic spelling.
        '\u{200c}' | '\u{200d}' => !previous.is_ascii() && !matches!(previous, '\u{200c}' | '\u{200d}'),
        '\u{fe0e}' | '\u{fe0f}' => !previous.is_ascii() && previous.width() != Some(0),
        '\u{34f}' | '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0d}' | '\u{e0000}'..='\u{e0fff}' => false,
        // Blanks that pass for letters.
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => false,
        '\u{2028}' => false,
        _ if c.is_control() => false,
        _ => match bidi_class(c) {
            B | BN | LRE | LRO | RLE | RLO | PDF | LRI | RLI | FSI | PDI => false,
            NSM | WS => true,
            // Spacing vowel signs take no column either, but are letters.
            _ => c.width() != Some(0) || c.is_alphabetic(),
        },
    }
}

/// A text file without its byte order mark, and with a line feed at each line's end.
pub fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 row`, `1,200 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `90 seconds`, `2 hours`: in the largest unit that divides it.
pub fn duration(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let unit = units.into_iter().find(|(size, _)| seconds > 0 && seconds.is_multiple_of(*size));
    let (size, unit) = unit.unwrap_or((1, "second"));
    counted(seconds / size, unit)
}

/// As one part of a URL.
pub fn percent_encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tricks_become_escapes() {
        for (raw, shown) in [
            ("\x1b[2Jgone", r"\u{1b}[2Jgone"),
            ("a\u{9b}b", r"a\u{9b}b"),
            ("one\r\ntwo", r"one\r\ntwo"),
            ("user\u{202e}nimda", r"user\u{202e}nimda"),
            ("ad\u{200b}min\u{200f}", r"ad\u{200b}min\u{200f}"),
            ("ad\u{200d}min", r"ad\u{200d}min"),
            ("hi\u{e0041}\u{3164}", r"hi\u{e0041}\u{3164}"),
        ] {
            assert_eq!(Shown::line(raw).as_str(), shown);
        }
    }

    #[test]
    fn ordinary_scripts_and_emoji_stay_readable() {
        for raw in [
            "مَرْحَبًا",
            "می\u{200c}خواهم",
            "שָׁלוֹם",
            "雪が降る",
            "हिन्दी",
            "বাংলা",
            "👩\u{200d}💻 ❤\u{fe0f}",
            "e\u{301}",
        ] {
            assert_eq!(Shown::line(raw).as_str(), raw);
        }
    }

    #[test]
    fn a_block_keeps_its_lines_but_no_carriage_return() {
        assert_eq!(Shown::block("a\n\tb\rc").as_str(), "a\n\tb\\rc");
    }

    #[test]
    fn fitting_and_padding_count_columns() {
        assert_eq!(Shown::line("雪が降る").fit(6).as_str(), "雪が…");
        assert_eq!(Shown::line("abc").fit(3).as_str(), "abc");
        assert_eq!(Shown::line("abc").fit(0).as_str(), "");
        assert_eq!(format!("{:4}|", Shown::line("雪")), "雪  |");
    }

    #[test]
    fn counts_read_as_prose() {
        assert_eq!(counted(1, "row"), "1 row");
        assert_eq!(counted(1_002_030, "row"), "1,002,030 rows");
    }
}
