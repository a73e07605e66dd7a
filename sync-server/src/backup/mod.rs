//! `recant-server backup`: the store and its root key, encrypted to a key that the server does not have.

mod checking;
mod destination;
mod loading;
mod shelf;
mod taking;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use recant_shared::conninfo::ConnInfo;
use recant_shared::text::counted;
use serde::{Deserialize, Serialize};

use self::shelf::{Name, Shelf};
use crate::local::LocalStore;
use crate::root_key::RootKey;

const AFTER_A_RESTORE: &str = "\
Before you serve it, stop the server that it came from: two would break each other's capture.
All that was done since the backup is undone here: to keys, people, invitations, stops, rules, budgets and secrets,
and what reviewers left out. Do those again.
A reviewer who had seen more carries on with: recant sync --accept-restore";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The folder that holds the backups. Nothing outside it is read or written as one
    #[arg(long, global = true, env = "RECANT_BACKUP_ROOT", value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// The store to back up, or the empty database to restore into
    #[arg(long, global = true, env = "RECANT_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
    /// The root key; for a restore, where to put it
    #[arg(long, global = true, env = "RECANT_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// In place of those two, a local server's folder: `server` in RECANT_HOME
    #[arg(long, global = true, value_name = "FOLDER")]
    folder: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a key for backups, and print the recipient that `create` needs. Keep the file off this machine
    Keygen { identity: PathBuf },
    /// Back up one moment of the store, while the server runs
    Create {
        name: Name,
        /// The age key that can open it; may be repeated
        #[arg(long, required = true, env = "RECANT_BACKUP_RECIPIENT", value_name = "AGE_KEY")]
        recipient: Vec<String>,
    },
    /// List the backups, and which have been shown to be restorable
    List {
        #[arg(long)]
        json: bool,
    },
    /// Restore a backup into a throwaway Postgres, and check every log and secret in it
    Verify {
        name: Name,
        #[arg(long, value_name = "FILE")]
        identity: PathBuf,
    },
    /// Restore a backup into an empty database, and start a new epoch in each log
    Restore {
        name: Name,
        #[arg(long, value_name = "FILE")]
        identity: PathBuf,
        /// Count the retention of every session from now, so that none in an old backup expires at once
        #[arg(long)]
        restart_retention: bool,
    },
}

/// What is encrypted beside the dump.
#[derive(Serialize, Deserialize)]
struct Keys {
    root_key: String,
    /// With which `recant up` signs in to a local server.
    owner_secret: Option<String>,
    taken_at: Timestamp,
    /// The major version that it was dumped from.
    postgres: u32,
    dump: recant_shared::id::Digest,
    /// Each table's, in the dump's snapshot.
    rows: std::collections::BTreeMap<String, i64>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let shelf = || {
            Shelf::at(
                self.root.as_deref().context("name the backups' folder with --root or RECANT_BACKUP_ROOT")?,
            )
        };
        match &self.command {
            Command::Keygen { identity } => {
                ensure!(!identity.exists(), "{} exists already", identity.display());
                println!("{}", RootKey::read_or_create(identity)?.recipient());
            }
            Command::Create { name, recipient } => {
                let (shelf, key) = (shelf()?, RootKey::read(&self.key_file()?)?);
                let local = self.folder.as_deref().map(LocalStore::attach).transpose()?;
                let (store, owner_secret) = match &local {
                    Some(local) => (local.url()?, Some(local.owner_secret()?)),
                    None => (self.store()?.parse()?, None),
                };
                let bytes = taking::take(&shelf, name, &store, &key, owner_secret, recipient).await?;
                println!(
                    "Wrote {name}: {bytes} bytes. It counts as restorable only after: recant-server backup verify {name} --identity FILE"
                );
            }
            Command::List { json } => {
                let listed = shelf()?.list(&RootKey::read(&self.key_file()?)?)?;
                let lines = listed.iter().map(|one| format!("{one}\n"));
                print!("{}", if *json { serde_json::to_string(&listed)? + "\n" } else { lines.collect() });
                if listed.is_empty() && !json {
                    eprintln!(
                        "There is no backup yet. Make one: recant-server backup create NAME --recipient AGE_KEY"
                    );
                }
            }
            Command::Verify { name, identity } => {
                println!("{name} is restorable: {}.", loading::verify(&shelf()?.find(name)?, identity).await?)
            }
            Command::Restore { name, identity, restart_retention } => {
                self.restore(&shelf()?, name, identity, *restart_retention).await?
            }
        }
        Ok(())
    }

    async fn restore(
        &self,
        shelf: &Shelf,
        name: &Name,
        identity: &Path,
        restart_retention: bool,
    ) -> anyhow::Result<()> {
        let named: Option<ConnInfo> =
            self.folder.is_none().then(|| destination::parse(self.store()?)).transpose()?;
        let (backup, key_file) = (loading::Opened::new(&shelf.find(name)?, identity)?, self.key_file()?);
        let local = self.folder.as_deref().map(LocalStore::attach).transpose()?;
        let store = match &local {
            Some(local) => local.create().await?,
            None => named.context("there is no destination")?,
        };
        let checked = backup.restore(&store, &key_file, restart_retention).await?;
        if let Some((local, secret)) = local.as_ref().zip(backup.keys.owner_secret.as_deref()) {
            local.keep_owner_secret(secret)?;
        }
        println!("Restored {name}, as of {:.0}: {}.", backup.keys.taken_at, checked.summary);
        if checked.missing_chunks > 0 {
            eprintln!(
                "It lacks {}, so some sessions cannot be undone.",
                counted(checked.missing_chunks, "chunk")
            );
        }
        eprintln!("{AFTER_A_RESTORE}");
        Ok(())
    }

    fn store(&self) -> anyhow::Result<&str> {
        self.store
            .as_deref()
            .context("name the store with --store or RECANT_STORE, or a local server with --folder")
    }

    fn key_file(&self) -> anyhow::Result<PathBuf> {
        let local = self.folder.as_deref().map(LocalStore::key_file);
        local
            .or(self.key_file.clone())
            .context("name the root key with --key-file or RECANT_KEY_FILE, or a local server with --folder")
    }
}
