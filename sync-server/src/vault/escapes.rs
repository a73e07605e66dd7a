//! Takes one layer of escapes off text: backslashes, percent signs and HTML entities. Blanks go
//! too, so that what was wrapped across lines is whole again.

use std::ops::Range;

/// Kinds of escape, by their first characters.
pub type Kinds = &'static [u8];
pub const ALL: Kinds = b"\\%&";
pub const ONLY_BLANKS: Kinds = b"";

/// An escape or a blank, and what it stands for.
struct Escape {
    written: Range<usize>,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    Nothing,
    Byte(u8),
    Char(char),
}

/// HTML's names for ASCII's punctuation, each followed by what it names.
const ENTITIES: &str = "amp& lt< gt> quot\" apos' excl! num# dollar$ percnt% lpar( rpar) ast* plus+ comma, \
    period. sol/ colon: semi; equals= quest? commat@ lsqb[ lbrack[ bsol\\ rsqb] rbrack] Hat^ lowbar_ grave` \
    lcub{ lbrace{ verbar| vert| rcub} rbrace}";
const LONGEST_ENTITY: usize = 12;

/// `None` if there is nothing to take off.
pub fn peel(text: &[u8], kinds: Kinds) -> Option<Vec<u8>> {
    let (mut peeled, mut copied) = (Vec::new(), 0);
    for Escape { written, meaning } in escapes(text, kinds) {
        peeled.extend_from_slice(&text[copied..written.start]);
        peeled.extend_from_slice(meaning.bytes(&mut [0; 4]));
        copied = written.end;
    }
    (copied > 0).then(|| {
        peeled.extend_from_slice(&text[copied..]);
        peeled
    })
}

/// Where in `text` these spans of its peeled form came from. They must be in order and apart.
pub fn trace(text: &[u8], kinds: Kinds, spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let (mut escapes, mut in_text, mut in_peeled) = (escapes(text, kinds).peekable(), 0, 0);
    let mut source = |byte: usize| {
        while let Some(Escape { written, meaning }) = escapes.peek() {
            let start = in_peeled + (written.start - in_text);
            let end = start + meaning.bytes(&mut [0; 4]).len();
            if byte < start {
                break;
            } else if byte < end {
                return written.clone();
            }
            (in_text, in_peeled) = (written.end, end);
            escapes.next();
        }
        let at = in_text + (byte - in_peeled);
        at..at + 1
    };
    spans.iter().map(|span| source(span.start).start..source(span.end - 1).end).collect()
}

/// Widens each span that would part a backslash from what it escapes. They must be in order and apart.
pub fn widen(text: &[u8], spans: &mut [Range<usize>]) {
    let mut escapes = escapes(text, b"\\").map(|escape| escape.written).peekable();
    let mut around = |at: usize| {
        while escapes.next_if(|escape| escape.end <= at).is_some() {}
        escapes.peek().filter(|escape| escape.start < at).cloned().unwrap_or(at..at)
    };
    for span in spans {
        *span = around(span.start).start..around(span.end).end;
    }
}

fn escapes(text: &[u8], kinds: Kinds) -> impl Iterator<Item = Escape> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < text.len() {
            let found = match text[at] {
                b' ' | b'\t' | b'\r' | b'\n' => Some((1, Meaning::Nothing)),
                first @ (b'%' | b'\\' | b'&') if !kinds.contains(&first) => None,
                b'%' => byte(&text[at..], 1),
                b'\\' => backslash(&text[at..]),
                b'&' => entity(&text[at..]),
                _ => None,
            };
            let start = at;
            at += found.map_or(1, |(length, _)| length);
            if let Some((_, meaning)) = found {
                return Some(Escape { written: start..at, meaning });
            }
        }
        None
    })
}

fn backslash(text: &[u8]) -> Option<(usize, Meaning)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::try_from(number(digits, 16)?).ok()
    };
    match *text.get(1)? {
        b'n' | b'r' | b't' | b'\n' => Some((2, Meaning::Nothing)),
        b'b' => Some((2, Meaning::Byte(8))),
        b'f' => Some((2, Meaning::Byte(12))),
        b'x' => byte(text, 2),
        b'u' => match char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()? {
            Ok(c) => Some((6 * c.len_utf16(), Meaning::of(c))),
            Err(_) => Some((6, Meaning::Nothing)),
        },
        quoted if quoted.is_ascii_punctuation() => Some((2, Meaning::Byte(quoted))),
        _ => None,
    }
}

fn byte(text: &[u8], prefix: usize) -> Option<(usize, Meaning)> {
    let byte = u8::try_from(number(text.get(prefix..prefix + 2)?, 16)?).ok()?;
    Some((prefix + 2, if byte.is_ascii() { Meaning::of(byte.into()) } else { Meaning::Byte(byte) }))
}

fn entity(text: &[u8]) -> Option<(usize, Meaning)> {
    let end = text.iter().take(LONGEST_ENTITY).position(|&byte| byte == b';')?;
    let c = match &text[1..end] {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        b"nbsp" => ' ',
        name => ENTITIES.split(' ').find_map(|known| match known.as_bytes().strip_prefix(name)? {
            [c] => Some(char::from(*c)),
            _ => None,
        })?,
    };
    Some((end + 1, Meaning::of(c)))
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    u32::from_str_radix(digits, radix).ok()
}

impl Meaning {
    fn of(c: char) -> Self {
        if matches!(c, ' ' | '\t' | '\r' | '\n') { Self::Nothing } else { Self::Char(c) }
    }

    fn bytes(self, buffer: &mut [u8; 4]) -> &[u8] {
        match self {
            Self::Nothing => &[],
            Self::Byte(byte) => {
                buffer[0] = byte;
                &buffer[..1]
            }
            Self::Char(c) => c.encode_utf8(buffer).as_bytes(),
        }
    }
}
