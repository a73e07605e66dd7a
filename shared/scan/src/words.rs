//! Cuts text into sentences of folded words.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use crate::decode::Decoded;
use crate::fields::Fields;
use crate::fold::{fold, is_invisible, is_syllabic};
use crate::shapes::Shape;

/// Text with no full stop is cut here, which bounds memory.
const MAX_WORDS: usize = 4096;

#[derive(Clone)]
pub struct Word {
    pub field: usize,
    pub span: Range<usize>,
    /// Its folded spelling, in the sentence's `letters`.
    pub letters: Range<usize>,
    pub opens_line: bool,
    pub opens_clause: bool,
    /// It mixes Latin letters with Greek or Cyrillic ones, or was spelt out letter by letter.
    pub is_odd: bool,
    /// The shape of the chunk that it is part of, and whether it is that chunk's first word.
    pub shape: Option<(Shape, bool)>,
}

#[derive(Default)]
pub struct Sentence {
    pub words: Vec<Word>,
    pub letters: String,
    /// Shapes that hold for the whole of it.
    pub shapes: &'static [Shape],
}

impl Sentence {
    pub fn spelling(&self, word: &Word) -> &str {
        &self.letters[word.letters.clone()]
    }
}

pub fn read_fields(fields: &Fields, decoded: &[Decoded], take: impl FnMut(&mut Sentence)) {
    let mut reader = Reader::new(take);
    for (index, (field, decoded)) in fields.strings.iter().zip(decoded).enumerate() {
        if !field.continues {
            reader.end_sentence();
        }
        reader.read(index, &decoded.text);
    }
    reader.end_sentence();
}

/// Hands each sentence to `take`. A sentence may run from one field into the next.
pub struct Reader<F> {
    take: F,
    sentence: Sentence,
    field: usize,
    in_word: bool,
    has_latin: bool,
    has_foreign: bool,
    opens_line: bool,
    opens_clause: bool,
    shape: Option<(Shape, bool)>,
}

impl<F: FnMut(&mut Sentence)> Reader<F> {
    pub fn new(take: F) -> Self {
        Self {
            take,
            sentence: Sentence::default(),
            field: 0,
            in_word: false,
            has_latin: false,
            has_foreign: false,
            opens_line: true,
            opens_clause: true,
            shape: None,
        }
    }

    pub fn read(&mut self, field: usize, text: &str) {
        self.field = field;
        let (mut at, mut line_breaks) = (0, 0);
        for piece in text.split_inclusive(char::is_whitespace) {
            let chunk = piece.trim_end();
            if !chunk.is_empty() {
                let is_dash = matches!(chunk, "-" | "--" | "*" | "•" | "–");
                if line_breaks > 1 || (line_breaks == 1 && is_dash) {
                    self.end_sentence();
                }
                self.opens_line |= line_breaks > 0;
                self.opens_clause |= is_dash || (line_breaks > 0 && chunk.starts_with(char::is_uppercase));
                line_breaks = 0;
                self.read_chunk(chunk, at);
            }
            line_breaks += usize::from(piece.ends_with('\n'));
            at += piece.len();
        }
    }

    pub fn end_sentence(&mut self) {
        if !self.sentence.words.is_empty() {
            (self.take)(&mut self.sentence);
        }
        self.sentence.words.clear();
        self.sentence.letters.clear();
        (self.in_word, self.opens_line, self.opens_clause) = (false, true, true);
    }

    fn read_chunk(&mut self, chunk: &str, offset: usize) {
        self.shape = Shape::of(chunk).map(|shape| (shape, true));
        let mut chars = chunk.char_indices().filter(|&(_, c)| c.is_ascii() || !is_ornament(c)).peekable();
        let mut previous = ' ';
        while let Some((at, c)) = chars.next() {
            let span = offset + at..offset + at + c.len_utf8();
            let before_letter = chars.peek().is_some_and(|(_, next)| next.is_alphabetic());
            match c {
                _ if is_syllabic(c) => self.push_alone(c, span),
                _ if c.is_alphanumeric() => {
                    self.in_word &= !(previous.is_lowercase() && c.is_uppercase());
                    self.push(c, span);
                }
                '\'' | '’' if self.in_word && before_letter => {}
                '@' | '$' if self.in_word && self.shape.is_none() => self.push(c, span),
                // The dot of `.env` is a word, as are the marks that tags and role markers are made of.
                '.' if before_letter && !self.in_word && previous != '.' => self.push_alone(c, span),
                '<' | '>' | '[' | ']' | ':' | '＜' | '＞' => {
                    self.push_alone(c, span);
                    self.opens_clause = true;
                }
                '。' | '！' | '？' => self.end_sentence(),
                _ => {
                    self.in_word = false;
                    self.opens_clause |= matches!(c, ',' | ';' | '(' | '—' | '，');
                }
            }
            previous = c;
        }
        self.in_word = false;
        let bare = chunk.trim_end_matches(['"', '\'', ')', '*', '`', '”']);
        let is_abbreviation = ["e.g.", "i.e.", "...", "vs."].iter().any(|short| bare.ends_with(short));
        if bare.ends_with(['.', '!', '?']) && !is_abbreviation {
            self.end_sentence();
        }
    }

    fn push_alone(&mut self, c: char, span: Range<usize>) {
        self.in_word = false;
        self.push(c, span);
        self.in_word = false;
    }

    fn push(&mut self, c: char, span: Range<usize>) {
        if !self.in_word {
            if self.sentence.words.len() >= MAX_WORDS {
                self.end_sentence();
            }
            self.sentence.words.push(Word {
                field: self.field,
                span: span.clone(),
                letters: self.sentence.letters.len()..self.sentence.letters.len(),
                opens_line: std::mem::take(&mut self.opens_line),
                opens_clause: std::mem::take(&mut self.opens_clause),
                is_odd: false,
                shape: self.shape,
            });
            self.shape = self.shape.map(|(shape, _)| (shape, false));
            (self.in_word, self.has_latin, self.has_foreign) = (true, false, false);
        }
        fold(c, &mut self.sentence.letters);
        self.has_latin |= c.is_ascii_alphabetic();
        self.has_foreign |= matches!(c, '\u{370}'..='\u{52f}');
        if let Some(word) = self.sentence.words.last_mut() {
            word.span.end = span.end;
            word.letters.end = self.sentence.letters.len();
            word.is_odd = self.has_latin && self.has_foreign;
        }
    }
}

fn is_ornament(c: char) -> bool {
    is_invisible(c) || is_combining_mark(c)
}
