//! `recant stop` and `recant resume`.

use recant_shared::api::{NewStop, Resume};
use recant_shared::problem::Problem;
use recant_shared::text::Shown;

use super::words::{resumed, whom};
use crate::context::Context;

#[derive(clap::Args)]
pub struct StopArgs {
    /// Stop only the agent of this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// For the agent, other reviewers and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Lift only the stop on the agent of this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub fn stop(context: &Context, StopArgs { agent, reason }: StopArgs) -> Result<(), Problem> {
    let (remote, whom) = (context.remote()?, whom(agent.as_deref()));
    context.console.confirm(&format!("Stop {whom}, and cancel what is running?"))?;
    let stopped = remote.stop(&NewStop { agent: agent.clone(), reason })?;
    let flag = if agent.is_some() { " --agent NAME" } else { "" };
    context.console.print(&stopped, format!("Stopped {whom}. To lift this: recant resume{flag}"))?;
    // Only now, since a stop must not wait for a sync.
    if let Some(agent) = agent.filter(|agent| is_unheard_of(context, agent)) {
        let agent = Shown::line(&agent);
        context
            .console
            .warn(format!("No session's agent is named {agent}. Check the name: recant session list"));
    }
    Ok(())
}

fn is_unheard_of(context: &Context, agent: &str) -> bool {
    context.refreshed().and_then(|store| Ok(store.knows_agent(agent)?)).is_ok_and(|is_known| !is_known)
}

pub fn resume(context: &Context, ResumeArgs { agent }: ResumeArgs) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    if !console.yes && console.can_ask() {
        remote.live(None)?.stopped.0.iter().for_each(|stop| console.note(stop));
    }
    console.confirm(&format!("Resume {}?", whom(agent.as_deref())))?;
    let lifted = remote.resume(&Resume { agent: agent.clone() })?;
    console.print(&lifted, resumed(agent.as_deref(), &lifted))
}
