//! A sentence whose names and numbers are kept apart from its words, so that only the words need
//! go to a model.

use std::fmt;

use recant_shared::text::{Shown, counted};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase {
    /// With each `{placeholder}` once. Being fixed, it can hold nothing of a user's.
    pub template: &'static str,
    values: Vec<(&'static str, String)>,
}

impl Phrase {
    pub(crate) fn new(template: &'static str) -> Self {
        Self { template, values: Vec::new() }
    }

    pub(crate) fn with(mut self, placeholder: &'static str, value: impl AsRef<str>) -> Self {
        self.values.push((placeholder, Shown::line(value.as_ref()).into()));
        self
    }

    /// The noun goes with the number, so that a model cannot put it on another.
    pub(crate) fn count(self, placeholder: &'static str, number: u64, noun: &str) -> Self {
        self.with(placeholder, counted(number, noun))
    }

    /// In one pass, so that a value which looks like a placeholder stays as it is.
    pub fn fill(&self, template: &str) -> String {
        let value = |name| self.values.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value);
        pieces(template).flat_map(|(words, name)| [words, name.map_or("", value)]).collect()
    }
}

/// Each run of words, with the placeholder that follows it.
pub fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split_inclusive('}').map(|piece| {
        match piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{')) {
            Some((words, name)) => (words, Some(name)),
            None => (piece, None),
        }
    })
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fill(self.template))
    }
}
