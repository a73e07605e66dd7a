//! `mcp calls`. It works offline.

use jiff::tz::TimeZone;
use recant_shared::problem::Problem;
use recant_shared::text::Shown;

use crate::context::Context;
use crate::dates::time;
use crate::prefix::only;
use crate::sessions::tools::{self, Exchanges, ToolUse};

#[derive(clap::Args)]
pub struct Args {
    /// The start of a call's id, to see its arguments and its answer
    call: Option<String>,
    /// Only this server's
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// How many of the newest to list
    #[arg(long, default_value_t = 100)]
    limit: u32,
}

pub fn run(context: &Context, args: &Args) -> Result<(), Problem> {
    let (console, store, zone) = (context.console, context.refreshed()?, TimeZone::system());
    let prefix = args.call.as_deref().unwrap_or_default().to_lowercase();
    let mut exchanges = Exchanges::new(&store);
    let entries = store.tool_calls(args.server.as_deref(), &prefix, args.limit)?;
    let calls = entries.iter().map(|entry| exchanges.read(entry)).collect::<Result<Vec<_>, _>>()?;
    if args.call.is_some() {
        let call = only(calls, "call", &prefix, "mcp calls")?;
        return console.print(&call, describe(&call, &zone));
    }

    let row = |[id, time, agent, fate, tool]: [&str; 5]| {
        format!("{id:8}{time:17}{:13}{fate:13}{}\n", Shown::line(agent).fit(12), Shown::line(tool).fit(80))
    };
    let mut text = row(["id", "time", "agent", "outcome", "tool"]);
    for ToolUse { record, .. } in &calls {
        let at = time(record.at, &zone, "%b %d %H:%M:%S");
        text +=
            &row([&record.id.short(), &at, &record.agent, &record.fate.to_string(), &tools::label(record)]);
    }
    console.print(&calls, if calls.is_empty() { "No tool has been called yet." } else { &text })?;
    let is_in_view = |at: &jiff::Timestamp| {
        calls.len() < args.limit as usize || calls.last().is_some_and(|oldest| oldest.record.at < *at)
    };
    if let Some(at) = store.tool_calls_lost()?.filter(is_in_view) {
        let at = time(at, &zone, "%b %d %H:%M");
        console
            .warn(format!("The server went down before {at}, so its last reads and answers may be missing."));
    }
    Ok(())
}

fn describe(call: &ToolUse, zone: &TimeZone) -> String {
    let record = &call.record;
    let session =
        call.session.map_or("no session".to_owned(), |session| format!("session {}", session.short()));
    let at = time(record.at, zone, "%Y-%m-%d %H:%M:%S");
    let start = [
        format!("{} ({})", tools::gist(record), record.evidence),
        format!("{} for {}, {at}, in {session}", record.agent, record.by),
    ];
    start.into_iter().chain(call.particulars()).map(|line| format!("{}\n", Shown::line(&line))).collect()
}
