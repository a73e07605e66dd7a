//! `session start`, `stop` and `cut`, for editors and containers that Recant does not launch.

use std::time::Duration;

use recant_shared::api::SessionState;
use recant_shared::id::SessionId;
use recant_shared::problem::{Code, Problem};
use serde::Serialize;

use super::environment::{Plan, Variables};
use super::opening::{Opened, Target};
use super::seal::{GRACE, Sealer};
use super::signals::Signals;
use super::ticket::Ticket;
use super::verdict;
use crate::context::Context;
use crate::remote::Remote;

#[derive(clap::Args)]
pub struct StartArgs {
    #[command(flatten)]
    target: Target,
    /// How the variables are printed
    #[arg(long, default_value = "shell")]
    format: Format,
    /// The gateway's host as the agent sees it, such as host.docker.internal
    #[arg(long, value_name = "HOST")]
    gateway_host: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For eval "$(recant session start)"
    Shell,
    /// For an editor's settings, or docker run --env-file
    Dotenv,
}

#[derive(clap::Args)]
pub struct CloseArgs {
    /// A prefix of its id, or `last`; needed only if several are open
    session: Option<String>,
}

#[derive(Serialize)]
struct Closed {
    sessions: Vec<verdict::Sealed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    continued_by: Option<SessionId>,
}

pub fn start(context: &Context, args: &StartArgs) -> Result<(), Problem> {
    #[derive(Serialize)]
    struct Started {
        id: SessionId,
        variables: Variables,
    }

    let remote = context.remote()?;
    let Opened { database, mut gateway, plan, .. } = args.target.open(context, &remote, "agent")?;
    if let Some(host) = &args.gateway_host {
        gateway.host.clone_from(host);
    }
    let (mut variables, id) = (plan.variables(&gateway), gateway.session.short());
    variables.extend([Ticket::new(&remote, &database, &gateway).variable()]);
    let text = match args.format {
        Format::Shell => shell(&plan, &variables),
        Format::Dotenv => variables.iter().map(|(name, value)| format!("{name}={value}\n")).collect(),
    };
    context
        .console
        .note(format!("Watching {} in session {id}. End it: recant session stop {id}", database.name));
    context.console.print(&Started { id: gateway.session, variables }, text)
}

pub fn stop(context: &Context, args: &CloseArgs) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    let session = args.find(context, &remote)?;
    let mut signals = Signals::catch()?;
    let sealed = Sealer { console, remote: &remote, signals: &mut signals, deadline: None }.stop(session)?;
    report(
        context,
        &Closed { sessions: verdict::fetch(context, &remote, &mut signals, sealed)?, continued_by: None },
    )
}

pub fn cut(context: &Context, args: &CloseArgs) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    let (session, server) = (args.find(context, &remote)?, remote.clone());
    let mut signals = Signals::catch()?;
    // Sent once only: a second cut would seal an empty session.
    let closed = signals.attend(Duration::MAX, GRACE, move || server.cut_session(session))?;
    let sealed =
        Sealer { console, remote: &remote, signals: &mut signals, deadline: None }.wait(closed.session)?;
    let sessions = verdict::fetch(context, &remote, &mut signals, vec![closed.session])?;
    report(context, &Closed { sessions, continued_by: sealed.continued_by.or(closed.continued_by) })
}

fn report(context: &Context, closed: &Closed) -> Result<(), Problem> {
    verdict::tell(context.console, &closed.sessions);
    if let Some(next) = closed.continued_by {
        context.console.note(format!("The agent carries on in session {}.", next.short()));
    }
    if context.console.json { context.console.print_json(closed) } else { Ok(()) }
}

impl CloseArgs {
    fn find(&self, context: &Context, remote: &Remote) -> Result<SessionId, Problem> {
        let mut open = remote.unsealed_sessions()?;
        match self.session.as_deref() {
            Some(name) if !remote.is_agent => return Ok(context.refreshed()?.find_session(name)?),
            None | Some("last") => {}
            Some(prefix) => open.retain(|open| open.session.to_string().starts_with(prefix)),
        }
        open.retain(|session| session.state == SessionState::Open && !session.standing);
        match open.as_slice() {
            [only] => Ok(only.session),
            [] => Err(Problem::new(Code::NotFound, "No session is open.").hint("See: recant session list")),
            several => {
                let ids: Vec<_> = several.iter().map(|open| open.session.short()).collect();
                Err(Problem::new(Code::Usage, "Several sessions are open.")
                    .hint(format!("Name one of them: {}", ids.join(", "))))
            }
        }
    }
}

fn shell(plan: &Plan, variables: &Variables) -> String {
    // The environment may hold names that a shell would read as commands.
    let unset = plan.removed.iter().filter(|name| super::environment::is_name(name));
    let set = plan.masked.iter().chain(variables).filter(|(name, _)| super::environment::is_name(name));
    let export =
        |(name, value): (&String, &String)| format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
    unset.map(|name| format!("unset {name}\n")).chain(set.map(export)).collect()
}
