//! Says what each statement would do, in the terms that rules are written in.

mod builtins;
mod commands;
mod shape;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

use pg_query::ParserOptions;
use recant_shared::gate::{Facts, Kind};

pub use self::shape::shape;

/// A longer text is not read at all.
const MAX_TEXT: usize = 16 << 20;
/// A tree takes hundreds of times the memory of its text, so a longer text is abridged and split.
const MAX_WHOLE: usize = 32 << 10;
/// In one statement, once it is abridged.
const MAX_TOKENS: usize = 250_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classified {
    /// An EXECUTE has no kind of its own: it takes those of the statement that it names.
    pub facts: Facts,
    /// Whether it does nothing that a rollback would leave behind, and needs no more of its client.
    pub is_rerunnable: bool,
    /// The name in a PREPARE, whose facts are those of the statement inside.
    pub prepares: Option<String>,
    /// The name in an EXECUTE.
    pub executes: Option<String>,
}

impl Classified {
    fn unknown() -> Self {
        Self { facts: Facts::of_kind(Kind::Unknown), ..Self::default() }
    }
}

/// One for each statement, or one unknown for a text that cannot be read.
pub fn classify(text: &str) -> Vec<Classified> {
    let whole = if text.len() <= MAX_WHOLE { read(text) } else { None };
    whole.or_else(|| read_in_parts(text)).unwrap_or_else(|| vec![Classified::unknown()])
}

/// The library refuses a tree more than 100 levels deep, which also bounds the walk.
fn read(text: &str) -> Option<Vec<Classified>> {
    let statements = pg_query::parse(text, ParserOptions::DEFAULT).ok()?.protobuf.stmts;
    statements.iter().map(|raw| Some(walk::statement(raw.stmt.as_ref()?.node.as_ref()?.to_ref()))).collect()
}

/// A statement that is too deep or too large then hides nothing of the others.
fn read_in_parts(text: &str) -> Option<Vec<Classified>> {
    if text.len() > MAX_TEXT {
        return None;
    }
    let statements = pg_query::split_with_parser(text).ok()?;
    Some(statements.into_iter().map(|sql| read_one(sql).unwrap_or_else(Classified::unknown)).collect())
}

fn read_one(sql: &str) -> Option<Classified> {
    if sql.len() <= MAX_WHOLE {
        return read(sql)?.pop();
    }
    let mut classified = read(&shape::abridge(sql, MAX_TOKENS)?)?.pop()?;
    // Its constants matter, and some may have been left out.
    if classified.facts.functions.iter().any(|name| name == builtins::SET_CONFIG) {
        classified.facts.kinds.insert(Kind::Unknown);
    }
    Some(classified)
}
