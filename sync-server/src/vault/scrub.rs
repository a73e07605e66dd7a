//! Hides secrets in text, however they are spelt.
//!
//! Base64 and hex turn a secret into a few fixed strings, and those are searched for. Escapes may
//! fall on any character, so they are taken off the text instead, one layer at a time.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde::de::IgnoredAny;

use super::escapes::{ALL, Kinds, ONLY_BLANKS, peel, trace, widen};

/// Fewer bytes than this turn up in text by chance.
pub const SHORTEST: usize = 8;
/// Enough for an entity in a URL in JSON in JSON.
const LAYERS: usize = 4;
const MASK: &str = recant_shared::tool::Exchange::MASK;

type Spans = Vec<Range<usize>>;

#[derive(Default)]
pub struct Scrubber {
    spellings: Option<AhoCorasick>,
    /// Some secret holds what could be read as an escape, which taking off every kind would spoil.
    needs_care: bool,
}

impl Scrubber {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Result<Self, BuildError> {
        let mut all = BTreeSet::new();
        for secret in secrets {
            // `Bearer TOKEN`, `user:password` and a key file may each come back in part.
            let parts = secret.split([' ', ':', '\n', '\r']).filter(|part| part.len() >= 2 * SHORTEST);
            all.extend(parts.chain([secret.trim()]).flat_map(spellings));
        }
        let search = || AhoCorasick::builder().ascii_case_insensitive(true).build(&all);
        let needs_care = all.iter().flatten().any(|byte| ALL.contains(byte));
        Ok(Self { needs_care, spellings: (!all.is_empty()).then(search).transpose()? })
    }

    /// Text that is JSON stays JSON, of the same structure.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = self.spans(text.as_bytes());
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        widen(text.as_bytes(), &mut spans);
        let spans = merged(spans);
        let masks = match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => within_values(text.as_bytes(), &spans),
            Err(_) => spans.into_iter().map(|span| (span, "")).collect(),
        };
        let (mut scrubbed, mut copied) = (String::with_capacity(text.len()), 0);
        for (span, quote) in masks {
            scrubbed.extend([
                &text[copied..text.floor_char_boundary(span.start).max(copied)],
                quote,
                MASK,
                quote,
            ]);
            copied = text.ceil_char_boundary(span.end);
        }
        Cow::Owned(scrubbed + &text[copied..])
    }

    /// Where the first secret starts.
    pub fn find(&self, text: &str) -> Option<usize> {
        self.spans(text.as_bytes()).first().map(|span| text.floor_char_boundary(span.start))
    }

    fn spans(&self, text: &[u8]) -> Spans {
        let mut spans = self.search(text, &[ALL], LAYERS);
        if self.needs_care {
            spans.extend(self.search(text, &[b"\\", b"%", b"&", ONLY_BLANKS], LAYERS - 1));
        }
        merged(spans)
    }

    /// In `text`, and in what is left after each of `ways` to peel it.
    fn search(&self, text: &[u8], ways: &[Kinds], layers: usize) -> Spans {
        let Some(spellings) = &self.spellings else { return vec![] };
        // Overlapping, since one secret may be the start of another.
        let mut spans: Spans = spellings.find_overlapping_iter(text).map(|found| found.range()).collect();
        for kinds in ways.iter().filter(|_| layers > 0) {
            let is_absent = matches!(kinds, [only] if !text.contains(only));
            if let Some(peeled) = (!is_absent).then(|| peel(text, kinds)).flatten() {
                spans.extend(trace(text, kinds, &self.search(&peeled, ways, layers - 1)));
            }
        }
        merged(spans)
    }
}

fn spellings(secret: &str) -> Vec<Vec<u8>> {
    let plain = [secret.to_owned(), secret.replace(' ', "+"), secret.split_ascii_whitespace().collect()];
    // Base64 has three alignments. The characters at the two ends depend on the neighbours too.
    let base64 = (0..3).flat_map(|before: usize| {
        let bytes = [&[0; 2][..before], secret.as_bytes()].concat();
        let own = (before * 4).div_ceil(3)..bytes.len() * 4 / 3;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
            .map(|engine| engine.encode(&bytes).as_bytes().get(own.clone()).unwrap_or_default().to_vec())
    });
    let encoded = base64.chain([hex::encode(secret).into_bytes()]).filter(|bytes| bytes.len() >= SHORTEST);
    plain
        .map(String::into_bytes)
        .into_iter()
        .filter(|bytes| 2 * bytes.len() >= SHORTEST)
        .chain(encoded)
        .collect()
}

