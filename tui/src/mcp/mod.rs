//! `recant mcp`: the agent's other tools.

mod listing;
mod scan;

use std::process::ExitCode;

use clap::Subcommand;
use recant_shared::problem::Problem;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Check tool definitions for text that tries to steer a model; works offline
    ///
    /// Exits 3 if any is flagged. The scan is a heuristic: a clean result proves nothing.
    Scan(scan::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode, Problem> {
        match self {
            Self::Scan(args) => scan::run(context.console, &args),
        }
    }
}
