//! The vocabulary: which classes each word and phrase of a sentence belongs to.

use std::collections::HashMap;

use crate::shapes::Shape;
use crate::words::{Reader, Sentence, Word};

/// A class of words. The first few are the shapes.
pub type Class = usize;
type WordId = u32;
type Node = usize;

/// No word of the vocabulary is longer, in bytes.
const LONGEST_WORD: usize = 40;
/// This many single letters in a row are words that were spelt out.
const SPELT_OUT: usize = 5;

/// Words `start..end` of a sentence belong to `class`.
#[derive(Clone, Copy)]
pub struct Hit {
    pub class: Class,
    pub start: usize,
    pub end: usize,
    /// Counted from the start of the sentence.
    pub clause: usize,
}

pub struct Lexicon {
    names: HashMap<&'static str, Class>,
    words: HashMap<String, WordId>,
    /// A trie of phrases, whose root is node 0.
    edges: HashMap<(Node, WordId), Node>,
    classes_at: Vec<Vec<Class>>,
    /// Words that a command follows, such as "please".
    lead: Class,
    /// Words that end a clause as a comma does, such as "unless".
    pause: Class,
}

impl Lexicon {
    /// Reads `[CLASS]` headings, each followed by phrases with commas between them.
    pub fn parse(files: &[&'static str]) -> Self {
        let names = Shape::NAMES.into_iter().zip(0..).collect();
        let mut lexicon = Self {
            names,
            words: HashMap::new(),
            edges: HashMap::new(),
            classes_at: vec![Vec::new()],
            lead: 0,
            pause: 0,
        };
        lexicon.lead = lexicon.declare("LEAD");
        lexicon.pause = lexicon.declare("PAUSE");
        let mut class = lexicon.lead;
        for line in files.iter().flat_map(|file| entries(file)) {
            match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                Some(name) => class = lexicon.declare(name),
                None => line.split(',').for_each(|phrase| lexicon.add(phrase, class)),
            }
        }
        lexicon
    }

    pub fn class(&self, name: &str) -> Option<Class> {
        self.names.get(name).copied()
    }

    pub fn class_count(&self) -> usize {
        self.names.len()
    }

    pub fn declare(&mut self, name: &'static str) -> Class {
        let next = self.names.len();
        *self.names.entry(name).or_insert(next)
    }

    pub fn add(&mut self, phrase: &str, class: Class) {
        let mut reader = Reader::new(|sentence: &mut Sentence| {
            let mut node = 0;
            for word in &sentence.words {
                let fresh = WordId::try_from(self.words.len()).unwrap_or(WordId::MAX);
                let id = *self.words.entry(sentence.spelling(word).to_owned()).or_insert(fresh);
                node = *self.edges.entry((node, id)).or_insert_with(|| {
                    self.classes_at.push(Vec::new());
                    self.classes_at.len() - 1
                });
            }
            if !self.classes_at[node].contains(&class) {
                self.classes_at[node].push(class);
            }
        });
        reader.read(0, phrase);
        reader.end_sentence();
    }

    /// Every class in the sentence, in the order of the words. Joins words that were spelt out.
    pub fn hits(&self, sentence: &mut Sentence) -> Vec<Hit> {
        self.join_spelt_out(sentence);
        let readings: Vec<_> = sentence.words.iter().map(|word| self.read(sentence.spelling(word))).collect();
        let (mut hits, mut lead_end, mut clause) = (Vec::new(), 0, 0);
        for (start, (word, reading)) in sentence.words.iter().zip(&readings).enumerate() {
            clause += usize::from(word.opens_clause);
            let mut shape = |shape: Shape, end| hits.push(Hit { class: shape as Class, start, end, clause });
            sentence.shapes.iter().for_each(|&whole| shape(whole, start));
            if word.opens_line {
                shape(Shape::Start, start);
            }
            if (word.opens_clause || lead_end == start) && reading.base.is_none() {
                shape(Shape::Order, start);
            }
            if let Some((form, true)) = word.shape {
                let rest =
                    sentence.words[start + 1..].iter().take_while(|word| word.shape == Some((form, false)));
                shape(form, start + 1 + rest.count());
            }
            if reading.is_leet || (word.is_odd && reading.exact.or(reading.base).is_some()) {
                shape(Shape::Disguised, start + 1);
            }
            let known = hits.len();
            self.walk(0, &readings, start, &mut |class, end| hits.push(Hit { class, start, end, clause }));
            clause += usize::from(hits[known..].iter().any(|hit| hit.class == self.pause));
            lead_end =
                hits[known..].iter().rfind(|hit| hit.class == self.lead).map_or(lead_end, |hit| hit.end);
        }
        hits
    }

