//! How a wrapper finds the session that it runs in.
//!
//! The ticket is handed down in the environment. MCP clients give their servers few variables, so
//! `watch` also leaves it in a private file, which the watched process tree's mark names.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use recant_shared::api::{Database, OpenedSession};
use recant_shared::problem::{Code, Problem};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::remote::Remote;
use crate::sign_ins::Server;
use crate::watched_tree::{self, Mark};

/// All that is in it dies with the session.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    server: Server,
    pub database: Database,
    pub gateway: OpenedSession,
}

impl Ticket {
    pub const VARIABLE: &str = "RECANT_SESSION";

    pub fn new(remote: &Remote, database: &Database, gateway: &OpenedSession) -> Self {
        Self { server: remote.server(), database: database.clone(), gateway: gateway.clone() }
    }

    /// Inside a watched tree, having none is an error: the user's own key would shed the session's limits.
    pub fn of_this_process() -> Result<Option<Self>, Problem> {
        let text = match (
            std::env::var(Self::VARIABLE).ok().filter(|text| !text.is_empty()),
            watched_tree::mark(),
        ) {
            (Some(text), _) => Some(text),
            (None, Some(mark)) => {
                folder().and_then(|folder| fs::read_to_string(folder.join(mark.to_string()))).ok()
            }
            (None, None) => return Ok(None),
        };
        let ticket =
            text.and_then(|text| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok());
        ticket.map(Some).ok_or_else(|| {
            Problem::new(
                Code::Unauthenticated,
                "The session that this runs in has ended, or cannot be found.",
            )
            .hint(format!(
                "Start the agent again under `recant watch`, and let it pass on {}.",
                Self::VARIABLE
            ))
        })
    }

    pub fn remote(&self) -> Result<Remote, Problem> {
        Remote::at(&self.server)?.holding(&self.gateway.tool_key)
    }

    pub fn variable(&self) -> (String, String) {
        (
            Self::VARIABLE.to_owned(),
            BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default()),
        )
    }

    pub fn mark(&self) -> Mark {
        let [a, b, c, d, ..] = self.gateway.pass.0;
        Mark::from_be_bytes([a, b, c, d])
    }

    /// The file lasts as long as what this gives.
    pub fn leave(&self) -> io::Result<NamedTempFile> {
        let mut file =
            tempfile::Builder::new().prefix(&self.mark().to_string()).rand_bytes(0).tempfile_in(folder()?)?;
        file.write_all(self.variable().1.as_bytes())?;
        Ok(file)
    }
}

/// No variable says where it is, since none may be left. Anyone can make a folder here, so it is checked.
fn folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let path = PathBuf::from(format!("/tmp/recant-sessions-{user}"));
    match DirBuilder::new().mode(0o700).create(&path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = fs::symlink_metadata(&path)?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        Ok(path)
    } else {
        Err(io::Error::other(format!("{} is not this user's alone", path.display())))
    }
}
