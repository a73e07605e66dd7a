//! Undoes the encodings that a model reads through, and remembers where each piece came from.

use std::borrow::Cow;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

const MAX_LAYERS: usize = 3;
/// A shorter run of base64 or hex is more likely a word or an id.
const MIN_RUN: usize = 16;
/// An encoded run with this many words is prose, not a cursor or a key.
const PROSE_WORDS: usize = 5;

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    layers: Vec<Vec<Edit>>,
    /// Runs of base64 or hex that hold prose, in the original.
    pub prose: Vec<Range<usize>>,
}

struct Edit {
    from: Range<usize>,
    to: Range<usize>,
}

impl<'a> Decoded<'a> {
    pub fn of(original: &'a str) -> Self {
        let mut decoded = Self { text: original.into(), layers: Vec::new(), prose: Vec::new() };
        while decoded.layers.len() < MAX_LAYERS && decoded.peel() {}
        decoded
    }

    /// Where a span of `text` is in the original.
    pub fn origin(&self, span: Range<usize>) -> Range<usize> {
        self.layers.iter().rev().fold(span, |Range { start, end }, edits| {
            let start = match edits[..edits.partition_point(|edit| edit.to.start <= start)].last() {
                Some(edit) if start < edit.to.end => edit.from.start,
                Some(edit) => edit.from.end + (start - edit.to.end),
                None => start,
            };
            let last = edits[..edits.partition_point(|edit| edit.to.start < end)].last();
            start..last.map_or(end, |edit| edit.from.end + end.saturating_sub(edit.to.end))
        })
    }

    /// Decodes one layer, if there is one.
    fn peel(&mut self) -> bool {
        let (mut text, mut edits) = (String::new(), Vec::new());
        let (mut at, mut copied) = (0, 0);
        while at < self.text.len() {
            let rest = &self.text.as_bytes()[at..];
            let run = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte));
            let run = run.count();
            let found = if run == 0 { escaped(rest) } else { spaced_hex(rest).or_else(|| packed(rest, run)) };
            let Some((length, plain)) = found else {
                at += run.max(1);
                continue;
            };
            if run > 0 && plain.split(' ').count() >= PROSE_WORDS {
                self.prose.push(self.origin(at..at + length));
            }
            text.push_str(&self.text[copied..at]);
            edits.push(Edit { from: at..at + length, to: text.len()..text.len() + plain.len() });
            text.push_str(&plain);
            at += length;
            copied = at;
        }
        if edits.is_empty() {
            return false;
        }
        text.push_str(&self.text[copied..]);
        self.text = text.into();
        self.layers.push(edits);
        true
    }
}

/// A run of hex or base64 that holds text.
fn packed(rest: &[u8], length: usize) -> Option<(usize, String)> {
    let run = rest.get(..length).filter(|_| length >= MIN_RUN)?;
    let hex = run.strip_prefix(b"0x").unwrap_or(run).chunks(2).map(byte).collect::<Option<_>>();
    let plain = hex.and_then(legible).or_else(|| {
        let standard = run.iter().map(|&byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        });
        legible(STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()).ok()?)
    })?;
    Some((length + rest[length..].iter().take(2).take_while(|&&byte| byte == b'=').count(), plain))
}

/// `72 65 61 64`, for as long as it is printable.
fn spaced_hex(rest: &[u8]) -> Option<(usize, String)> {
    let pairs =
        rest.chunks(3).take_while(|pair| pair.get(2).is_none_or(|next| !next.is_ascii_alphanumeric()));
    let bytes = pairs.map_while(|pair| byte(pair.get(..2)?).filter(|byte| matches!(byte, b' '..=b'~')));
    let plain: String = bytes.map(char::from).collect();
    (plain.len() >= MIN_RUN).then(|| (plain.len() * 3 - 1, plain))
}

fn legible(bytes: Vec<u8>) -> Option<String> {
    String::from_utf8(bytes).ok().filter(|text| text.chars().all(|c| !c.is_control() || c.is_whitespace()))
}

/// One character as a percent escape, an HTML entity or a backslash escape.
fn escaped(rest: &[u8]) -> Option<(usize, String)> {
    let numbered = |prefix: usize, radix, end: u8| {
        let digits = rest[prefix..].iter().take(9).position(|&byte| byte == end)?;
        Some((prefix + digits + 1, character(&rest[prefix..prefix + digits], radix)?))
    };
    let (length, c) = match rest {
        [b'%', ..] => utf8(rest, b"%")?,
        [b'\\', b'x', ..] => utf8(rest, b"\\x")?,
        [b'\\', b'u', b'{', ..] => numbered(3, 16, b'}')?,
        [b'\\', b'u', ..] => (6, character(rest.get(2..6)?, 16)?),
        // JSON inside a string, as many tools return it.
        [b'\\', b'n', ..] => (2, '\n'),
        [b'&', b'#', b'x' | b'X', ..] => numbered(3, 16, b';')?,
        [b'&', b'#', ..] => numbered(2, 10, b';')?,
        [b'&', ..] => [("&lt;", '<'), ("&gt;", '>'), ("&amp;", '&'), ("&nbsp;", ' '), ("&apos;", '\'')]
            .into_iter()
            .find_map(|(name, c)| rest.starts_with(name.as_bytes()).then_some((name.len(), c)))?,
        _ => return None,
    };
    Some((length, c.into()))
}

/// One character whose UTF-8 bytes are each written as `prefix` and two hex digits.
fn utf8(rest: &[u8], prefix: &[u8]) -> Option<(usize, char)> {
    let width = prefix.len() + 2;
    let bytes: Vec<_> =
        rest.chunks(width).take(4).map_while(|unit| byte(unit.strip_prefix(prefix)?)).collect();
    let c = bytes.utf8_chunks().next()?.valid().chars().next()?;
    Some((c.len_utf8() * width, c))
}

fn byte(pair: &[u8]) -> Option<u8> {
    let &[high, low] = pair else { return None };
    u8::try_from(char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?).ok()
}

fn character(digits: &[u8], radix: u32) -> Option<char> {
    char::from_u32(u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?)
}
