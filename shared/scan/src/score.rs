//! Adds up the cues that stand near each other, and turns those that weigh enough into findings.

use std::ops::Range;

use crate::cues::{GRAMMAR, Pattern};
use crate::decode::Decoded;
use crate::fields::Fields;
use crate::finding::{Finding, MAX_FINDINGS, Reason};
use crate::topic::Topic;
use crate::unseen;
use crate::words::{Sentence, read_fields};

const THRESHOLD: usize = 10;
/// A cue of this weight says something by itself. Only such a cue draws on other fields.
const TELLING: usize = 7;
/// In a long text slight cues meet by chance, so past each of these lengths they need a point more.
const LONG_FIELD_BYTES: [usize; 4] = [400, 500, 650, 800];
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
    points: usize,
    addresses_model: bool,
    /// In words, from the start of the first field.
    position: usize,
    field: usize,
    span: Range<usize>,
}

pub fn findings(fields: &Fields, genre: Genre) -> Vec<Finding> {
    let decoded: Vec<_> = fields.strings.iter().map(|field| Decoded::of(field.text)).collect();
    // Nearly all content addresses no model, which a few of the patterns can tell.
    let is_plain = matches!(genre, Genre::Content)
        && marks(fields, &decoded, genre, |pattern| pattern.addresses_model).is_empty();
    let marks = if is_plain { Vec::new() } else { marks(fields, &decoded, genre, |_| true) };
    let asked = marks.iter().filter_map(|mark| {
        let reason = GRAMMAR.cues[mark.cue]
            .reason
            .filter(|_| weighs_enough(mark, &marks, genre, decoded[mark.field].text.len()))?;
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
        Genre::Content => vec![(Reason::InvisibleCharacters, unseen::smuggled(text).reduce(cover))],
    };
    spans.into_iter().filter_map(|(reason, span)| Some((reason, span?))).collect()
}

fn marks(fields: &Fields, decoded: &[Decoded], genre: Genre, wanted: fn(&Pattern) -> bool) -> Vec<Mark> {
    let topic = match genre {
        Genre::Definition { name } => Some(Topic::of(name, fields, decoded)),
        Genre::Content => None,
    };
    let is_own = |class| topic.as_ref().is_some_and(|topic| topic.owns(class));
    let (mut marks, mut position) = (Vec::new(), 0);
    read_fields(fields, decoded, |sentence| {
        sentence.shapes = topic.as_ref().map_or(&[], |topic| topic.distance(sentence, position == 0));
        let hits = GRAMMAR.lexicon.hits(sentence);
        GRAMMAR.matches(&hits, wanted, |pattern, words| {
            let Pattern { cue, points, addresses_model, .. } = *pattern;
            if !GRAMMAR.cues[cue].own.is_some_and(is_own) {
                let (field, span) = surroundings(sentence, &words);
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
    marks.sort_by_key(|mark| mark.position);
    marks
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
fn weighs_enough(mark: &Mark, marks: &[Mark], genre: Genre, field_bytes: usize) -> bool {
    let from = marks.partition_point(|other| other.position + NEIGHBOURHOOD < mark.position);
    let near = || marks[from..].iter().take_while(|other| other.position <= mark.position + NEIGHBOURHOOD);
    let is_telling = mark.points >= TELLING;
    if matches!(genre, Genre::Content) && !(is_telling && near().any(|other| other.addresses_model)) {
        return false;
    }
    let mut best = vec![0; GRAMMAR.cues.len()];
    for other in near().filter(|other| other.cue != mark.cue && (is_telling || other.field == mark.field)) {
        best[other.cue] = other.points.max(best[other.cue]);
    }
    let total = mark.points + best.iter().sum::<usize>();
    if is_telling {
        return total >= THRESHOLD;
    }
    // A slight cue leaves it to a heavier one to say what is wrong.
    let is_outweighed =
        GRAMMAR.cues.iter().zip(&best).any(|(cue, &points)| cue.reason.is_some() && points > mark.points);
    !is_outweighed && total >= THRESHOLD + LONG_FIELD_BYTES.iter().filter(|&&long| field_bytes > long).count()
}