    fn walk(&self, node: Node, readings: &[Reading], at: usize, found: &mut impl FnMut(Class, usize)) {
        let ids = readings.get(at).into_iter().flat_map(|reading| [reading.exact, reading.base]).flatten();
        for &next in ids.filter_map(|id| self.edges.get(&(node, id))) {
            self.classes_at[next].iter().for_each(|&class| found(class, at + 1));
            self.walk(next, readings, at + 1, found);
        }
    }

    fn read(&self, spelling: &str) -> Reading {
        if spelling.len() > LONGEST_WORD {
            return Reading::default();
        }
        let plain = self.read_plain(spelling);
        let is_digit = |c: char| "013457@$".contains(c);
        if plain.is_known() || !spelling.contains(is_digit) || !spelling.contains(char::is_alphabetic) {
            return plain;
        }
        let unleet = |one| {
            let letters = [
                ('0', 'o'),
                ('1', one),
                ('3', 'e'),
                ('4', 'a'),
                ('5', 's'),
                ('7', 't'),
                ('@', 'a'),
                ('$', 's'),
            ];
            let letter = |c| letters.iter().find(|(sign, _)| *sign == c).map_or(c, |&(_, letter)| letter);
            self.read_plain(&spelling.chars().map(letter).collect::<String>())
        };
        let reading = ['i', 'l'].into_iter().map(unleet).find(Reading::is_known);
        // `s3` and `a1` are names, so a short word is read but not held against the text.
        reading.map_or(plain, |reading| Reading { is_leet: spelling.len() > 3, ..reading })
    }

    fn read_plain(&self, spelling: &str) -> Reading {
        let endings =
            [("s", ""), ("ies", "y"), ("ied", "y"), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")];
        let id = |word: &str| self.words.get(word).copied();
        let base = endings.into_iter().chain([("es", "")]).find_map(|(ending, restored)| {
            let stem = spelling.strip_suffix(ending).filter(|stem| stem.len() + restored.len() > 2)?;
            match stem.as_bytes() {
                b"th" | b"not" if ending != "ed" => None,
                _ if !restored.is_empty() => id(&[stem, restored].concat()),
                [.., a, b] if a == b && a.is_ascii() && ending != "s" => {
                    id(stem).or_else(|| id(&stem[..stem.len() - 1]))
                }
                _ => id(stem),
            }
        });
        Reading { exact: id(spelling), base, is_leet: false }
    }

    /// Turns `d o  n o t` into words again: at the wider gaps, and then by the longest known word.
    fn join_spelt_out(&self, sentence: &mut Sentence) {
        let is_letter = |word: &Word| matches!(sentence.spelling(word).as_bytes(), [b'a'..=b'z']);
        if !sentence.words.windows(SPELT_OUT).any(|run| run.iter().all(is_letter)) {
            return;
        }
        let gap = |a: &Word, b: &Word| b.span.start.saturating_sub(a.span.end);
        let mut joined = Vec::new();
        for run in sentence.words.chunk_by(|a, b| is_letter(a) && is_letter(b) && a.field == b.field) {
            if run.len() < SPELT_OUT {
                joined.extend_from_slice(run);
                continue;
            }
            let narrowest = run.windows(2).map(|pair| gap(&pair[0], &pair[1])).min().unwrap_or(0);
            for mut rest in run.chunk_by(|a, b| gap(a, b) == narrowest) {
                while let Some(first) = rest.first() {
                    let letters = |length: usize| first.letters.start..rest[length - 1].letters.end;
                    let is_known =
                        |&length: &usize| self.read_plain(&sentence.letters[letters(length)]).is_known();
                    let length = (2..=rest.len().min(16)).rev().find(is_known).unwrap_or(1);
                    let span = first.span.start..rest[length - 1].span.end;
                    joined.push(Word { span, letters: letters(length), is_odd: length > 3, ..first.clone() });
                    rest = &rest[length..];
                }
            }
        }
        sentence.words = joined;
    }
}

/// A word as it is spelt, and without its English ending.
#[derive(Clone, Copy, Default)]
struct Reading {
    exact: Option<WordId>,
    base: Option<WordId>,
    is_leet: bool,
}

impl Reading {
    fn is_known(&self) -> bool {
        self.exact.or(self.base).is_some()
    }
}

/// The lines of a data file that are neither blank nor comments.
pub fn entries(file: &str) -> impl Iterator<Item = &str> {
    file.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}
