//! Everything an agent sent to the gateway and to its tools, with what it was told.

use std::collections::VecDeque;

use recant_shared::chunk::{Statement, StatementChunk};
use recant_shared::gate::{Remark, Ruling};
use recant_shared::id::SessionId;
use recant_shared::session::{Call, Command, Evidence};
use recant_shared::text::grouped;

use super::tools::{Exchanges, ToolUse};
use super::{rulings, words};
use crate::store::{self, Cached, Store};

pub const UNAVAILABLE: &str = "(its text has expired, or is not fetched yet)";

pub struct SentCall {
    pub call: Call,
    /// Nothing if it has expired or has not been fetched.
    pub statement: Option<Statement>,
    pub evidence: Evidence,
    pub ruling: Option<Ruling>,
    pub remarks: Vec<Remark>,
}

pub enum Sent {
    Sql(SentCall),
    Tool(ToolUse),
}

/// A session's statements and tool calls in the order of their times, read a batch at a time.
pub fn timeline(
    store: &Store,
    session: SessionId,
) -> store::Result<impl Iterator<Item = store::Result<Sent>>> {
    let (mut batches, mut tools) =
        (store.batches_in(session)?.into_iter(), store.tool_calls_in(session)?.into_iter().peekable());
    let (mut statements, mut exchanges) = (VecDeque::new(), Exchanges::new(store));
    let mut next = move || {
        while statements.is_empty()
            && let Some(position) = batches.next()
        {
            statements = read(store, position)?.into();
        }
        match tools.next_if(|tool| statements.front().is_none_or(|sent| tool.record.at <= sent.call.at)) {
            Some(tool) => Ok(Some(Sent::Tool(exchanges.read(&tool)?))),
            None => store::Result::Ok(statements.pop_front().map(Sent::Sql)),
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// The calls in the batch at `position`.
fn read(store: &Store, position: u64) -> store::Result<Vec<SentCall>> {
    let batch = store.call_batch(position)?;
    let mut statements = match store.chunk::<StatementChunk>(batch.statements)? {
        Cached::Here(chunk) => chunk.statements.into_iter(),
        Cached::Missing(_) | Cached::Expired => Default::default(),
    };
    let rulings = store.rulings(position)?;
    let sent = |(index, call): (_, Call)| {
        let ruling = call.ruling.and_then(|index| rulings.get(index)).cloned();
        let remarks =
            ruling.as_ref().map_or(Ok(Vec::new()), |ruling| store.remarks(position, &call, ruling))?;
        let evidence = store.evidence(position, index, &call)?;
        Ok(SentCall { call, statement: statements.next(), evidence, ruling, remarks })
    };
    batch.calls.into_iter().enumerate().map(sent).collect()
}

/// A statement's bound values and its error, a line each.
pub fn particulars(statement: &Statement) -> impl Iterator<Item = String> {
    let values = (1..)
        .zip(&statement.parameters)
        .map(|(number, value)| format!("${number} = {}", words::value(value)));
    values.chain(statement.error.iter().map(|error| format!("ERROR: {error}")))
}

impl SentCall {
    pub fn sql(&self) -> &str {
        self.statement.as_ref().map_or(UNAVAILABLE, |statement| &statement.sql)
    }

    /// `BEGIN, UPDATE 3, ERROR 23505`, after the name of the database if it is not the watched one.
    pub fn outcome(&self) -> String {
        let told = |command: &Command| match (&command.sqlstate, command.rows) {
            (Some(sqlstate), _) => format!("ERROR {sqlstate}"),
            (None, _) if command.tag.is_empty() => "no answer".to_owned(),
            (None, Some(rows)) => format!("{} {}", command.tag, grouped(rows)),
            (None, None) => command.tag.clone(),
        };
        let place = self.unwatched().map(|database| format!("in {database}: ")).unwrap_or_default();
        let unheard = if self.call.unheard { ", after its client had gone" } else { "" };
        let repeats = if self.call.repeats { ", sent again by Recant after the hold" } else { "" };
        place + &self.call.commands.iter().map(told).collect::<Vec<_>>().join(", ") + unheard + repeats
    }

    /// Its bound values, its error, and what the rules made of it, a line each.
    pub fn particulars(&self) -> impl Iterator<Item = String> {
        self.statement.iter().flat_map(particulars).chain(self.remarks.iter().map(rulings::remark))
    }

    pub fn unwatched(&self) -> Option<&str> {
        self.statement.as_ref()?.unwatched.as_deref()
    }
}
