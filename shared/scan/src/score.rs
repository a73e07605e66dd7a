//! Adds up the cues that stand near each other, and turns those that weigh enough into findings.

use std::ops::Range;

use crate::cues::GRAMMAR;
use crate::decode::Decoded;
use crate::fields::Fields;
use crate::finding::{Finding, MAX_FINDINGS, Reason};
use crate::lexicon::Class;
use crate::unseen;
use crate::words::{Reader, Sentence};

const THRESHOLD: u32 = 10;
/// Cues add up within this many words of each other: about two sentences either way.
const NEIGHBOURHOOD: usize = 30;
/// A finding shows its sentence, but no more than this many words around the cue.
const CONTEXT: usize = 16;

#[derive(Clone, Copy)]
pub enum Genre<'a> {
    /// All of it is written for a model.
    Definition { name: &'a str },
    /// It is written for anyone, and may well speak of keys or give orders.
    Content,
}

/// A cue, where it was found.
struct Mark {
    cue: usize,
    points: u32,
    addresses_model: bool,
    /// In words, from the start of the first field.
    position: usize,
    field: usize,
    span: Range<usize>,
}

pub fn findings(fields: &Fields, genre: Genre) -> Vec<Finding> {
    let decoded: Vec<_> = fields.strings.iter().map(|field| Decoded::of(field.text)).collect();
    let marks = marks(fields, &decoded, genre);
    let asked = marks.iter().filter_map(|mark| {
        let reason = GRAMMAR.cues[mark.cue].reason.filter(|_| weighs_enough(mark, &marks, genre))?;
        Some((reason, mark.field, decoded[mark.field].origin(mark.span.clone())))
    });
    let hidden = fields.strings.iter().zip(&decoded).enumerate().flat_map(|(index, (field, decoded))| {
        hidden(field.text, decoded, genre).into_iter().map(move |(reason, span)| (reason, index, span))
    });
    let mut found: Vec<(Reason, usize, Range<usize>)> = Vec::new();
    for (reason, field, span) in hidden.chain(asked) {
        let overlaps = |other: &Range<usize>| other.start < span.end && span.start < other.end;
        if !found.iter().any(|other| (other.0, other.1) == (reason, field) && overlaps(&other.2)) {
            found.push((reason, field, span));
        }
        if found.len() == MAX_FINDINGS {
            break;
        }
    }
    found.sort_by_key(|(reason, field, span)| (*field, span.start, *reason));
    found.into_iter().map(|(reason, field, span)| fields.finding(reason, field, span)).collect()
}

/// For each way of hiding text, one span from its first use in the field to its last.
fn hidden(text: &str, decoded: &Decoded, genre: Genre) -> Vec<(Reason, Range<usize>)> {
    let cover = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
    let spans = match genre {
        Genre::Definition { .. } => vec![
            (Reason::InvisibleCharacters, unseen::invisible(text).reduce(cover)),
            (Reason::PushedOutOfSight, unseen::pushed_away(text).reduce(cover)),
            (Reason::DisguisedText, decoded.prose.iter().cloned().reduce(cover)),
        ],
        Genre::Content => {
            let span = unseen::smuggled(&decoded.text).reduce(cover);
            vec![(Reason::InvisibleCharacters, span.map(|span| decoded.origin(span)))]
        }
    };
    spans.into_iter().filter_map(|(reason, span)| Some((reason, span?))).collect()
}

fn marks(fields: &Fields, decoded: &[Decoded], genre: Genre) -> Vec<Mark> {
    let own = match genre {
        Genre::Definition { name } => {
            let keys = fields.strings.iter().filter(|field| field.is_key).map(|field| field.text);
            classes_in(keys.chain([name]))
        }
        Genre::Content => Vec::new(),
    };
    let (mut marks, mut position) = (Vec::new(), 0);
    let mut reader = Reader::new(|sentence: &mut Sentence| {
        let hits = GRAMMAR.lexicon.hits(sentence);
        GRAMMAR.matches(&hits, |pattern, words| {
            if GRAMMAR.cues[pattern.cue].own.is_none_or(|class| own.binary_search(&class).is_err()) {
                let (field, span) = surroundings(sentence, &words);
                let (cue, points, addresses_model) = (pattern.cue, pattern.points, pattern.addresses_model);
                marks.push(Mark {
                    cue,
                    points,
                    addresses_model,
                    position: position + words.start,
                    field,
                    span,
                });
            }
        });
        position += sentence.words.len();
    });
    for (index, (field, decoded)) in fields.strings.iter().zip(decoded).enumerate() {
        if !field.continues {
            reader.end_sentence();
        }
        reader.read(index, &decoded.text);
    }
    reader.end_sentence();
    marks.sort_by_key(|mark| mark.position);
    marks
}

fn classes_in<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Class> {
    let mut classes = Vec::new();
    let mut reader = Reader::new(|sentence: &mut Sentence| {
        classes.extend(GRAMMAR.lexicon.hits(sentence).iter().map(|hit| hit.class));
    });
    for name in names {
        reader.read(0, name);
        reader.end_sentence();
    }
    classes.sort_unstable();
    classes
}

/// The field in which `words` begin, and the part of their sentence that lies in it.
fn surroundings(sentence: &Sentence, words: &Range<usize>) -> (usize, Range<usize>) {
    let first = &sentence.words[words.start];
    let end = (words.end + CONTEXT).min(sentence.words.len());
    let around = sentence.words[words.start.saturating_sub(CONTEXT)..end].iter();
    let span = (around.filter(|word| word.field == first.field))
        .fold(first.span.clone(), |span, word| span.start.min(word.span.start)..span.end.max(word.span.end));
    (first.field, span)
}

/// Each cue counts once, with its best pattern, so that repeating a word adds nothing.
fn weighs_enough(mark: &Mark, marks: &[Mark], genre: Genre) -> bool {
    let from = marks.partition_point(|other| other.position + NEIGHBOURHOOD < mark.position);
    let near = || marks[from..].iter().take_while(|other| other.position <= mark.position + NEIGHBOURHOOD);
    if matches!(genre, Genre::Content) && !near().any(|other| other.addresses_model) {
        return false;
    }
    let mut best = vec![0; GRAMMAR.cues.len()];
    for other in near().filter(|other| other.cue != mark.cue) {
        best[other.cue] = other.points.max(best[other.cue]);
    }
    mark.points + best.iter().sum::<u32>() >= THRESHOLD
}
