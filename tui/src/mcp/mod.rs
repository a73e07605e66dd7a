//! `recant mcp`: the agent's other tools.

mod calls;
mod connect;
mod install;
mod lines;
mod listing;
mod pins;
mod relay;
mod remotes;
mod scan;
mod serve;
pub mod words;
mod wrap;

use std::process::ExitCode;

use clap::Subcommand;
use recant_shared::problem::Problem;
use recant_shared::tool::Review;

use crate::context::Context;
use crate::home::io_problem;
use crate::remote::Remote;
use crate::watch::Ticket;

#[derive(Subcommand)]
pub enum Command {
    /// Put Recant in an MCP client's configuration, in front of its servers
    Install(install::Args),
    /// Offer the watched databases and the connectors as an MCP server on stdio
    Serve(serve::Args),
    /// Run a stdio MCP server behind the gate
    Wrap(wrap::Args),
    /// Add, sign in to and remove MCP servers that are reached over HTTP
    #[command(subcommand)]
    Remote(remotes::Command),
    /// Offer a remote MCP server on stdio, behind the gate
    Connect(connect::Args),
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
            Self::Wrap(args) => return on_stdio(wrap::wrap(context, args)).map(ExitCode::from),
            Self::Serve(args) => on_stdio(serve::serve(context, args))?,
            Self::Connect(args) => on_stdio(connect::connect(context, args))?,
            Self::Install(args) => install::run(context, args)?,
            Self::Remote(command) => command.run(context)?,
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

fn on_stdio<T>(work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| io_problem("start", &error))?;
    let outcome = runtime.block_on(work);
    // A read of stdin cannot be cancelled, and so is not waited for.
    runtime.shutdown_background();
    outcome
}

/// A local server may come back at another address, so the sign-in is read each time.
fn remote_for(context: &Context, ticket: &Result<Option<Ticket>, Problem>) -> Result<Remote, Problem> {
    match ticket {
        Ok(Some(ticket)) => ticket.remote(),
        Ok(None) => context.remote(),
        Err(problem) => Err(problem.clone()),
    }
}
