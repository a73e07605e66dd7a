//! Signing in, and the commands for organisations, people and keys.

mod account;
mod keys;
mod login;
mod orgs;
mod people;
mod safeguards;
mod ssh_keys;

use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use login::sign_in_locally;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;

use crate::context::Context;
use crate::dates;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign in to a team's server with a one-time code, an SSH key, or a key from RECANT_KEY or stdin
    Login(login::Args),
    /// End this machine's sign-in to the organisation in use
    Logout(account::LogoutArgs),
    /// Show who you are signed in as, and what this machine has pinned
    Whoami,
    /// Make, list and switch between organisations
    #[command(subcommand)]
    Org(orgs::Command),
    /// Invite people, change their roles and remove them
    #[command(subcommand)]
    People(people::Command),
    /// Add and remove the SSH keys with which you sign in and confirm
    #[command(subcommand)]
    SshKey(ssh_keys::Command),
    /// Make, rotate and revoke keys for agents and scripts
    #[command(subcommand)]
    Key(keys::Command),
    /// Show or change whether SSH confirmations, and a second person for an undo, are required
    Safeguards(safeguards::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        match self {
            Self::Login(args) => login::run(context, args),
            Self::Logout(args) => account::logout(context, &args),
            Self::Whoami => account::whoami(context),
            Self::Org(command) => command.run(context),
            Self::People(command) => command.run(context),
            Self::SshKey(command) => command.run(context),
            Self::Key(command) => command.run(context),
            Self::Safeguards(args) => safeguards::run(context, &args),
        }
    }
}

/// The one with this name, or else whose id starts so. `list` is the command that shows them all.
fn pick<T>(
    all: Vec<T>,
    wanted: &str,
    name_and_id: impl Fn(&T) -> (&str, String),
    list: &str,
) -> Result<T, Problem> {
    let (mut found, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| name_and_id(one).0 == wanted);
    if found.is_empty() && wanted.len() >= 6 {
        found.extend(others.into_iter().filter(|one| name_and_id(one).1.starts_with(wanted)));
    }
    // What was typed is not repeated: it may be a secret.
    let problem = match (found.pop(), found.is_empty()) {
        (Some(only), true) => return Ok(only),
        (Some(_), false) => Problem::new(Code::Usage, "Several have that name. Give the id."),
        (None, _) => Problem::new(Code::NotFound, "None has that name or id."),
    };
    Err(problem.hint(format!("See: {list}")))
}

/// Each column is as wide as its widest cell.
fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| Shown::line(&cell)));
    let rows: Vec<_> = [heading.map(Shown::line)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let line = |row: &[Shown; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

fn local_time(at: Timestamp) -> String {
    dates::time(at, &TimeZone::system(), "%F %H:%M")
}
