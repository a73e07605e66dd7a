//! `recant mcp`: the agent's other tools.

mod calls;
mod listing;
mod pins;
mod scan;
pub mod words;
mod wrap;

use std::process::ExitCode;

use clap::Subcommand;
use recant_shared::problem::Problem;
use recant_shared::tool::Review;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Run a stdio MCP server behind the gate; put this in the client's configuration
    Wrap(wrap::Args),
    /// List the tools that servers have offered, and which are hidden
    Tools {
        /// Only this server's
        server: Option<String>,
        /// Only the hidden ones
        #[arg(long)]
        hidden: bool,
    },
    /// Show a tool's definition, its flags, and what has changed
    Show {
        /// SERVER/TOOL, or an id
        tool: String,
    },
    /// Accept a changed definition, or a first one in strict mode
    Accept(pins::Chosen),
    /// Say that a definition's flags are false alarms
    Overrule(pins::Chosen),
    /// Say whether tools write
    Declare {
        #[command(flatten)]
        chosen: pins::Chosen,
        #[command(flatten)]
        effect: pins::Effect,
    },
    /// Drop pins, with all that was said of them
    Forget(pins::Chosen),
    /// List calls to tools, newest first, or show one; works offline
    Calls(calls::Args),
    /// Check tool definitions for text that tries to steer a model; works offline
    ///
    /// Exits 3 if any is flagged. The scan is a heuristic: a clean result proves nothing.
    Scan(scan::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode, Problem> {
        match self {
            Self::Wrap(args) => return wrap::run(context, args),
            Self::Scan(args) => return scan::run(context.console, &args),
            Self::Tools { server, hidden } => pins::list(context, server.as_deref(), hidden)?,
            Self::Show { tool } => pins::show(context, &tool)?,
            Self::Accept(chosen) => pins::review(context, &chosen, Review::Accept)?,
            Self::Overrule(chosen) => pins::review(context, &chosen, Review::Overrule)?,
            Self::Declare { chosen, effect } => pins::declare(context, &chosen, &effect)?,
            Self::Forget(chosen) => pins::review(context, &chosen, Review::Forget)?,
            Self::Calls(args) => calls::run(context, &args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
