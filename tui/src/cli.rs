//! The command line's grammar, and which code each command runs.

use std::process::ExitCode;

use clap::{ColorChoice, Parser, Subcommand};
use recant_shared::problem::Problem;

use crate::console::Console;
use crate::context::Context;
use crate::home::Home;
use crate::sync;

/// See what an agent really changed in Postgres, and take back exactly that.
///
/// With no command, opens the terminal UI.
#[derive(Parser)]
#[command(name = "recant", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print one JSON value on stdout
    #[arg(long, global = true, help_heading = "Everywhere")]
    pub json: bool,
    /// Confirm without asking
    #[arg(long, short, global = true, help_heading = "Everywhere")]
    pub yes: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Everywhere")]
    pub color: ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    /// Join a team's server; the key is read from RECANT_KEY or stdin
    Login(sync::LoginArgs),
}

impl Cli {
    pub fn run(self, console: Console) -> Result<ExitCode, Problem> {
        let context = &Context { home: Home::locate()?, console };
        let Some(command) = self.command else { return Ok(ExitCode::SUCCESS) };
        match command {
            Command::Login(args) => sync::login(context, &args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
