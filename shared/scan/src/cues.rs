//! Cues: patterns over classes of words, each worth some points. `data/cues.txt` explains the notation.

use std::ops::Range;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::finding::Reason;
use crate::lexicon::{Class, Hit, Lexicon, entries};

/// How far apart the parts of a pattern with `&` may stand, in words.
const NEAR: usize = 20;
/// In words, a URL or a path included.
const LONGEST_PHRASE: usize = 16;

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::load().0);

pub struct Grammar {
    pub lexicon: Lexicon,
    pub cues: Vec<Cue>,
    patterns: Vec<Pattern>,
}

pub struct Cue {
    /// Without one, the cue only adds weight to its neighbours.
    pub reason: Option<Reason>,
    /// The cue does not count in a tool that has a word of this class in its name or its keys.
    pub own: Option<Class>,
}

pub struct Pattern {
    pub cue: usize,
    pub points: usize,
    /// Nobody but a model could be meant.
    pub addresses_model: bool,
    parts: Vec<Part>,
    /// Classes that rule it out, anywhere in the sentence.
    unless: Vec<Class>,
}

#[derive(Default)]
struct Part {
    not_before: Option<Element>,
    elements: Vec<Element>,
    not_after: Option<Element>,
}

struct Element {
    classes: Vec<Class>,
    /// How many words may stand between it and the element before it.
    gap: usize,
    /// No comma or the like may stand between them.
    same_clause: bool,
}

impl Grammar {
    /// Also gives the lines that could not be read. A test keeps that list empty.
    fn load() -> (Self, Vec<&'static str>) {
        let lexicon =
            Lexicon::parse(&[include_str!("../data/english.txt"), include_str!("../data/languages.txt")]);
        let mut grammar = Self { lexicon, cues: Vec::new(), patterns: Vec::new() };
        let faults =
            entries(include_str!("../data/cues.txt")).filter(|line| grammar.add(line).is_none()).collect();
        (grammar, faults)
    }

    fn add(&mut self, line: &'static str) -> Option<()> {
        let (head, rest) = line.split_once(' ').unwrap_or((line, ""));
        if head.starts_with('[') {
            let mut cue = Cue { reason: None, own: None };
            for option in rest.split_whitespace() {
                match option.strip_prefix("own=") {
                    Some(class) => cue.own = Some(self.lexicon.class(class)?),
                    None => {
                        cue.reason = Some(Reason::deserialize(StrDeserializer::<Error>::new(option)).ok()?)
                    }
                }
            }
            self.cues.push(cue);
        } else {
            let (rest, unless) = match rest.split_once(" unless ") {
                Some((rest, choices)) => (rest, self.classes(choices)?),
                None => (rest, Vec::new()),
            };
            let parts = rest.split(" & ").map(|part| self.part(part)).collect::<Option<_>>()?;
            let (cue, points) = (self.cues.len().checked_sub(1)?, head.trim_end_matches('@').parse().ok()?);
            self.patterns.push(Pattern { cue, points, addresses_model: head.ends_with('@'), parts, unless });
        }
        Some(())
    }

    fn part(&mut self, text: &'static str) -> Option<Part> {
        let (mut part, mut gap, mut same_clause) = (Part::default(), 0, false);
        for item in text.split_whitespace() {
            if let Some(words) = item.strip_prefix(['~', '-']) {
                (gap, same_clause) = (words.parse().ok()?, item.starts_with('-'));
                continue;
            }
            let element = Element { classes: self.classes(item.trim_start_matches('!'))?, gap, same_clause };
            (gap, same_clause) = (0, false);
            match (item.starts_with('!'), part.elements.is_empty()) {
                (true, true) => part.not_before = Some(element),
                (true, false) => part.not_after = Some(element),
                (false, _) => part.elements.push(element),
            }
        }
        (!part.elements.is_empty()).then_some(part)
    }

