//! `recant connector`: HTTP APIs that an agent may call.

mod call;
mod words;

use std::fs::File;
use std::io::{self, Read};
use std::process::ExitCode;

use recant_shared::api::{Connector, ConnectorChecked, ConnectorText, MAX_BODY_BYTES, SHIPPED_CONNECTORS};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;

use crate::context::Context;
use crate::home::io_problem;
use crate::remote::Remote;
use crate::watch::Ticket;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a connector from its file, or one of github, slack and stripe
    Add {
        #[arg(value_name = "FILE|NAME")]
        source: String,
    },
    /// Find what is wrong in a connector's file, and add nothing
    Check { file: String },
    /// List the connectors
    List,
    /// Show a connector's operations and their arguments
    Show {
        name: String,
        /// Print its file instead; this works for github, slack and stripe before they are added
        #[arg(long)]
        file: bool,
    },
    /// Remove a connector; its secret stays in the vault
    Remove { name: String },
    /// Call an operation, through the rules, approvals, budgets and the log
    Call(call::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode, Problem> {
        let console = context.console;
        match self {
            Self::Add { source } => add(context, &source)?,
            Self::Check { file } => {
                let checked = context.remote()?.check_connector(&read(&file)?)?;
                let text = format!("{file} is valid.\n{}", words::operations(sound(&checked, &file)?));
                console.print(&checked, text)?;
                checked.warnings.iter().for_each(|warning| console.warn(warning));
            }
            Self::List => {
                let connectors = offered(context)?;
                console.print(&connectors, words::list(&connectors))?;
            }
            Self::Show { name, file: true } => {
                let file =
                    context.remote().and_then(|remote| remote.connector_text(&name)).or_else(|problem| {
                        shipped(&name).filter(|_| problem.code == Code::NotFound).ok_or(problem)
                    })?;
                console.print(&file, &file.text)?;
            }
            Self::Show { name, file: false } => {
                let connector = named(offered(context)?, &name)?;
                console.print(&connector, words::in_full(&connector))?;
            }
            Self::Remove { name } => {
                let remote = context.remote()?;
                let connector = named(remote.connectors()?, &name)?;
                console.confirm(&format!("Remove {}?", connector.name))?;
                remote.remove_connector(&connector.name)?;
                console.print(&connector, format!("Removed {}.", connector.name))?;
            }
            Self::Call(args) => return call::run(context, args),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn add(context: &Context, source: &str) -> Result<(), Problem> {
    let (console, remote, file) = (context.console, context.remote()?, read(source)?);
    let checked = remote.check_connector(&file)?;
    let Connector { name, operations, .. } = sound(&checked, source)?;
    if remote.connectors()?.iter().any(|other| other.name == *name) {
        console.confirm(&format!("There is a connector named {name}. Replace it?"))?;
    }
    let added = remote.add_connector(&file)?;
    let count = counted(operations.len() as u64, "operation");
    console.print(
        &added,
        format!("Added {name}, with {count}.\n{}", words::operations(sound(&added, source)?)),
    )?;
    added.warnings.iter().for_each(|warning| console.warn(warning));
    Ok(())
}

/// In a session, with that session's key.
fn remote_for_calls(context: &Context) -> Result<Remote, Problem> {
    Ticket::of_this_process()?.map_or_else(|| context.remote(), |ticket| ticket.remote())
}

/// A viewer may look without being able to call.
fn offered(context: &Context) -> Result<Vec<Connector>, Problem> {
    remote_for_calls(context)?.offered_connectors().or_else(|problem| match problem.code {
        Code::Forbidden => context.remote()?.connectors(),
        _ => Err(problem),
    })
}

fn named(connectors: Vec<Connector>, name: &str) -> Result<Connector, Problem> {
    let found = connectors.into_iter().find(|connector| connector.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        Problem::new(Code::NotFound, "No connector has that name.").hint("See them: recant connector list")
    })
}

fn sound<'a>(checked: &'a ConnectorChecked, source: &str) -> Result<&'a Connector, Problem> {
    checked.connector.as_ref().ok_or_else(|| {
        let fault = checked.fault.as_ref().map(ToString::to_string).unwrap_or_default();
        Problem::new(Code::InvalidInput, format!("{source}:{fault}"))
            .hint("For a file to start from: recant connector show stripe --file")
    })
}

fn shipped(name: &str) -> Option<ConnectorText> {
    let found = SHIPPED_CONNECTORS.into_iter().find(|(shipped, _)| shipped.eq_ignore_ascii_case(name));
    found.map(|(_, text)| ConnectorText { text: text.to_owned() })
}

/// A shipped name wins over a file of that name, which `./github` reaches.
fn read(source: &str) -> Result<ConnectorText, Problem> {
    let from_file = || {
        let text = File::open(source).and_then(|file| io::read_to_string(file.take(MAX_BODY_BYTES as u64)));
        text.map(|text| ConnectorText { text }).map_err(|error| io_problem(&format!("read {source}"), &error))
    };
    shipped(source).map_or_else(from_file, Ok)
}
