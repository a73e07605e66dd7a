//! `recant watch`.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use recant_shared::problem::{Code, Problem};
use serde::Serialize;

use super::child::{self, NotRun};
use super::environment::{Plan, Variables};
use super::opening::{Opened, Target};
use super::seal::Sealer;
use super::ticket::Ticket;
use super::verdict;
use crate::context::Context;
use crate::watched_tree;

#[derive(clap::Args)]
pub struct WatchArgs {
    #[command(flatten)]
    target: Target,
    /// The agent, script or tool to run, and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Outcome {
    /// The command's own.
    exit_code: u8,
    sessions: Vec<verdict::Sealed>,
    #[serde(flatten)]
    problem: Option<Problem>,
}

pub fn watch(context: &Context, args: &WatchArgs) -> Result<ExitCode, Problem> {
    let (program, arguments) =
        args.command.split_first().ok_or_else(|| Problem::new(Code::Usage, "No command was given."))?;
    let (console, remote) = (context.console, context.remote()?);
    let agent = Path::new(program).file_name().map_or("agent".into(), |name| name.to_string_lossy());
    let Opened { database, gateway, plan, mut signals } = args.target.open(context, &remote, &agent)?;

    let ran = match signals.interruption() {
        Some(signal) => {
            signals.clear();
            Ok(child::exit_code_for(signal))
        }
        None => {
            console.note(format!("Watching {} in session {}.", database.name, gateway.session.short()));
            let ticket = Ticket::new(&remote, &database, &gateway);
            let _left_until_it_ends = ticket.leave().inspect_err(|error| {
                console.warn(format!(
                    "An MCP server that is not given {} cannot join it: {error}.",
                    Ticket::VARIABLE
                ));
            });
            if let Err(error) = watched_tree::enter(ticket.mark()) {
                console.warn(format!(
                    "The command cannot be marked as watched, so it could approve and undo: {error}."
                ));
            }
            let mut command = Command::new(program);
            prepare(command.args(arguments), &plan, plan.variables(&gateway));
            child::run(command.envs([ticket.variable()]), &mut signals)
        }
    };
    let mut outcome = match ran {
        Ok(exit_code) => Outcome { exit_code, sessions: vec![], problem: None },
        Err(NotRun { exit_code, problem }) => {
            console.explain(&problem);
            Outcome { exit_code, sessions: vec![], problem: Some(problem) }
        }
    };

    let sealed =
        Sealer { console, remote: &remote, signals: &mut signals, deadline: None }.stop(gateway.session);
    match sealed.and_then(|sealed| verdict::fetch(context, &remote, &mut signals, sealed)) {
        Ok(sessions) => {
            if outcome.problem.is_none() {
                verdict::tell(console, &sessions);
            }
            outcome.sessions = sessions;
        }
        Err(problem) => {
            console.explain(&problem);
            outcome.problem.get_or_insert(problem);
        }
    }
    if console.json {
        console.print_json(&outcome)?;
    }
    Ok(ExitCode::from(match (outcome.exit_code, outcome.problem.map(|problem| problem.code)) {
        (0, Some(Code::VerificationFailed)) => Code::VerificationFailed.exit_code(),
        (0, Some(_)) => 1,
        (own, _) => own,
    }))
}

pub fn prepare(command: &mut Command, plan: &Plan, redirected: Variables) {
    for (name, _) in std::env::vars_os() {
        let known_as = name.to_string_lossy();
        if known_as.starts_with("RECANT_") || plan.removed.contains(&*known_as) {
            command.env_remove(&name);
        } else if let Some(masked) = plan.masked.get(&*known_as) {
            command.env(&name, masked);
        }
    }
    command.envs(redirected);
}
