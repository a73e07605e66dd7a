//! `recant db`: adding, listing and removing watched databases.

mod add;
pub mod bypasses;
mod findings;
pub mod wal;

pub use findings::describe;
use recant_shared::api::{Database, Declaration, RetainedWal};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;
use serde::Serialize;

use crate::context::Context;
use crate::remote::Remote;

const ADD_ONE: &str = "Add one with: recant db add NAME URL";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a database, show what will be installed in it, and install it
    Add(add::AddArgs),
    /// List the databases that can be watched
    List,
    /// List the writes that did not come through the gateway, by role and application
    Bypasses {
        /// Only this database
        name: Option<String>,
    },
    /// Say that a role's writes without the gateway are no agent's, so that audits count no side door
    Declare {
        role: String,
        /// Only under this application_name [default: any]
        #[arg(long, value_name = "NAME")]
        application: Option<String>,
        /// Needed only if there are several
        #[arg(long, value_name = "NAME")]
        db: Option<String>,
        /// Take such a declaration back
        #[arg(long)]
        withdraw: bool,
    },
    /// Remove all that Recant installed in a database; its past sessions stay readable
    Remove {
        name: String,
        /// Only forget it, without connecting: for a database that is gone
        #[arg(long)]
        forget: bool,
    },
}

impl Command {
    pub fn run(&self, context: &Context) -> Result<(), Problem> {
        match self {
            Self::Add(args) => add::add(context, args),
            Self::List => list(context),
            Self::Bypasses { name } => bypasses::list(context, name.as_deref()),
            Self::Declare { role, application, db, withdraw } => {
                let declaration =
                    Declaration { role: role.clone(), application: application.clone(), declared: !withdraw };
                bypasses::declare(context, db.as_deref(), &declaration)
            }
            Self::Remove { name, forget } => remove(context, name, *forget),
        }
    }
}

/// The database called `name`, or without a name the only one.
pub fn named(remote: &Remote, name: Option<&str>) -> Result<Database, Problem> {
    choose(&remote.databases()?, name).cloned()
}

pub fn choose<'a>(databases: &'a [Database], name: Option<&str>) -> Result<&'a Database, Problem> {
    let names = databases.iter().map(|database| database.name.as_str()).collect::<Vec<_>>().join(", ");
    match (databases, name) {
        ([], _) => Err(Problem::new(Code::NotFound, "No database has been added.").hint(ADD_ONE)),
        ([only], None) => Ok(only),
        (_, None) => Err(Problem::new(Code::Usage, "Several databases have been added.")
            .hint(format!("Name one with --db: {names}"))),
        // The name is not repeated: it may be a URL, password and all.
        (_, Some(name)) => databases.iter().find(|database| database.name == name).ok_or_else(|| {
            Problem::new(Code::NotFound, "No database has that name.").hint(format!("The names are: {names}"))
        }),
    }
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    database: &'a Database,
    /// None while Recant has no slot there.
    wal: Option<&'a RetainedWal>,
}

fn list(context: &Context) -> Result<(), Problem> {
    let remote = context.remote()?;
    let (databases, retained) = (remote.databases()?, remote.retained_wal()?);
    let width = databases.iter().map(|database| Shown::line(&database.name).width()).max();
    let Some(width) = width else {
        return context.console.print(&databases, format!("No database has been added. {ADD_ONE}"));
    };
    let listed: Vec<_> = (databases.iter())
        .map(|database| Listed { database, wal: retained.iter().find(|wal| wal.database == database.id) })
        .collect();
    let line = |Listed { database, wal }: &Listed| {
        let Database { name, host, port, database, role, agent_role, always, .. } = database;
        let notes = [
            (agent_role != role).then(|| format!("agents: {agent_role}")),
            always.then(|| "always watched".to_owned()),
            wal.map(wal::held),
        ];
        let notes: String = notes.into_iter().flatten().map(|note| format!("  ({note})")).collect();
        let address = format!("{role}@{host}:{port}/{database}{notes}");
        format!("{:width$}  {}\n", Shown::line(name), Shown::line(&address))
    };
    context.console.print(&listed, listed.iter().map(line).collect::<String>())
}

fn remove(context: &Context, name: &str, forget: bool) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    let id = named(&remote, Some(name))?.id;
    if forget {
        console.warn(
            "Whatever Recant installed stays in the database. If it still exists, look in\n\
             pg_replication_slots and drop Recant's slot: one left behind fills the disk.",
        );
        console.confirm(&format!("Forget {name}?"))?;
    } else {
        console.confirm(&format!("Remove Recant from {name}? Its sessions can then no longer be undone."))?;
    }
    let removed = remote.remove_database(id, forget).map_err(|problem| match problem.code {
        Code::DatabaseUnreachable | Code::DatabaseLogin => {
            problem.then(&format!("If it is gone for good: recant db remove {name} --forget"))
        }
        _ => problem,
    })?;
    let done = if forget { "Forgot" } else { "Removed Recant from" };
    console.print(&removed, format!("{done} {name}. Its past sessions stay readable."))
}
