//! A call's record while it is being put together.

use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use recant_shared::chunk::Statement;
use recant_shared::gate::Ruling;
use recant_shared::session::{Call, Command, Write};

use super::display;
use crate::effect::Effect;
use crate::judge::Judged;
use crate::protocol::reader::Report;
use crate::sql::Reading;

/// A call that has ended, one way or another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub call: Call,
    pub statement: Statement,
    /// Those of its commands that succeeded, or may have.
    pub effects: Vec<Effect>,
    /// Absent for a statement that Postgres refused to prepare.
    pub ruling: Option<Arc<Ruling>>,
}

pub struct OpenCall {
    pub at: Timestamp,
    pub statement: Statement,
    reading: Option<Arc<Reading>>,
    pub ruling: Option<Arc<Ruling>>,
    is_cut_off: bool,
    ended: Vec<Command>,
    /// Those of the command now running.
    writes: Vec<Write>,
    /// Postgres's final count for a portal leaves out the rows it sent before being suspended.
    pub rows_fetched: u64,
}

impl OpenCall {
    pub fn new(at: Timestamp, statement: Statement, reading: Option<Arc<Reading>>) -> Self {
        Self {
            at,
            statement,
            reading,
            ruling: None,
            is_cut_off: false,
            ended: Vec::new(),
            writes: Vec::new(),
            rows_fetched: 0,
        }
    }

    pub fn judged(&self) -> Option<Judged<'_>> {
        Some(Judged {
            statement: &self.statement,
            ruling: self.ruling.as_ref()?,
            reading: self.reading.as_ref()?,
        })
    }

    /// Says whether it is the command's first in that transaction.
    pub fn stamp(&mut self, write: Write) -> bool {
        // A backend's transactions follow one another, so an xid never comes back.
        let is_first = self.writes.last().is_none_or(|last| last.xid != write.xid);
        self.writes.extend(is_first.then_some(write));
        is_first
    }

    /// `tag` is as Postgres sends it: `INSERT 0 3`, `CREATE TABLE`.
    pub fn complete(&mut self, tag: &str) {
        let rows = tag.rsplit_once(' ').and_then(|(_, count)| count.parse::<u64>().ok());
        self.end(Command {
            tag: tag.trim_end_matches(|c: char| c == ' ' || c.is_ascii_digit()).into(),
            rows: rows.map(|rows| rows.saturating_add(self.rows_fetched)),
            ..Command::default()
        });
    }

    pub fn fail(&mut self, error: &Report) {
        self.statement.error = Some(display::text(error.message));
        self.end(Command { sqlstate: Some(display::text(error.sqlstate)), ..Command::default() });
    }

    fn end(&mut self, command: Command) {
        self.ended.push(Command { writes: mem::take(&mut self.writes), ..command });
    }

    /// For a call whose end will never be seen.
    pub fn cut_off(mut self) -> Self {
        self.is_cut_off = true;
        if self.ended.is_empty() || !self.writes.is_empty() {
            self.end(Command::default());
        }
        self
    }

    pub fn record(self, connection: u32, unwatched: Option<String>) -> Recorded {
        let effects = self.reading.iter().flat_map(|reading| &reading.effects);
        let effects =
            effects.filter(|(place, effect)| self.had(*place, effect)).map(|(_, effect)| effect.clone());
        Recorded {
            effects: effects.collect(),
            ruling: self.ruling,
            call: Call { connection, at: self.at, commands: self.ended, ..Call::default() },
            statement: Statement { unwatched, ..self.statement },
        }
    }

    /// A database is the session's only on Postgres's word. Anything else counts unless it is
    /// known not to have run.
    fn had(&self, place: usize, effect: &Effect) -> bool {
        let succeeded = self.ended.get(place).is_some_and(|command| !command.tag.is_empty());
        let may_have = self.is_cut_off && self.statement.error.is_none();
        succeeded
            || (may_have && !matches!(effect, Effect::CreatedDatabase(_) | Effect::RenamedDatabase { .. }))
    }
}
