//! `recant signing-key`.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use recant_shared::api::Revocation;
use recant_shared::id::PublicKey;
use recant_shared::ledger::{Doubted, Keyring, RetiredKey};
use recant_shared::problem::{Code, Problem};
use serde::Serialize;

use super::{Fetch, run};
use crate::context::Context;
use crate::dates;
use crate::store::Store;

#[derive(clap::Subcommand)]
pub enum SigningKeyCommand {
    /// List the keys that have signed the log, as this machine has verified them
    List,
    /// Have a new key sign the log from now on
    Rotate,
    /// Doubt what a key signed from some date on; the current key is rotated first
    Revoke {
        /// The start of a key, or `current`
        key: String,
        /// When it may first have been in other hands, such as 2026-03-09, "9 Mar 2026 14:00" or "3 days ago"
        #[arg(long, value_name = "DATE", value_parser = |text: &str| dates::parse(text, &ZonedDateTime::now()))]
        from: Timestamp,
    },
}

#[derive(Serialize)]
struct Report<'a> {
    current: PublicKey,
    retired: &'a [RetiredKey],
    doubted: &'a [Doubted],
}

impl SigningKeyCommand {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        if let Self::List = self {
            return list(context, &context.refreshed()?);
        }
        let (store, remote) = (context.store()?, context.remote()?);
        run(&store, &remote, Fetch::Agents)?;
        if let Self::Revoke { key, from } = self {
            let (key, date) = (find(&keyring(&store)?, &key)?, local(from));
            let question = format!("Revoke key {} from {date}? This cannot be taken back.", key.short());
            context.console.confirm(&question)?;
            remote.revoke_signing_key(key, Revocation { from })?;
        } else {
            remote.rotate_signing_key()?;
        }
        // What is shown comes from the verified log, not from the server's answer.
        run(&store, &remote, Fetch::Agents)?;
        list(context, &store)
    }
}

fn keyring(store: &Store) -> Result<Keyring, Problem> {
    let unpinned = || {
        Problem::new(Code::NotFound, "This machine follows no log yet.")
            .hint("Start a local server with `recant up`, or join a team's with `recant login URL`.")
    };
    Ok(store.witness()?.ok_or_else(unpinned)?.keys)
}

fn find(keyring: &Keyring, name: &str) -> Result<PublicKey, Problem> {
    let name = name.trim().to_lowercase();
    if name == "current" {
        return Ok(keyring.current());
    }
    let all = keyring.retired().iter().map(|retired| retired.key).chain([keyring.current()]);
    let problem = match all
        .filter(|key| !name.is_empty() && key.to_string().starts_with(&name))
        .collect::<Vec<_>>()[..]
    {
        [only] => return Ok(only),
        [] => Problem::new(Code::NotFound, format!("No signing key starts with `{name}`.")),
        _ => Problem::new(Code::Usage, format!("More than one signing key starts with `{name}`.")),
    };
    Err(problem.hint("To see them all: recant signing-key list"))
}

fn list(context: &Context, store: &Store) -> Result<(), Problem> {
    let (keyring, doubted) = (keyring(store)?, store.status()?.doubted);
    let mut text = format!("{}\n  signs now, from record {}", keyring.current(), keyring.current_since());
    for RetiredKey { key, first, last, retired_at, revoked_from } in keyring.retired().iter().rev() {
        text += &format!("\n{key}\n  signed records {first} to {last}, until {}", local(*retired_at));
        text.extend(revoked_from.map(|from| format!("\n  REVOKED from {}", local(from))));
        let stretch = doubted.iter().find(|doubted| doubted.key == *key);
        text.extend(
            stretch.map(|late| format!(", which puts records {} to {} in doubt", late.first, late.last)),
        );
    }
    context
        .console
        .print(&Report { current: keyring.current(), retired: keyring.retired(), doubted: &doubted }, text)
}

fn local(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}
