//! `recant search`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::id::{SessionId, Xid};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Writer;
use recant_shared::text::Shown;
use serde::Serialize;

use super::{Hit, Query, Search};
use crate::context::Context;
use crate::dates;

#[derive(clap::Args)]
pub struct Args {
    /// Any of: table:NAME, COLUMN=VALUE, and text from a statement or a value
    #[arg(required = true)]
    query: Vec<String>,
    /// How many transactions to show, newest first
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(Serialize)]
struct Report<'a> {
    transactions: Vec<Found<'a>>,
    limit_reached: bool,
    unfetched_transactions: u64,
    expired_transactions: u64,
}

#[derive(Serialize)]
struct Found<'a> {
    session: SessionId,
    id: String,
    committed_at: Timestamp,
    writer: Writer,
    agent: Option<&'a str>,
    role: Option<&'a str>,
    application: Option<&'a str>,
    matching_rows: u64,
    statement: Option<&'a str>,
}

pub fn run(context: &Context, args: &Args) -> Result<(), Problem> {
    let query = Query::parse(&args.query.join(" "));
    if query.is_empty() {
        return Err(Problem::new(Code::Usage, "There is nothing to look for.")
            .hint("Try: recant search table:orders id=42"));
    }
    let (store, mut search) = (context.refreshed()?, Search::new(query, args.limit as usize));
    while !search.is_done() {
        search.step(&store)?;
    }
    let report = Report {
        transactions: search.hits.iter().map(Found::of).collect(),
        limit_reached: search.is_full(),
        unfetched_transactions: search.unfetched,
        expired_transactions: search.expired,
    };
    let lines = Vec::from_iter(search.hits.iter().map(line));
    context.console.print(
        &report,
        if lines.is_empty() { "No recorded change matches.".to_owned() } else { lines.join("\n") },
    )?;
    search.shortfalls().iter().for_each(|shortfall| context.console.note(shortfall));
    Ok(())
}

fn line(hit: &Hit) -> String {
    let (time, Xid(xid)) =
        (dates::time(hit.member.committed_at, &TimeZone::system(), "%b %d %H:%M"), hit.member.xid);
    let (writer, gist) = (Shown::line(&hit.writer()).fit(16), Shown::line(&hit.gist()).fit(200));
    format!("{}  {xid}  {time}  {writer:16}  {gist}", hit.session.short())
}

impl<'a> Found<'a> {
    fn of(Hit { session, agent, member, rows, statement, .. }: &'a Hit) -> Self {
        Self {
            session: *session,
            id: member.xid.to_string(),
            committed_at: member.committed_at,
            writer: member.writer,
            agent: agent.as_deref(),
            role: member.role.as_deref(),
            application: member.application.as_deref(),
            matching_rows: *rows,
            statement: statement.as_deref(),
        }
    }
}
