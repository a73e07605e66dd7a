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
use crate::dates;
use crate::sessions::calls::{self, Sent, SentCall};
use crate::sessions::tools::{self, ToolUse};
use crate::store::Store;

/// `mcp calls ID` has all of a tool's arguments and answer.
const TOOL_COLUMNS: usize = 400;

pub fn calls(context: &Context, store: &Store, session: SessionId) -> Result<(), Problem> {
    let (mut timeline, zone) = (calls::timeline(store, session)?.peekable(), TimeZone::system());
    if context.console.json || timeline.peek().is_none() {
        return context.console.print(&Calls { store, session }, "Nothing came through the gateway.");
    }
    context.console.stream(|out| {
        for sent in timeline {
            match sent.map_err(carried)? {
                Sent::Sql(sent) => {
                    let (time, outcome) =
                        (dates::time(sent.call.at, &zone, "%H:%M:%S"), Shown::line(&sent.outcome()));
                    writeln!(
                        out,
                        "{time}  connection {}  {:7}  {outcome}",
                        sent.call.connection, sent.evidence
                    )?;
                    sent.sql()
                        .trim()
                        .lines()
                        .try_for_each(|line| writeln!(out, "    {}", Shown::block(line)))?;
                    for line in sent.particulars() {
                        writeln!(out, "    {}", Shown::line(&line))?;
                    }
                }
                Sent::Tool(call) => {
                    let (record, gist) = (&call.record, Shown::line(&tools::gist(&call.record)));
                    let time = dates::time(record.at, &zone, "%H:%M:%S");
                    writeln!(out, "{time}  tool call {}  {:7}  {gist}", record.id.short(), record.evidence)?;
                    for line in call.particulars() {
                        writeln!(out, "    {}", Shown::line(&line).fit(TOOL_COLUMNS))?;
                    }
                }
            }
        }
        Ok(())
    })
}

/// Read as they are written, since a session may have too many to hold.
struct Calls<'a> {
    store: &'a Store,
    session: SessionId,
}

impl Serialize for Calls<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for sent in calls::timeline(self.store, self.session).map_err(S::Error::custom)? {
            list.serialize_element(&match &sent.map_err(S::Error::custom)? {
                Sent::Sql(sent) => Report::Sql(CallReport::new(sent)),
                Sent::Tool(call) => Report::Tool(call),
            })?;
        }
        list.end()
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Report<'a> {
    Sql(CallReport<'a>),
    Tool(&'a ToolUse),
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
    repeats: bool,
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
            repeats: call.repeats,
            evidence: *evidence,
        }
    }
}
