//! `recant`: the command line and the terminal UI.

mod app;
mod approvals;
mod audit;
mod cli;
mod connectors;
mod console;
mod context;
mod databases;
mod dates;
mod home;
mod local;
mod mcp;
mod prefix;
mod remote;
mod rules;
mod screens;
mod search;
mod sessions;
mod settings;
mod sign_ins;
mod ssh;
mod store;
mod suggestions;
mod sync;
mod team;
mod terminal_loan;
mod ui;
mod undo;
mod vault;
mod watch;
mod watched_tree;

use std::process::ExitCode;

use clap::{ColorChoice, Parser};
use recant_shared::problem::{Code, Problem};

use crate::cli::Cli;
use crate::console::Console;

fn main() -> ExitCode {
    let (console, outcome) = match Cli::try_parse() {
        Ok(cli) => {
            let console = Console::new(cli.json, cli.yes, cli.color);
            (console, cli.run(console))
        }
        Err(error) if error.use_stderr() && wants_json() => {
            (Console::new(true, false, ColorChoice::Never), Err(usage(&error)))
        }
        Err(error) => error.exit(),
    };
    outcome.unwrap_or_else(|problem| {
        console.fail(&problem);
        ExitCode::from(problem.code.exit_code())
    })
}

/// For a command line that could not be parsed. What follows `--` is another program's.
fn wants_json() -> bool {
    std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json")
}

fn usage(error: &clap::Error) -> Problem {
    let rendered = error.to_string();
    let fault = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Problem::new(Code::Usage, fault.trim_end()).hint("See: recant --help")
}
