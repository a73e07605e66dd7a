//! The command line's grammar, and which code each command runs.

use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, Parser, Subcommand};
use recant_shared::problem::{Code, Problem};

use crate::app;
use crate::approvals;
use crate::audit;
use crate::console::Console;
use crate::context::Context;
use crate::home::Home;
use crate::mcp;
use crate::{databases, local, watch};
use crate::{sessions, settings, undo};
use crate::{sync, team};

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
    /// Start a server on this machine, and sign in to it
    Up,
    /// Seal open sessions and stop the local server
    Down,
    /// Show the server, whether it is online, and what waits to be sent
    Status,
    /// Name each problem and its fix
    Doctor,
    /// Show or change the limits on sessions, retention, WAL and approvals
    Settings(settings::Args),
    /// Add, list and remove databases
    #[command(subcommand)]
    Db(databases::Command),
    /// Run an agent with its database variables pointing at the gateway, and record what it changes
    #[command(override_usage = "recant watch [OPTIONS] -- <CMD>...")]
    Watch(watch::WatchArgs),
    #[command(flatten)]
    Team(team::Command),
    /// Send queued decisions, then pull and verify the log and fetch the agents' rows
    Sync(sync::SyncArgs),
    /// List, rotate and revoke the keys that sign the log
    #[command(subcommand)]
    SigningKey(sync::SigningKeyCommand),
    /// Review sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Find who changed a row or a table, or sent a statement, in any session
    Search(crate::search::cli::Args),
    /// Open the terminal UI on one session
    Open {
        /// The start of a session's id, or `last`
        session: String,
    },
    /// Take back a session's changes, all or nothing
    Undo(undo::cli::Args),
    /// Read, change and try the rules that allow, hold or deny each call
    #[command(subcommand)]
    Rules(crate::rules::Command),
    /// Review the rules that Recant suggests from what happened
    #[command(subcommand)]
    Suggest(crate::suggestions::cli::Command),
    /// Decide on statements that the rules have held
    #[command(subcommand)]
    Approval(approvals::cli::Command),
    /// Limit an agent's calls, rows or money in a window of time
    #[command(subcommand)]
    Budget(approvals::budgets::Command),
    /// Stop all agents or one: cancel what is running and refuse what comes next
    Stop(approvals::stop::StopArgs),
    /// Lift a stop
    Resume(approvals::stop::ResumeArgs),
    /// Announce approvals to a URL
    #[command(subcommand)]
    Webhook(approvals::webhook::Command),
    /// Govern an agent's MCP tools
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Declare HTTP APIs that an agent may call, and call them
    #[command(subcommand)]
    Connector(crate::connectors::Command),
    /// Keep the credentials that tools use, out of agents' sight
    #[command(subcommand)]
    Vault(crate::vault::Command),
    /// Show a security reviewer how agents are controlled, in a folder that they can verify offline
    #[command(subcommand)]
    Pack(audit::packs::Command),
    /// Summarise a week or a month, and have that mailed each Monday
    #[command(subcommand)]
    Report(audit::reports::Command),
    /// List every organisation that you look after, with what needs attention first
    Clients,
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    #[command(hide = true)]
    Man { folder: std::path::PathBuf },
}

#[derive(Subcommand)]
enum SessionCommand {
    /// Open a session for an editor or a container, and print its variables
    Start(watch::StartArgs),
    /// End a session's password and seal it
    Stop(watch::CloseArgs),
    /// Seal the work so far; connections carry on in a new session
    Cut(watch::CloseArgs),
    #[command(flatten)]
    Review(sessions::cli::Command),
}

impl Cli {
    pub fn run(self, console: Console) -> Result<ExitCode, Problem> {
        let context = Context { home: Home::locate()?.staying_with_its_org(), console };
        let outcome = self.dispatch(&context);
        if !outcome.as_ref().is_err_and(|problem| problem.code == Code::VerificationFailed) {
            context.repeat_alarm();
        }
        outcome
    }

    fn dispatch(self, context: &Context) -> Result<ExitCode, Problem> {
        let Some(command) = self.command else { return app::run(context, None).map(|()| ExitCode::SUCCESS) };
        match command {
            Command::Up => local::up(context)?,
            Command::Down => local::down(context)?,
            Command::Status => local::status(context)?,
            Command::Doctor => return local::doctor(context),
            Command::Settings(args) => settings::run(context, &args)?,
            Command::Db(command) => command.run(context)?,
            Command::Watch(args) => return watch::watch(context, &args),
            Command::Session(SessionCommand::Start(args)) => watch::start(context, &args)?,
            Command::Session(SessionCommand::Stop(args)) => watch::stop(context, &args)?,
            Command::Session(SessionCommand::Cut(args)) => watch::cut(context, &args)?,
            Command::SigningKey(command) => command.run(context)?,
            Command::Team(command) => command.run(context)?,
            Command::Sync(args) => sync::sync(context, &args)?,
            Command::Session(SessionCommand::Review(command)) => sessions::cli::run(context, command)?,
            Command::Open { session } => {
                let id = context.refreshed()?.find_session(&session)?;
                app::run(context, Some(id))?;
            }
            Command::Search(args) => crate::search::cli::run(context, &args)?,
            Command::Undo(args) => return undo::cli::run(context, &args),
            Command::Rules(command) => return command.run(context),
            Command::Suggest(command) => command.run(context)?,
            Command::Approval(command) => command.run(context)?,
            Command::Budget(command) => command.run(context)?,
            Command::Stop(args) => approvals::stop::stop(context, args)?,
            Command::Resume(args) => approvals::stop::resume(context, args)?,
            Command::Webhook(command) => command.run(context)?,
            Command::Mcp(command) => return command.run(context),
            Command::Connector(command) => return command.run(context),
            Command::Vault(command) => command.run(context)?,
            Command::Pack(command) => return command.run(context, app::browse),
            Command::Report(command) => return command.run(context),
            Command::Clients => audit::clients::run(context)?,
            Command::Man { folder } => {
                clap_mangen::generate_to(Self::command(), folder).map_err(|error| {
                    Problem::new(Code::Failed, format!("The pages cannot be written: {error}."))
                })?
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "recant", &mut script);
                let script = String::from_utf8_lossy(&script);
                context.console.print(&script, &script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
