//! `session calls`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::chunk::Value;
use recant_shared::gate::{Remark, Ruling};
use recant_shared::id::SessionId;
use recant_shared::problem::Problem;
use recant_shared::session::Evidence;
use recant_shared::text::Shown;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::carried;
use crate::context::Context;
use crate::sessions::calls::{self, SentCall};
use crate::sessions::words;
use crate::store::Store;

pub fn calls(context: &Context, store: &Store, session: SessionId) -> Result<(), Problem> {
    let (batches, zone) = (store.batches_in(session)?, TimeZone::system());
    if context.console.json || batches.is_empty() {
        return context.console.print(&Calls { store, batches }, "Nothing came through the gateway.");
    }
    context.console.stream(|out| {
        for position in batches {
            for sent in calls::read(store, position).map_err(carried)? {
                let time = words::time(sent.call.at, &zone, "%H:%M:%S");
                writeln!(
                    out,
                    "{time}  connection {}  {:7}  {}",
                    sent.call.connection,
                    sent.evidence,
                    Shown::line(&sent.outcome())
                )?;
                sent.sql().trim().lines().try_for_each(|line| writeln!(out, "    {}", Shown::block(line)))?;
                for line in sent.particulars() {
                    writeln!(out, "    {}", Shown::line(&line))?;
                }
            }
        }
        Ok(())
    })
}

/// Read as they are written, since a session may have too many to hold.
struct Calls<'a> {
    store: &'a Store,
    batches: Vec<u64>,
}

impl Serialize for Calls<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for &position in &self.batches {
            for sent in calls::read(self.store, position).map_err(S::Error::custom)? {
                list.serialize_element(&CallReport::new(&sent))?;
            }
        }
        list.end()
    }
}

#[derive(Serialize)]
struct CallReport<'a> {
    at: Timestamp,
    connection: u32,
    unwatched_database: Option<&'a str>,
    sql: Option<&'a str>,
    parameters: &'a [Value],
    error: Option<&'a str>,
    ruling: Option<&'a Ruling>,
    remarks: &'a [Remark],
    commands: Vec<CommandReport<'a>>,
    unheard: bool,
    evidence: Evidence,
}

#[derive(Serialize)]
struct CommandReport<'a> {
    tag: &'a str,
    rows: Option<u64>,
    sqlstate: Option<&'a str>,
    transactions: Vec<String>,
}

impl<'a> CallReport<'a> {
    fn new(sent: &'a SentCall) -> Self {
        let SentCall { call, statement, evidence, ruling, remarks } = sent;
        let commands = call.commands.iter().map(|command| CommandReport {
            tag: &command.tag,
            rows: command.rows,
            sqlstate: command.sqlstate.as_deref(),
            transactions: command.writes.iter().map(|write| write.xid.to_string()).collect(),
        });
        Self {
            at: call.at,
            connection: call.connection,
            unwatched_database: sent.unwatched(),
            sql: statement.as_ref().map(|statement| &*statement.sql),
            parameters: statement.as_ref().map_or(&[], |statement| &statement.parameters),
            error: statement.as_ref().and_then(|statement| statement.error.as_deref()),
            ruling: ruling.as_ref(),
            remarks,
            commands: commands.collect(),
            unheard: call.unheard,
            evidence: *evidence,
        }
    }
}
