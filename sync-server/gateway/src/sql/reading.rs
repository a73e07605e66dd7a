//! All that the gateway learns from one Query or Parse.

use std::sync::{Arc, OnceLock};

use recant_shared::gate::{Facts, Kind};
use recant_shared::id::Digest;

use super::keywords::may_matter;
use super::{Classified, shape, statement};
use crate::effect::Effect;
use crate::hooks::SchemaStatement;

#[derive(Debug, Default)]
pub struct Reading {
    pub text: String,
    pub statements: Arc<[Classified]>,
    pub schema: Vec<SchemaStatement>,
    /// Each with the place of its statement, which is also that of its command in the replies.
    pub effects: Vec<(usize, Effect)>,
    shape: OnceLock<Digest>,
}

impl Reading {
    pub fn of(statements: Arc<[Classified]>, text: String) -> Self {
        let (mut schema, mut effects) = (Vec::new(), Vec::new());
        for (place, sql) in of_note(&text) {
            let meaning = statement::read(sql);
            let opaque = meaning.schema == statement::Schema::Unknown;
            if meaning.schema != statement::Schema::Untouched {
                schema.push(SchemaStatement { sql: sql.trim().to_owned(), opaque });
            }
            effects.extend(meaning.effects.into_iter().map(|effect| (place, effect)));
        }
        Self { text, statements, schema, effects, shape: OnceLock::new() }
    }

    /// For a call that is not SQL.
    pub fn unknown(text: String) -> Self {
        Self::standing_for(text, Classified { facts: Facts::of_kind(Kind::Unknown), ..Classified::default() })
    }

    /// For a Bind of a statement that SQL's own PREPARE made.
    pub fn executing(name: &str) -> Self {
        Self::standing_for(
            name.to_owned(),
            Classified { executes: Some(name.to_owned()), ..Classified::default() },
        )
    }

    fn standing_for(text: String, statement: Classified) -> Self {
        Self { text, statements: Arc::new([statement]), ..Self::default() }
    }

    pub fn shape(&self) -> Digest {
        *self.shape.get_or_init(|| shape(&self.text))
    }

    /// Whether it does more than read and write rows.
    pub fn is_of_note(&self) -> bool {
        !self.schema.is_empty() || !self.effects.is_empty()
    }

    /// Whether it is one statement that is likely to write, and is safe to run again after a rollback.
    pub fn may_repeat(&self) -> bool {
        matches!(&*self.statements, [Classified { facts, is_rerunnable: true, executes, .. }]
            if !facts.is_only(&[Kind::Read]) || !facts.functions.is_empty() || executes.is_some())
    }

    /// Whether something has to be decided or done before it may run, whatever the rules say.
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

/// The statements that may do more than read and write rows, each with its place.
fn of_note(text: &str) -> Vec<(usize, &str)> {
    if !may_matter(text.as_bytes()) {
        return Vec::new();
    }
    // An older Postgres, or one with other settings, may accept what this grammar does not.
    let statements = pg_query::split_with_parser(text)
        .ok()
        .or_else(|| pg_query::split_with_scanner(text).ok().filter(|found| !found.is_empty()))
        .unwrap_or_else(|| vec![text]);
    statements.into_iter().enumerate().filter(|(_, sql)| may_matter(sql.as_bytes())).collect()
}
