//! `recant db add`.

use std::io::{self, BufRead, IsTerminal, Read};

use recant_shared::api::{Database, Inspection, NewDatabase};
use recant_shared::conninfo::ConnInfo;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::counted;
use serde::Serialize;

use super::describe;
use crate::console::Console;
use crate::context::Context;
use crate::home::io_problem;
use crate::remote::Remote;

/// More than a connection string may be, so that the parser is the one to refuse it.
const MAX_INPUT_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct AddArgs {
    /// What to call it in Recant
    name: String,
    /// A URL or key=value string; `-`, or nothing, reads it from stdin
    url: Option<String>,
    /// Take the connection string from this environment variable
    #[arg(long, value_name = "VAR", conflicts_with = "url")]
    from_env: Option<String>,
    /// The same database, with the role that agents get
    #[arg(long, value_name = "URL")]
    agent_url: Option<String>,
    /// Take --agent-url from this environment variable
    #[arg(long, value_name = "VAR", conflicts_with = "agent_url")]
    agent_url_from_env: Option<String>,
    /// Watch it between sessions too, and so see every write that bypasses the gateway
    #[arg(long)]
    always: bool,
}

#[derive(Serialize)]
struct Added {
    #[serde(flatten)]
    database: Database,
    inspection: Inspection,
}

pub fn add(context: &Context, args: &AddArgs) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    let request = args.request(console, &remote)?;
    let (name, inspection) = (&request.name, remote.inspect(&request)?);
    refuse_blockers(name, &inspection)?;

    let tables = counted(inspection.tables, "table");
    console.note(format!("{name} has {tables} to watch, on Postgres {}.", inspection.postgres_version));
    console.note("Recant will install:");
    inspection.installs.iter().for_each(|install| console.note(format!("  - {install}")));
    inspection.findings.iter().for_each(|finding| console.note(describe(finding)));
    console.confirm(&format!("Install in {name}? `recant db remove {name}` takes it all out."))?;

    let added = Added { database: remote.add_database(&request)?, inspection };
    console.print(&added, format!("Added {name}. Next: recant watch --db {name} -- COMMAND"))
}

fn refuse_blockers(name: &str, inspection: &Inspection) -> Result<(), Problem> {
    if inspection.blockers().next().is_none() {
        return Ok(());
    }
    let findings: Vec<_> = inspection.findings.iter().map(describe).collect();
    Err(Problem::new(
        Code::DatabaseNotReady,
        format!("{name} is not ready to be watched. Nothing was installed."),
    )
    .hint(format!("{}\nThen run this command again.", findings.join("\n"))))
}

impl AddArgs {
    fn request(&self, console: Console, remote: &Remote) -> Result<NewDatabase, Problem> {
        if self.name.contains("://") || self.name.contains('=') {
            return Err(Problem::new(Code::Usage, "The name comes first, then the connection string.")
                .hint("Like this: recant db add shop postgres://USER:PASSWORD@HOST/shop"));
        }
        let url = match (self.url.as_deref(), &self.from_env) {
            (_, Some(variable)) => from_env(variable)?,
            (None | Some("-"), None) => from_stdin(console)?,
            (Some(url), None) => url.to_owned(),
        };
        let agent_url =
            self.agent_url_from_env.as_deref().map(from_env).transpose()?.or(self.agent_url.clone());
        let agent_url = agent_url.map(|url| checked(url, remote)).transpose().map_err(|problem| Problem {
            message: format!("In the agents' URL: {}", problem.message),
            ..problem
        })?;
        Ok(NewDatabase {
            name: self.name.clone(),
            url: checked(url, remote)?,
            agent_url,
            always: self.always,
        })
    }
}

fn checked(url: String, remote: &Remote) -> Result<String, Problem> {
    let mut info: ConnInfo = url.parse()?;
    // A local server runs in another folder, where a relative path would mean another file.
    let Some(certificate) = info.ssl_root_cert.as_mut().filter(|_| remote.is_loopback()) else {
        return Ok(url);
    };
    let path = std::path::absolute(&certificate).map_err(|error| io_problem("find sslrootcert", &error))?;
    *certificate = path.to_string_lossy().into_owned();
    Ok(if info.pooled { url } else { info.url() })
}

fn from_env(variable: &str) -> Result<String, Problem> {
    std::env::var(variable).map_err(|_| {
        // Not repeated: with a `$` in front, it is the connection string itself.
        Problem::new(Code::Usage, "No environment variable of that name is set.")
            .hint("Give the name without a $, and export it. From a file: grep DATABASE_URL= .env | recant db add NAME - --yes")
    })
}

fn from_stdin(console: Console) -> Result<String, Problem> {
    let (mut input, mut text) = (io::stdin().lock().take(MAX_INPUT_BYTES), String::new());
    let read = if io::stdin().is_terminal() {
        console.note("Paste the connection string, then press Enter.");
        input.read_line(&mut text)
    } else {
        input.read_to_string(&mut text)
    };
    read.map(|_| text).map_err(|error| io_problem("read the connection string from stdin", &error))
}
