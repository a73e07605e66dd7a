//! The folder that holds all of one user's state.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use recant_shared::problem::{Code, Problem};
use serde::{Deserialize, Serialize};

const SIGN_IN_FILE: &str = "sign-in.json";
const SIGN_IN_VERSION: u16 = 1;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

#[derive(Clone, Serialize, Deserialize)]
pub struct SignIn {
    pub url: String,
    pub secret: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u16,
    #[serde(flatten)]
    content: T,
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
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Others may pass through it but not list it: under root, the private Postgres runs inside it
    /// as another user. So each file in it must guard itself.
    pub fn create(&self) -> Result<(), Problem> {
        if self.0.is_dir() {
            return Ok(());
        }
        (DirBuilder::new().recursive(true).mode(0o711).create(&self.0))
            .and_then(|()| fs::set_permissions(&self.0, Permissions::from_mode(0o711)))
            .map_err(|error| io_problem(&format!("create {}", self.0.display()), &error))
    }

    pub fn sign_in(&self) -> Result<Option<SignIn>, Problem> {
        let Some(bytes) = self.read(SIGN_IN_FILE)? else { return Ok(None) };
        let unreadable = |why: &str, hint: &str| {
            Problem::new(Code::Failed, format!("{} {why}.", self.0.join(SIGN_IN_FILE).display())).hint(hint)
        };
        match serde_json::from_slice::<Versioned<SignIn>>(&bytes) {
            Ok(Versioned { version: SIGN_IN_VERSION, content }) => Ok(Some(content)),
            Ok(_) => Err(unreadable("was written by a newer Recant", "Upgrade Recant.")),
            Err(_) => Err(unreadable("is damaged", "Sign in again: recant up, or recant login URL")),
        }
    }

    pub fn save_sign_in(&self, sign_in: &SignIn) -> Result<(), Problem> {
        let json = serde_json::to_vec(&Versioned { version: SIGN_IN_VERSION, content: sign_in })
            .map_err(|error| io_problem("save the sign-in", &error.into()))?;
        self.write_private(SIGN_IN_FILE, &json)
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Problem> {
        let path = self.0.join(name);
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(io_problem(&format!("read {}", path.display()), &error)),
        }
    }

    /// Replaces a file whole or not at all. Only this user can read it.
    pub fn write_private(&self, name: &str, bytes: &[u8]) -> Result<(), Problem> {
        self.create()?;
        let path = self.0.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(&self.0)?.sync_all()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_is_private_in_a_folder_that_postgres_can_pass_through() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().join("new"));
        assert!(home.sign_in().unwrap().is_none());
        home.save_sign_in(&SignIn { url: "http://localhost:1".into(), secret: "s".into() }).unwrap();
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(home.path()), mode(&home.path().join(SIGN_IN_FILE))), (0o711, 0o600));
        assert_eq!(home.sign_in().unwrap().unwrap().secret, "s");
    }

    #[test]
    fn a_newer_sign_in_file_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().into());
        home.write_private(SIGN_IN_FILE, br#"{"version":2,"url":"","secret":""}"#).unwrap();
        assert!(home.sign_in().err().unwrap().message.contains("newer"));
    }
}
