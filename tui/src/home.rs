//! The folder that holds all of one user's state.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use recant_shared::id::OrgId;
use recant_shared::problem::{Code, Problem};

#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    /// Once set, this process stays with that organisation, whatever `org use` does elsewhere.
    pub org: Option<OrgId>,
}

impl Home {
    /// `RECANT_HOME`, or the platform's data folder. Nothing is created yet.
    pub fn locate() -> Result<Self, Problem> {
        let path = match std::env::var_os("RECANT_HOME").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => etcetera::choose_base_strategy()
                .map_err(|_| {
                    Problem::new(Code::Failed, "This user has no home folder.")
                        .hint("Set RECANT_HOME to a folder for Recant's state.")
                })?
                .data_dir()
                .join("recant"),
        };
        std::path::absolute(path).map(Self::at).map_err(|error| io_problem("find RECANT_HOME", &error))
    }

    pub fn at(path: PathBuf) -> Self {
        Self { folder: path, org: None }
    }

    /// The same home, for another of its organisations.
    pub fn of(&self, org: OrgId) -> Self {
        Self { folder: self.folder.clone(), org: Some(org) }
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Others may pass through it but not list it: under root, the private Postgres runs inside it
    /// as another user. So each file in it must guard itself.
    pub fn create(&self) -> Result<(), Problem> {
        if self.folder.is_dir() {
            return Ok(());
        }
        (DirBuilder::new().recursive(true).mode(0o711).create(&self.folder))
            .and_then(|()| fs::set_permissions(&self.folder, Permissions::from_mode(0o711)))
            .map_err(|error| io_problem(&format!("create {}", self.folder.display()), &error))
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Problem> {
        let path = self.folder.join(name);
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(io_problem(&format!("read {}", path.display()), &error)),
        }
    }

    /// Replaces a file whole or not at all. Only this user can read it.
    pub fn write_private(&self, name: &str, bytes: &[u8]) -> Result<(), Problem> {
        self.create()?;
        let path = self.folder.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(&self.folder)?.sync_all()
        };
        write().map_err(|error| io_problem(&format!("write {}", path.display()), &error))
    }
}

/// `doing` finishes the sentence "Could not …".
pub fn io_problem(doing: &str, error: &io::Error) -> Problem {
    let message = format!("Could not {doing}: {error}.");
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            Problem::new(Code::DiskFull, message).hint("Free some disk space, then run it again.")
        }
        _ => Problem::new(Code::Failed, message),
    }
}
