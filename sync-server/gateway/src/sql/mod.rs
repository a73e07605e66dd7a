//! Reads SQL with Postgres's own grammar, to learn what it would do besides read and write rows.

mod classify;
mod keywords;
mod statement;
#[cfg(test)]
mod tests;

pub use self::classify::{Classified, classify, shape};
pub use self::keywords::may_matter;
use crate::effect::Effect;
use crate::hooks::SchemaStatement;

/// What is of note in one Query or Parse.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub schema: Vec<SchemaStatement>,
    /// Each with the place of its statement, which is also that of its command in the replies.
    pub effects: Vec<(usize, Effect)>,
}

impl Reading {
    pub fn of(text: &str) -> Self {
        let mut reading = Self::default();
        // An older Postgres, or one with other settings, may accept what this grammar does not.
        let statements = pg_query::split_with_parser(text)
            .ok()
            .or_else(|| pg_query::split_with_scanner(text).ok().filter(|found| !found.is_empty()))
            .unwrap_or_else(|| vec![text]);
        for (place, sql) in statements.into_iter().enumerate().filter(|(_, sql)| may_matter(sql.as_bytes())) {
            let meaning = statement::read(sql);
            let opaque = meaning.schema == statement::Schema::Unknown;
            if meaning.schema != statement::Schema::Untouched {
                reading.schema.push(SchemaStatement { sql: sql.trim().to_owned(), opaque });
            }
            reading.effects.extend(meaning.effects.into_iter().map(|effect| (place, effect)));
        }
        reading
    }

    pub fn is_empty(&self) -> bool {
        self.schema.is_empty() && self.effects.is_empty()
    }

    /// Whether something has to be decided or done before it may run.
    pub fn needs_clearance(&self) -> bool {
        !self.schema.is_empty() || self.databases_removed().next().is_some()
    }

    /// The names that would no longer lead to their databases.
    pub fn databases_removed(&self) -> impl Iterator<Item = &str> {
        self.effects.iter().filter_map(|(_, effect)| match effect {
            Effect::DroppedDatabase(name) | Effect::RenamedDatabase { from: name, .. } => Some(name.as_str()),
            _ => None,
        })
    }
}