fn merged(mut spans: Spans) -> Spans {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

/// Cuts spans down to the insides of JSON's strings. A number that one touches is masked whole, and
/// so needs the quote that comes with each span.
fn within_values(json: &[u8], mut spans: &[Range<usize>]) -> Vec<(Range<usize>, &'static str)> {
    let is_structure = |byte: &u8| b"{}[],: \t\r\n".contains(byte);
    let (mut masks, mut at) = (Vec::new(), 0);
    while let Some(first) = json.get(at) {
        let start = at;
        at += 1;
        if is_structure(first) {
            continue;
        }
        let is_string = *first == b'"';
        while let Some(byte) =
            json.get(at).filter(|&byte| if is_string { *byte != b'"' } else { !is_structure(byte) })
        {
            at += if *byte == b'\\' { 2 } else { 1 };
        }
        let value = start + usize::from(is_string)..at;
        at += usize::from(is_string);
        spans = &spans[spans.partition_point(|span| span.end <= value.start)..];
        let mut touching = spans.iter().take_while(|span| span.start < value.end);
        if is_string {
            masks.extend(touching.map(|span| (span.start.max(value.start)..span.end.min(value.end), "")));
        } else if touching.next().is_some() {
            masks.push((value, "\""));
        }
    }
    masks
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE};
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use serde_json::{Value, json};

    use super::*;

    const SECRET: &str = "s3cr?t/~>é😀 \"<&+\\n%41-tail";

    fn of(secrets: &[&str]) -> Scrubber {
        Scrubber::new(secrets.iter().map(ToString::to_string)).unwrap()
    }

    fn json_escaped(text: &str) -> String {
        let quoted = json!(text).to_string();
        quoted[1..quoted.len() - 1].replace('/', "\\/")
    }

    fn wrapped(text: &str, gap: &str) -> String {
        text.as_bytes().chunks(7).map(|line| str::from_utf8(line).unwrap()).collect::<Vec<_>>().join(gap)
    }

    const ESCAPINGS: [fn(&str) -> String; 7] = [
        json_escaped,
        |text| text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
        |text| text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
        |text| url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        |text| text.chars().map(|c| format!("&#{};", u32::from(c))).collect(),
        |text| text.chars().map(|c| format!("&#x{:X};", u32::from(c))).collect(),
        |text| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('/', "&sol;"),
    ];

    #[test]
    fn every_spelling_is_hidden_and_nothing_beside_it() {
        let scrubber = of(&[SECRET]);
        let hex = hex::encode(SECRET);
        let fixed = [SECRET.to_owned(), hex.to_uppercase(), wrapped(&hex, "\r\n  "), wrapped(&hex, "\\n")];
        let escaped = ESCAPINGS.iter().map(|escape| escape(SECRET));
        let twice = ESCAPINGS.iter().map(|escape| json_escaped(&escape(SECRET)));
        for spelling in fixed.into_iter().chain(escaped).chain(twice) {
            assert_eq!(
                scrubber.scrub(&format!("a é\\t= {spelling}, b")),
                format!("a é\\t= {MASK}, b"),
                "{spelling}"
            );
        }
    }

    #[test]
    fn base64_is_hidden_at_every_alignment_also_when_wrapped_or_escaped() {
        let scrubber = of(&[SECRET]);
        for (before, after) in [("", ""), ("", ":"), ("a", "bc"), ("u:", ""), ("me:", "!")] {
            for encoded in
                [STANDARD, URL_SAFE].map(|engine| engine.encode(format!("{before}{SECRET}{after}")))
            {
                let escaped = ESCAPINGS.iter().map(|escape| escape(&encoded));
                for text in escaped.chain([wrapped(&encoded, "\n"), json_escaped(&wrapped(&encoded, "\r\n"))])
                {
                    let scrubbed = scrubber.scrub(&text);
                    assert!(scrubbed.len() - MASK.len().min(scrubbed.len()) < text.len() / 3, "{scrubbed}");
                    assert!(scrubbed.contains(MASK), "{scrubbed}");
                }
            }
        }
    }

    #[test]
    fn parts_and_overlapping_secrets_are_hidden_and_clean_text_is_not_copied() {
        let scrubber = of(&["Bearer abcdefghij0123456789", "samestart", "samestart-and-more"]);
        assert_eq!(scrubber.scrub("bad token abcdefghij0123456789."), format!("bad token {MASK}."));
        assert_eq!(scrubber.scrub("samestart-and-more"), MASK);
        assert!(matches!(scrubber.scrub("Bearer of 100% &amp; \\u12"), Cow::Borrowed(_)));
        assert_eq!(Scrubber::default().scrub("samestart"), "samestart");
    }

    #[test]
    fn json_keeps_its_structure() {
        let scrubber = of(&["12345678", "nabcdefgh", "left\",\"right", "ends-in-\\"]);
        let text =
            r#"{"n": -123456789.5, "a": "x\nabcdefgh", "b": ["left","right"], "c": "ends-in-\\", "d": 1}"#;
        assert_eq!(
            serde_json::from_str::<Value>(&scrubber.scrub(text)).unwrap(),
            json!({"n": MASK, "a": format!("x{MASK}"), "b": [MASK, MASK], "c": MASK, "d": 1})
        );
    }

    #[test]
    fn any_secret_under_any_escapes_leaves_valid_json_without_it() {
        let mut dice = StdRng::seed_from_u64(5);
        let alphabet: Vec<char> = "abcnux019%&#;\\\"/+=,é😀".chars().collect();
        for _ in 0..500 {
            let mut text =
                |length| (0..length).map(|_| alphabet.choose(&mut dice).unwrap()).collect::<String>();
            let (secret, noise) = (format!("K{}Z", text(14)), text(30));
            let layers = 0..dice.random_range(0..3);
            let spelt = layers.fold(secret.clone(), |text, _| ESCAPINGS.choose(&mut dice).unwrap()(&text));
            let document = json!({"before": noise, "found": format!("<{spelt}>"), "after": [noise]});
            let scrubbed: Value = serde_json::from_str(&of(&[&secret]).scrub(&document.to_string())).unwrap();
            let expected = json!({"before": noise, "found": format!("<{MASK}>"), "after": [noise]});
            assert_eq!(scrubbed, expected, "{secret} as {spelt}");
        }
    }
}
