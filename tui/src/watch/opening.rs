//! What `watch` and `session start` have in common: a plan for the variables, then a session.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use recant_shared::api::{Database, NewSession, OpenedSession, Saving};
use recant_shared::problem::Problem;

use super::environment::{self, Plan, Surroundings, Watched};
use super::seal::GRACE;
use super::signals::Signals;
use crate::context::Context;
use crate::remote::Remote;
use crate::{databases, watched_tree};

#[derive(clap::Args)]
pub struct Target {
    /// The database; needed only if several are added
    #[arg(long, value_name = "NAME")]
    db: Option<String>,
    /// The name under which the session is listed
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Let the agent write nothing, whatever the rules say
    #[arg(long)]
    read_only: bool,
    /// Point exactly these variables at the gateway, and no others
    #[arg(long = "env", value_name = "NAME", value_delimiter = ',', value_parser = variable_name)]
    variables: Vec<String>,
    /// Save at most this much before TRUNCATE, DROP or ALTER destroys it [default: 5GiB]
    #[arg(long, value_name = "SIZE", env = "RECANT_SAVE_BUDGET")]
    save_budget: Option<ByteSize>,
    /// Let the agent destroy what cannot be saved first; that part cannot be undone
    #[arg(long)]
    unprotected: bool,
}

pub struct Opened {
    pub database: Database,
    pub gateway: OpenedSession,
    pub plan: Plan,
    pub signals: Signals,
}

impl Target {
    pub fn open(&self, context: &Context, remote: &Remote, default_agent: &str) -> Result<Opened, Problem> {
        // A session of its own would shed an agent's name, its budgets and `--read-only`.
        watched_tree::refuse_inside()?;
        if remote.is_agent && self.agent.is_some() {
            context.console.warn("--agent is ignored: an agent's key gives its own name to its sessions.");
        }
        let database = databases::named(remote, self.db.as_deref())?;
        let watched = Watched { database: &database, server_is_here: remote.is_loopback() };
        let plan = Plan::new(&Surroundings::of_this_process(Path::new("."))?, &watched, &self.variables)?;
        for warning in &plan.warnings {
            context.console.warn(warning);
        }

        let agent = self.agent.as_deref().unwrap_or(default_agent).to_owned();
        let budget = self.save_budget.map_or(Saving::default().budget, |size| size.0);
        let saving = Saving { budget, unprotected: self.unprotected };
        let request = NewSession { database: database.id, agent, saving, read_only: self.read_only };
        let remote = remote.clone();
        let mut signals = Signals::catch()?;
        let gateway = signals.attend(Duration::MAX, GRACE, move || remote.open_session(&request))?;
        Ok(Opened { database, gateway, plan, signals })
    }
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    if environment::is_name(text) {
        Ok(text.to_owned())
    } else {
        Err("give only a name, such as DATABASE_URL")
    }
}
