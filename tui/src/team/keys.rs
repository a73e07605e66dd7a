//! `recant key`.

use recant_shared::api::{CreatedKey, Key, KeyState, NewKey, Rotation};
use recant_shared::problem::Problem;
use recant_shared::team::Scope;
use recant_shared::text::counted;

use super::{local_time, pick, table};
use crate::console::Console;
use crate::context::Context;
use crate::databases;
use crate::dates::seconds;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key; its secret is shown once
    Create {
        /// The name that the log records for it. An agent's sessions bear it
        name: String,
        /// sql.read@1 or sql.write@1 for an agent, admin@1 for a script
        #[arg(long)]
        scope: Scope,
        /// Bind an agent's key to this database
        #[arg(long, value_name = "NAME")]
        db: Option<String>,
        /// How long it lasts [default: 90d]
        #[arg(long, value_name = "TIME", value_parser = seconds)]
        expires: Option<u64>,
    },
    /// List the keys
    List {
        /// Revoked ones too
        #[arg(long)]
        all: bool,
    },
    /// Give a key a new secret, and end the earlier one and its open sessions
    Rotate {
        name: String,
        /// Let the earlier secret work for this much longer, such as 1h
        #[arg(long, value_name = "TIME", value_parser = seconds, default_value = "0s")]
        overlap: u64,
        /// How long the new one lasts [default: as long as the earlier one]
        #[arg(long, value_name = "TIME", value_parser = seconds)]
        expires: Option<u64>,
    },
    /// End a key and its open sessions at once
    Revoke {
        #[arg(required_unless_present = "db")]
        name: Option<String>,
        /// Every key that is bound to this database
        #[arg(long, value_name = "NAME", conflicts_with = "name")]
        db: Option<String>,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, &context.remote()?);
        let database = |name: String| databases::named(remote, Some(&name)).map(|database| database.id);
        let named = |name: &str| {
            pick(unrevoked(remote)?, name, |key| (&key.name, key.id.to_string()), "recant key list")
        };
        match self {
            Self::Create { name, scope, db, expires } => {
                let new = NewKey {
                    name,
                    scope,
                    database: db.map(database).transpose()?,
                    lifetime_seconds: expires,
                };
                hand_over(console, remote, &remote.create_key(&new)?)
            }
            Self::List { all } => {
                list(console, remote, &if all { remote.keys()? } else { unrevoked(remote)? })
            }
            Self::Rotate { name, overlap, expires } => {
                let rotation = Rotation { overlap_seconds: overlap, lifetime_seconds: expires };
                hand_over(console, remote, &remote.rotate_key(named(&name)?.id, &rotation)?)
            }
            Self::Revoke { db: Some(db), .. } => {
                let revoked = remote.revoke_keys_bound_to(database(db)?)?;
                console.print(&revoked, format!("Revoked {}.", counted(revoked.len() as u64, "key")))
            }
            Self::Revoke { name, .. } => {
                let revoked = remote.revoke_key(named(&name.unwrap_or_default())?.id)?;
                console.print(&revoked, format!("Revoked {}.", revoked.name))
            }
        }
    }
}

fn unrevoked(remote: &Remote) -> Result<Vec<Key>, Problem> {
    Ok(remote.keys()?.into_iter().filter(|key| key.state != KeyState::Revoked).collect())
}

fn hand_over(console: Console, remote: &Remote, created: &CreatedKey) -> Result<(), Problem> {
    let server = remote.server();
    let pin =
        server.certificate.map(|certificate| format!(" --fingerprint {certificate}")).unwrap_or_default();
    console.note(format!(
        "The secret of {} is shown only now, and works until {}.\nGive it on stdin or in RECANT_KEY to: recant login {}{pin}",
        created.key.name,
        local_time(created.key.expires_at),
        server.url
    ));
    console.print(created, &created.secret)
}

fn list(console: Console, remote: &Remote, keys: &[Key]) -> Result<(), Problem> {
    let (people, databases) = (remote.people()?, remote.databases()?);
    let row = |key: &Key| {
        let maker =
            people.iter().find(|person| person.id == key.maker).map_or("(removed)", |person| &person.name);
        let database = key.database.map_or("all", |id| {
            databases.iter().find(|database| database.id == id).map_or("(removed)", |database| &database.name)
        });
        let until = match key.state {
            KeyState::Active => local_time(key.expires_at),
            KeyState::Expired => "expired".to_owned(),
            KeyState::Unbound => "ended".to_owned(),
            KeyState::Revoked => "revoked".to_owned(),
        };
        [key.name.clone(), key.scope.to_string(), database.to_owned(), maker.to_owned(), until]
    };
    console.print(&keys, table(["name", "scope", "database", "maker", "until"], keys.iter().map(row)))
}