    /// The plain words among the choices form a class of their own.
    fn classes(&mut self, choices: &'static str) -> Option<Vec<Class>> {
        let mut classes = Vec::new();
        for choice in choices.split('|') {
            if choice.starts_with(|c: char| c.is_ascii_uppercase()) {
                classes.push(self.lexicon.class(choice)?);
            } else {
                let class = self.lexicon.declare(choices);
                self.lexicon.add(choice, class);
                classes.push(class);
            }
        }
        classes.sort_unstable();
        classes.dedup();
        Some(classes)
    }

    /// Each match of the wanted patterns in a sentence, with the words that it covers.
    pub fn matches(
        &self,
        hits: &[Hit],
        wanted: fn(&Pattern) -> bool,
        mut found: impl FnMut(&Pattern, Range<usize>),
    ) {
        let mut present = vec![false; self.lexicon.class_count()];
        hits.iter().for_each(|hit| present[hit.class] = true);
        let is_possible = |part: &Part| {
            part.elements.iter().all(|element| element.classes.iter().any(|&class| present[class]))
        };
        for pattern in
            self.patterns.iter().filter(|pattern| wanted(pattern) && pattern.parts.iter().all(is_possible))
        {
            if pattern.unless.iter().any(|&class| present[class]) {
                continue;
            }
            let Some((main, others)) = pattern.parts.split_first() else { continue };
            let others: Vec<Vec<_>> = others.iter().map(|part| part.matches(hits).collect()).collect();
            for words in main.matches(hits) {
                let is_near = |matches: &Vec<Range<usize>>| {
                    let first = matches.partition_point(|other| other.start + NEAR < words.start);
                    matches.get(first).is_some_and(|other| other.start <= words.end + NEAR)
                };
                if others.iter().all(is_near) {
                    found(pattern, words);
                }
            }
        }
    }
}

impl Part {
    fn matches(&self, hits: &[Hit]) -> impl Iterator<Item = Range<usize>> {
        let first = &self.elements[0];
        let is_ruled_out = move |hit: &Hit| {
            self.not_before.as_ref().is_some_and(|element| {
                let reach = hit.start.saturating_sub(first.gap + LONGEST_PHRASE)..hit.start;
                element.among(hits, reach).any(|before| first.follows(before, hit))
            })
        };
        (first.among(hits, 0..usize::MAX).filter(move |hit| !is_ruled_out(hit)))
            .filter_map(|hit| Some(hit.start..self.end_after(hit, hits)?))
    }

    /// Follows every way to match at once, so there is no backtracking.
    fn end_after(&self, first: &Hit, hits: &[Hit]) -> Option<usize> {
        let mut reached = vec![first];
        for element in &self.elements[1..] {
            let reach = reached.first()?.start..reached.last()?.start + LONGEST_PHRASE + element.gap + 1;
            let follows = |hit: &&Hit| reached.iter().any(|before| element.follows(before, hit));
            reached = element.among(hits, reach).filter(follows).collect();
        }
        let is_ruled_out = |last: &Hit| {
            self.not_after.as_ref().is_some_and(|element| {
                element
                    .among(hits, last.end..last.end + element.gap + 1)
                    .any(|hit| element.follows(last, hit))
            })
        };
        reached.into_iter().find(|last| !is_ruled_out(last)).map(|last| last.end)
    }
}

impl Element {
    fn follows(&self, before: &Hit, hit: &Hit) -> bool {
        (before.end..=before.end + self.gap).contains(&hit.start)
            && (!self.same_clause || before.clause == hit.clause)
    }

    fn among<'a>(&self, hits: &'a [Hit], starts: Range<usize>) -> impl Iterator<Item = &'a Hit> {
        hits[hits.partition_point(|hit| hit.start < starts.start)..]
            .iter()
            .take_while(move |hit| hit.start < starts.end)
            .filter(|hit| self.classes.contains(&hit.class))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_cues_is_understood() {
        let (mut grammar, faults) = Grammar::load();
        assert_eq!(faults, [""; 0]);
        for line in ["5 NO_SUCH_CLASS", "many words", "5 a ~x b", "5 !alone", "[cue] no_such_reason"] {
            assert!(grammar.add(line).is_none(), "{line}");
        }
    }
}
