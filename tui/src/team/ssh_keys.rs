//! `recant ssh-key`.

use std::path::PathBuf;

use recant_shared::api::SshKey;
use recant_shared::problem::Problem;
use recant_shared::team::Claim;

use super::{pick, table};
use crate::context::Context;
use crate::{ssh, watched_tree};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register a key of yours, by signing with it
    Add {
        /// The private key, or the public one if ssh-agent holds it [default: the usual one in ~/.ssh]
        file: Option<PathBuf>,
    },
    /// List your keys
    List,
    /// Remove a key, and end the sign-ins that were made with it
    Remove {
        /// Its id or its fingerprint
        key: String,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, context.remote()?);
        match self {
            Self::Add { file } => {
                watched_tree::refuse_inside()?;
                let file = ssh::key_file(file.as_deref(), None)?;
                let key = remote.add_ssh_key(&remote.prove(Claim::AddKey, &file)?)?;
                context.home.change_sign_ins(|all| all.ssh_keys.extend([(key.fingerprint.clone(), file)]))?;
                console.print(&key, format!("Added {}.", key.fingerprint))
            }
            Self::List => {
                let keys = remote.me()?.ssh_keys;
                let row = |key: &SshKey| [key.id.short(), key.fingerprint.clone(), key.algorithm.clone()];
                console.print(&keys, table(["id", "fingerprint", "kind"], keys.iter().map(row)))
            }
            Self::Remove { key } => {
                let keys = remote.me()?.ssh_keys;
                let key =
                    pick(keys, &key, |key| (&key.fingerprint, key.id.to_string()), "recant ssh-key list")?;
                console.confirm(
                    "Each machine that signed in with this key is signed out, this one too. Remove it?",
                )?;
                console.print(&remote.remove_ssh_key(key.id)?, format!("Removed {}.", key.fingerprint))
            }
        }
    }
}
