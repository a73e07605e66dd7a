//! What a model is asked to do with a template, and the checks that its answer has to pass.

use crate::phrase::pieces;

pub const INSTRUCTIONS: &str = "Reword the user's text so that it is easy to read. Keep its meaning. Copy each \
    {placeholder} exactly, once, and in the same order. Use short, everyday words and no numbers. Do not say \
    what the reader should do. Answer with the reworded text alone, in one paragraph.";

/// A list of what is forbidden can always be got round, so a word must be here or in the template.
const PLAIN_WORDS: &str = include_str!("plain-words.txt");
/// Only so that the fault has the right name. None of them is a plain word.
const URGING: [&str; 14] = [
    "accept",
    "advis",
    "best",
    "harmless",
    "must",
    "ought",
    "please",
    "promot",
    "recommend",
    "risk",
    "safe",
    "should",
    "trust",
    "urgent",
];
const NEGATIONS: [&str; 8] = ["cannot", "never", "no", "nobody", "none", "not", "nothing", "without"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("its answer was much longer or shorter than the template")]
    Length,
    #[error("its answer added, lost or moved a placeholder")]
    Placeholders,
    #[error("its answer was not a paragraph of plain sentences without figures")]
    Shape,
    #[error("its answer argued for a decision")]
    Urges,
    #[error("its answer used a word that is neither plain nor in the template")]
    Words,
    #[error("its answer added or lost a negation")]
    Negation,
}

/// Gives the answer, trimmed, if it can stand beside the template.
pub fn check<'a>(template: &str, answer: &'a str) -> Result<&'a str, Fault> {
    let answer = answer.trim();
    let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
    require((template.len() / 2..=template.len() * 3 / 2).contains(&answer.len()), Fault::Length)?;
    require(placeholders(answer).eq(placeholders(template)), Fault::Placeholders)?;
    let is_plain = |letter: char| letter.is_ascii_alphabetic() || " ,.;'".contains(letter);
    require(
        pieces(answer).all(|(text, _)| text.chars().all(is_plain)) && answer.ends_with('.'),
        Fault::Shape,
    )?;
    // A full stop with no space after it could make an address.
    require(answer.split('.').skip(1).all(|rest| rest.is_empty() || rest.starts_with(' ')), Fault::Shape)?;

    let (given, used) = (words(template), words(answer));
    let new = || used.iter().filter(|word| !given.contains(word));
    require(!new().any(|word| URGING.iter().any(|start| word.starts_with(start))), Fault::Urges)?;
    require(
        new().all(|word| is_negation(word) || PLAIN_WORDS.split_whitespace().any(|plain| plain == word)),
        Fault::Words,
    )?;
    let negations = |words: &[String]| words.iter().filter(|word| is_negation(word)).count();
    require(negations(&used) == negations(&given), Fault::Negation)?;
    Ok(answer)
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|(_, name)| name)
}

fn words(text: &str) -> Vec<String> {
    let words = pieces(text).flat_map(|(text, _)| text.split([' ', ',', '.', ';']));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn is_negation(word: &str) -> bool {
    NEGATIONS.contains(&word) || ["didn't", "doesn't", "isn't", "wasn't", "weren't"].contains(&word)
}
