//! `recant mcp wrap`: a pipe between an MCP client, the server that it starts, and Recant's governor.
//! It decides nothing, and without the governor it passes nothing on.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use recant_shared::api::{McpTerms, server_name};
use recant_shared::problem::{Code, Problem};
use recant_shared::tool::Side;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::lines::{self, Ending};
use super::relay::Relay;
use crate::context::Context;
use crate::home::io_problem;
use crate::watch::{self, NotRun, Plan, Surroundings, Ticket, Watched};

const PASSED_SIGNALS: [Signal; 6] =
    [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
/// For the last answers of a server that has exited, whose own children may keep its output open.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The name under which rules, pins and the log know this server
    #[arg(long, value_parser = server_name)]
    name: String,
    /// Hide a new tool too, until a person accepts it
    #[arg(long)]
    strict: bool,
    /// Judge the server's sampling and elicitation like calls, instead of refusing them
    #[arg(long)]
    allow_server_requests: bool,
    /// The agent's name outside `recant watch` [default: agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The MCP server to run, and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub async fn wrap(context: &Context, args: Args) -> Result<u8, Problem> {
    let failed = |error| io_problem("run the wrapper", &error);
    let Args { name, strict, allow_server_requests, agent, command } = args;
    let ticket = Ticket::of_this_process();
    let mut command = prepare(command, ticket.as_ref().ok().and_then(Option::as_ref))?;
    let listen = |passed: Signal| {
        let mut caught = signal(SignalKind::from_raw(passed.as_raw()))?;
        Ok(stream::poll_fn(move |context| caught.poll_recv(context)).map(move |()| passed))
    };
    let signals =
        PASSED_SIGNALS.into_iter().map(listen).collect::<std::io::Result<Vec<_>>>().map_err(failed)?;
    let mut signals = stream::select_all(signals);
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn() {
        Ok(child) => child,
        Err(error) => {
            let NotRun { exit_code, problem } = NotRun::new(command.as_std(), &error);
            context.console.explain(&problem);
            return Ok(exit_code);
        }
    };
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (child_in, child_out) =
        pipes.ok_or_else(|| Problem::new(Code::Failed, "The server has no pipes."))?;

    let (heard, hearing) = mpsc::channel(1);
    tokio::spawn(lines::read(tokio::io::stdin(), Side::Client, heard.clone()));
    let mut reading = tokio::spawn(lines::read(child_out, Side::Server, heard.clone()));
    let (relay, written) = Relay::new(context.console, child_in);
    let terms = McpTerms { server: name, agent, strict, allow_server_requests, remote: false };
    let mut relaying = std::pin::pin!(relay.run(hearing, || super::remote_for(context, &ticket), &terms));

    let (mut is_stuck, mut is_read) = (false, false);
    let status = loop {
        tokio::select! {
            () = &mut relaying => {}
            status = child.wait() => break status.map_err(failed)?,
            Some(signal) = signals.next() => send(&child, signal),
            ending = &mut reading, if !is_read => {
                // Nothing more can be read from a server that is stuck within a message.
                (is_stuck, is_read) = (matches!(ending, Ok(Ending::Stuck)), true);
                if is_stuck {
                    send(&child, Signal::KILL);
                }
            }
        }
    };
    tokio::select! {
        () = relaying => {}
        _ = timeout(LAST_WORDS, written) => {}
    }
    Ok(if is_stuck { 1 } else { exit_code(status) })
}

/// The server gets none of Recant's own variables and, in a session, the gateway for the watched database.
fn prepare(words: Vec<OsString>, ticket: Option<&Ticket>) -> Result<Command, Problem> {
    let mut words = words.into_iter();
    let program = words.next().ok_or_else(|| Problem::new(Code::Usage, "No command was given."))?;
    let mut command = std::process::Command::new(program);
    let Some(ticket @ Ticket { database, gateway, .. }) = ticket else {
        watch::prepare(command.args(words), &Plan::default(), Default::default());
        return Ok(command.into());
    };
    let watched = Watched { database, server_is_here: ticket.remote()?.is_loopback() };
    let plan = Plan::for_wrapped(&Surroundings::of_this_process(Path::new("."))?, &watched);
    let redirect = |word: OsString| {
        word.to_str().map(|text| watch::redirect(text, &watched, gateway).into()).unwrap_or(word)
    };
    watch::prepare(command.args(words.map(redirect)), &plan, plan.variables(gateway));
    Ok(command.into())
}

fn send(child: &Child, signal: Signal) {
    if let Some(pid) = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        let _ended_meanwhile = kill_process(pid, signal);
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    let own = status.code().and_then(|code| u8::try_from(code).ok());
    own.or(status.signal().map(watch::exit_code_for)).unwrap_or(1)
}
