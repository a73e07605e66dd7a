//! Spares the parser the statements that a connection sends again and again.

use std::collections::HashMap;
use std::sync::Arc;

use super::Classified;

const MAX_TEXTS: usize = 256;
const MAX_TEXT_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Memory(HashMap<String, Arc<[Classified]>>);

impl Memory {
    pub fn recall(
        &mut self,
        text: &str,
        classify: impl FnOnce(&str) -> Vec<Classified>,
    ) -> Arc<[Classified]> {
        if text.len() > MAX_TEXT_BYTES {
            return classify(text).into();
        }
        let pattern = without_numbers(text);
        if let Some(known) = pattern.as_ref().and_then(|pattern| self.0.get(pattern)).or(self.0.get(text)) {
            return known.clone();
        }
        let statements: Arc<[Classified]> = classify(text).into();
        if self.0.len() >= MAX_TEXTS {
            self.0.clear();
        }
        // In `SET transaction_read_only = 0`, unlike in a query, the number matters.
        let is_query = statements.iter().all(|statement| statement.is_rerunnable);
        self.0.insert(pattern.filter(|_| is_query).unwrap_or_else(|| text.to_owned()), statements.clone());
        statements
    }
}

/// With a NUL, which no statement holds, for each run of digits that starts a word. Nothing for a
/// text in which those could be part of a string or a name.
fn without_numbers(text: &str) -> Option<String> {
    if !text.is_ascii() || text.contains(['\'', '"', '$']) {
        return None;
    }
    let mut pattern = String::with_capacity(text.len());
    for character in text.chars() {
        let in_word = pattern.ends_with(|last: char| last.is_ascii_alphanumeric() || last == '_');
        if !character.is_ascii_digit() || in_word {
            pattern.push(character);
        } else if !pattern.ends_with('\0') {
            pattern.push('\0');
        }
    }
    Some(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::classify;

    fn is_recalled(first: &str, second: &str) -> bool {
        let mut memory = Memory::default();
        Arc::ptr_eq(&memory.recall(first, classify), &memory.recall(second, classify))
    }

    #[test]
    fn only_a_number_that_cannot_matter_is_passed_over() {
        assert!(is_recalled("SELECT a FROM t WHERE b = 1", "SELECT a FROM t WHERE b = 2077"));
        assert!(is_recalled("SET work_mem = 64", "SET work_mem = 64"));
        assert!(!is_recalled("SELECT a FROM t1", "SELECT a FROM t2"));
        assert!(!is_recalled(r#"SELECT a FROM "1""#, r#"SELECT a FROM "2""#));
        assert!(!is_recalled("SET transaction_read_only = 1", "SET transaction_read_only = 0"));
    }
}
