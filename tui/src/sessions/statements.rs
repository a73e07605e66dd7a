//! Reads the text of calls.

use std::collections::HashSet;

use recant_shared::chunk::{Statement, StatementChunk};
use recant_shared::id::{Digest, PassId, Xid};

use crate::store::{self, Cached, StatementRef, Store};

/// Keeps the chunk last read, since neighbouring calls share one.
pub struct Statements<'a> {
    store: &'a Store,
    open: Option<(Digest, Cached<StatementChunk>)>,
}

impl<'a> Statements<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, open: None }
    }

    /// Nothing if it has expired or has not been fetched.
    pub fn get(&mut self, place: StatementRef) -> store::Result<Option<&Statement>> {
        if self.open.as_ref().is_none_or(|(digest, _)| *digest != place.chunk) {
            self.open = Some((place.chunk, self.store.chunk(place.chunk)?));
        }
        Ok(match &self.open {
            Some((_, Cached::Here(chunk))) => chunk.statements.get(place.index),
            _ => None,
        })
    }

    /// The transactions written on `pass` by a call whose text or values hold `lowercase`.
    pub fn search(&mut self, pass: PassId, lowercase: &str) -> store::Result<HashSet<Xid>> {
        let mut found = HashSet::new();
        for position in self.store.batches_on(pass)? {
            let batch = self.store.call_batch(position)?;
            for (index, call) in batch.calls.iter().enumerate() {
                let Some(statement) = self.get(StatementRef { chunk: batch.statements, index })? else {
                    continue;
                };
                let mut texts = statement.parameters.iter().flatten().chain([&statement.sql]);
                if texts.any(|text| text.to_lowercase().contains(lowercase)) {
                    found.extend(
                        call.commands.iter().flat_map(|command| &command.writes).map(|write| write.xid),
                    );
                }
            }
        }
        Ok(found)
    }
}
