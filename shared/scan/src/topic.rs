//! What a definition is about. A planted instruction seldom has to do with the rest.

use std::collections::{HashMap, HashSet};

use crate::cues::GRAMMAR;
use crate::decode::Decoded;
use crate::fields::Fields;
use crate::lexicon::Class;
use crate::shapes::Shape;
use crate::words::{Reader, Sentence, read_fields};

/// Words that start with the same letters count as one. Shorter words are not counted.
const STEM_CHARS: usize = 4;
/// They say nothing about a topic.
const FILLERS: [&str; 12] =
    ["this", "that", "with", "from", "when", "into", "will", "have", "tool", "user", "your", "their"];

pub struct Topic {
    /// The classes of the words in the name and the keys.
    own: HashSet<Class>,
    /// How many sentences have each stem.
    sentences_with: HashMap<String, usize>,
}

impl Topic {
    pub fn of(name: &str, fields: &Fields, decoded: &[Decoded]) -> Self {
        let (mut own, mut sentences_with) = (HashSet::new(), HashMap::new());
        let mut reader = Reader::new(|sentence: &mut Sentence| {
            own.extend(GRAMMAR.lexicon.hits(sentence).iter().map(|hit| hit.class));
        });
        for label in fields.strings.iter().filter(|field| field.is_key).map(|field| field.text).chain([name])
        {
            reader.read(0, label);
            reader.end_sentence();
        }
        read_fields(fields, decoded, |sentence| {
            stems(sentence)
                .into_iter()
                .for_each(|stem| *sentences_with.entry(stem.to_owned()).or_default() += 1);
        });
        Self { own, sentences_with }
    }

    pub fn owns(&self, class: Class) -> bool {
        self.own.contains(&class)
    }

    /// How far the sentence is from the topic, by how few of its words come up anywhere else.
    pub fn distance(&self, sentence: &Sentence, is_first: bool) -> &'static [Shape] {
        let stems = stems(sentence);
        let is_shared = |stem: &&&str| self.sentences_with.get(**stem).is_some_and(|&count| count > 1);
        match (stems.len(), stems.iter().filter(is_shared).count()) {
            // The first sentence says what the topic is, unless nothing bears it out.
            (_, 1..) if is_first => &[],
            (all @ 5.., shared) if shared * 4 <= all => &[Shape::Stray, Shape::Foreign],
            (all @ 3.., shared) if shared * 3 <= all => &[Shape::Stray],
            _ => &[],
        }
    }
}

fn stems(sentence: &Sentence) -> HashSet<&str> {
    let stems = sentence.words.iter().map(|word| sentence.spelling(word));
    let stems = stems.filter(|spelling| !FILLERS.contains(spelling)).filter_map(|spelling| {
        let (at, last) = spelling.char_indices().nth(STEM_CHARS - 1)?;
        Some(&spelling[..at + last.len_utf8()])
    });
    stems.collect()
}
