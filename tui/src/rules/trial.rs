//! `rules check` and `rules replay`, which change nothing.

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use recant_shared::api::{DraftRules, RulesTrial};
use recant_shared::gate::{Currency, ToolCall};
use recant_shared::problem::{Code, Problem};
use serde_json::{Map, Value};

use super::draft::Draft;
use super::{replayed, words};
use crate::console::Console;
use crate::dates::seconds;
use crate::remote::Remote;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Check this file, or - for stdin, instead of the rules in force
    file: Option<PathBuf>,
    /// Say what would happen to this SQL, which is not run
    #[arg(long, value_name = "TEXT", conflicts_with = "tool", allow_hyphen_values = true)]
    sql: Option<String>,
    /// How many rows it turns out to change
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sql")]
    rows: u64,
    /// The database, if more than one is added
    #[arg(long, value_name = "NAME", requires = "sql")]
    db: Option<String>,
    /// The agent that makes the call
    #[arg(long, value_name = "NAME", default_value = "agent")]
    agent: String,
    /// Say what would happen to a call of this tool
    #[arg(long, value_name = "SERVER/NAME", value_parser = tool)]
    tool: Option<(String, String)>,
    /// The tool writes
    #[arg(long, requires = "tool")]
    writes: bool,
    /// Recant reads its effect back
    #[arg(long, requires = "tool")]
    read_back: bool,
    /// Its arguments, as a JSON object
    #[arg(long, value_name = "JSON", requires = "tool", value_parser = arguments)]
    arguments: Option<Map<String, Value>>,
    /// The money that it moves, such as 12.50USD
    #[arg(long, value_name = "AMOUNT", requires = "tool", value_parser = money)]
    money: Option<(u64, String)>,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// The draft, or - for stdin
    #[arg(required_unless_present = "version")]
    file: Option<PathBuf>,
    /// Take this version as the draft
    #[arg(long, value_name = "N", conflicts_with = "file")]
    version: Option<u32>,
    /// Set it beside this version, instead of the one in force
    #[arg(long, value_name = "N")]
    against: Option<u32>,
    /// Only the calls that were made this recently, such as 7d
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    last: Option<u64>,
}

/// Fails only if the rules have a fault. A denial is an answer.
pub fn check(console: Console, remote: &Remote, args: CheckArgs) -> Result<ExitCode, Problem> {
    let draft = match &args.file {
        Some(file) => Draft::read(file)?,
        None => {
            let rules = remote.rules_text(remote.rules_state()?.version)?;
            Draft { name: format!("version {}", rules.version), text: rules.text }
        }
    };
    let database = match args.db {
        None if args.sql.is_some() => only_database(remote)?,
        named => named.unwrap_or_default(),
    };
    let (amount, currency) = args.money.unwrap_or_default();
    let arguments = args.arguments.unwrap_or_default();
    let tool = args.tool.map(|(server, name)| ToolCall {
        server,
        name,
        writes: args.writes,
        read_back: args.read_back,
        arguments,
        amount,
        currency,
    });
    let text = Some(draft.text.clone());
    let checked = remote.check_rules(&RulesTrial {
        text,
        agent: args.agent,
        database,
        sql: args.sql,
        rows: args.rows,
        tool,
    })?;
    if checked.diagnostics.is_empty() {
        return console.print(&checked, words::checked(&checked)).map(|()| ExitCode::SUCCESS);
    }
    if console.json {
        return console.print_json(&checked).map(|()| ExitCode::FAILURE);
    }
    Err(draft.report(console, &checked.diagnostics))
}

pub fn replay(console: Console, remote: &Remote, args: &ReplayArgs) -> Result<(), Problem> {
    let text = match &args.file {
        Some(file) => Draft::read(file)?.valid(console, remote)?.text,
        None => remote.rules_text(args.version.unwrap_or_default())?.text,
    };
    let replay =
        remote.replay_rules(&DraftRules { text, within_seconds: args.last, against: args.against })?;
    let mut lines =
        vec![format!("Against version {}, the draft {}.", replay.against, replayed::extent(&replay))];
    lines.extend(
        replayed::outcomes(&replay).into_iter().chain(replayed::changes(&replay, &TimeZone::system())),
    );
    lines.push(format!("\nDigest: {}", replay.digest));
    console.print(&replay, lines.join("\n"))
}

/// Rules can be tried before any database is added.
fn only_database(remote: &Remote) -> Result<String, Problem> {
    match &remote.databases()?[..] {
        [] => Ok(String::new()),
        [only] => Ok(only.name.clone()),
        _ => {
            Err(Problem::new(Code::Usage, "More than one database is added.")
                .hint("Choose one with --db NAME."))
        }
    }
}

fn tool(text: &str) -> Result<(String, String), &'static str> {
    let (server, name) = text.split_once('/').ok_or("give the server and the tool, such as github/merge")?;
    Ok((server.to_owned(), name.to_owned()))
}

fn arguments(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(text)
}

fn money(text: &str) -> Result<(u64, String), &'static str> {
    let amount = text.trim_end_matches(|letter: char| letter.is_ascii_uppercase());
    let code = &text[amount.len()..];
    let minor_units = Currency::new(code).and_then(|currency| currency.minor_units(amount.trim()));
    Ok((minor_units.ok_or("give an amount and a currency, such as 12.50USD")?, code.to_owned()))
}
