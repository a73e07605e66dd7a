//! The books know a name by its commitment, so that they come out the same whether it is disclosed or not.

use std::cell::RefCell;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use recant_shared::ledger::Disclosure;
use recant_shared::text::Shown;
use serde::{Deserialize, Serialize};

const ALIAS_DIGITS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names(IndexMap<String, Option<Disclosure>>);

/// Spells names out for one document, and remembers which it has.
pub struct Glossary<'a> {
    names: &'a Names,
    aliases: bool,
    used: RefCell<BTreeSet<Name>>,
}

impl Names {
    pub fn note(&mut self, commitment: &str) -> Name {
        let known = self.0.get_index_of(commitment);
        Name(known.unwrap_or_else(|| self.0.insert_full(commitment.to_owned(), None).0) as u32)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// One that opens no name in the books is passed over.
    pub fn disclose(&mut self, disclosure: &Disclosure) {
        if let Some(slot) = self.0.get_mut(&disclosure.commitment()) {
            *slot = Some(disclosure.clone());
        }
    }
}

impl<'a> Glossary<'a> {
    pub fn new(names: &'a Names, aliases: bool) -> Self {
        Self { names, aliases, used: RefCell::default() }
    }

    /// The name with nothing invisible in it, or an alias such as `agent-3fa2c1d0`.
    pub fn spell(&self, sort: &str, name: Name) -> String {
        match self.names.0.get_index(name.0 as usize) {
            Some((_, Some(disclosure))) if !self.aliases => {
                self.used.borrow_mut().insert(name);
                Shown::line(&disclosure.text).into()
            }
            known => {
                let digits = known.into_iter().flat_map(|(commitment, _)| commitment.chars());
                format!(
                    "{sort}-{}",
                    String::from_iter(digits.filter(char::is_ascii_hexdigit).take(ALIAS_DIGITS))
                )
            }
        }
    }

    /// Those of the names that were spelt out, in the order in which the log first has them.
    pub fn disclosures(&self) -> Vec<&'a Disclosure> {
        self.used
            .borrow()
            .iter()
            .filter_map(|name| self.names.0.get_index(name.0 as usize)?.1.as_ref())
            .collect()
    }
}
