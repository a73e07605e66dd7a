//! `recant vault`: the credentials that tools use and agents never see.

use std::io::{self, IsTerminal, Read};

use recant_shared::api::{MAX_SECRET_BYTES, NewSecret, SecretInfo};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted};

use crate::context::Context;
use crate::home::io_problem;

const SET_ONE: &str = "recant vault set NAME --for ORIGIN";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep a secret; its value is read from stdin or a hidden prompt
    Set(SetArgs),
    /// List the secrets, without their values
    List,
    /// Forget a secret
    Remove { name: String },
    /// Encrypt every secret to a new key
    Rotate,
}

#[derive(clap::Args)]
pub struct SetArgs {
    name: String,
    /// Where it may be sent, such as https://api.github.com; can be repeated
    #[arg(long = "for", value_name = "ORIGIN")]
    origins: Vec<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Taken only to be refused, which the parser would do by repeating it.
    #[arg(hide = true)]
    value: Vec<String>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let console = context.console;
        match self {
            Self::Set(args) => set(context, args),
            Self::List => list(context),
            Self::Remove { name } => {
                let remote = context.remote()?;
                console.confirm("Whatever uses this secret will stop working. Forget it?")?;
                let removed = remote.remove_secret(&name)?;
                let text =
                    format!("Forgot {}. It is no longer hidden from agents, so revoke it.", removed.name);
                console.print(&removed, text)
            }
            Self::Rotate => {
                let key = context.remote()?.rotate_vault_key()?;
                console.print(&key, format!("Every secret is now encrypted to key {}.", key.version))
            }
        }
    }
}

fn set(context: &Context, args: SetArgs) -> Result<(), Problem> {
    if !args.value.is_empty() {
        let message = "A value is never an argument, where other programs and the shell's history see it.";
        return Err(Problem::new(Code::Usage, message).hint(format!("Type it or pipe it in: {SET_ONE}")));
    }
    let remote = context.remote()?;
    let value = read_value(context).map_err(|error| io_problem("read the value", &error))?;
    let secret = remote.set_secret(&NewSecret {
        name: args.name,
        value: value.trim_start_matches('\u{feff}').trim().to_owned(),
        origins: Some(args.origins).filter(|origins| !origins.is_empty()),
        description: args.description,
    })?;
    let text = match secret.origins.as_slice() {
        [] => {
            format!("Kept {}. It is hidden from agents, and without --for it is sent nowhere.", secret.name)
        }
        origins => format!("Kept {}. It is sent only to {}.", secret.name, origins.join(" and ")),
    };
    context.console.print(&secret, text)
}

/// From a pipe, all of it: a key file has many lines.
fn read_value(context: &Context) -> io::Result<String> {
    if io::stdin().is_terminal() {
        return context.console.ask_hidden("Paste the value, then press Enter. It is not shown.");
    }
    io::read_to_string(io::stdin().take(2 * MAX_SECRET_BYTES as u64))
}

fn list(context: &Context) -> Result<(), Problem> {
    let vault = context.remote()?.vault()?;
    let (Some(key), Some(width)) = (vault.key, vault.secrets.iter().map(|secret| secret.name.len()).max())
    else {
        return context.console.print(&vault, format!("The vault is empty. Add a secret: {SET_ONE}"));
    };
    let line = |SecretInfo { name, origins, description, set_by, set_at }: &SecretInfo| {
        let origins = if origins.is_empty() { "sent nowhere".to_owned() } else { origins.join(" ") };
        let about =
            (!description.is_empty()).then(|| format!("{:width$}  {}\n", "", Shown::line(description)));
        format!(
            "{name:width$}  {origins}  (set by {set_by}, {})\n{}",
            set_at.strftime("%F"),
            about.unwrap_or_default()
        )
    };
    let lines: String = vault.secrets.iter().map(line).collect();
    let count = counted(vault.secrets.len() as u64, "secret");
    let text = format!("{lines}{count}, encrypted to key {} of {}.", key.version, key.made_at.strftime("%F"));
    context.console.print(&vault, text)
}
