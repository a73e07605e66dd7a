//! A cluster's files.
//!
//! ```text
//! password, port, postgres.log, lock    the caller's
//! v1/                                   Postgres's; a link into /var/lib/recant if it cannot get here
//!   data/                               appears, by a rename, only once initdb has finished
//! ```

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::account::Account;
use crate::error::{Error, io};

const AREA: &str = "v1";
const REACHABLE_BY_ALL: &str = "/var/lib/recant";

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub fn at(path: &Path) -> Result<Self, Error> {
        std::path::absolute(path).map(Self).map_err(io("find", path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn password(&self) -> PathBuf {
        self.0.join("password")
    }

    pub fn port(&self) -> PathBuf {
        self.0.join("port")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("postgres.log")
    }

    /// The part that belongs to the account Postgres runs as, by a path which that account can follow.
    pub fn area(&self) -> PathBuf {
        let area = self.0.join(AREA);
        area.canonicalize().unwrap_or(area)
    }

    pub fn data(&self) -> PathBuf {
        self.area().join("data")
    }

    /// Creates the folder if need be, and keeps other starts and stops out until the file is dropped.
    pub fn lock(&self) -> Result<File, Error> {
        create_passable(&self.0)?;
        let path = self.0.join("lock");
        let file = append_to(&path)?;
        file.lock().map_err(io("lock", &path))?;
        Ok(file)
    }

    /// Creates the area if need be, and returns the account that it belongs to.
    pub fn prepare_area(&self) -> Result<Account, Error> {
        let area = self.area();
        if self.data().exists() {
            return Account::owner_of(&area);
        }
        let account = Account::for_new_cluster()?;
        if area.symlink_metadata().is_err() {
            if account.can_enter(&self.0.canonicalize().map_err(io("open", &self.0))?) {
                create_private(&area)?;
            } else {
                create_passable(Path::new(REACHABLE_BY_ALL))?;
                let elsewhere = Path::new(REACHABLE_BY_ALL).join(random_hex());
                create_private(&elsewhere)?;
                symlink(&elsewhere, &area).map_err(io("create", &area))?;
            }
        }
        // A link that leads nowhere fails here: the data is missing, and an empty store must not replace it.
        account.take(&area.canonicalize().map_err(io("follow", &area))?)?;
        Ok(account)
    }
}

/// 128 random bits.
pub(crate) fn random_hex() -> String {
    format!("{:032x}", rand::random::<u128>())
}

pub(crate) fn append_to(path: &Path) -> Result<File, Error> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path).map_err(io("open", path))
}

/// Replaces a file, durably and all at once, with one that only its owner can read.
pub(crate) fn replace(path: &Path, content: &str) -> Result<(), Error> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        sync_parent(path)
    };
    write().map_err(io("write", path))
}

pub(crate) fn sync_parent(path: &Path) -> std::io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// Treats the removal of something that was not there as done.
pub(crate) fn gone(removal: std::io::Result<()>, path: &Path) -> Result<(), Error> {
    match removal {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(io("remove", path)(error)),
        _ => Ok(()),
    }
}

fn create_private(path: &Path) -> Result<(), Error> {
    DirBuilder::new().mode(0o700).create(path).map_err(io("create", path))
}

/// Others may pass through a folder made here, whatever the umask. One that exists is left as it is.
fn create_passable(path: &Path) -> Result<(), Error> {
    if path.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(path)
        .and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o711)))
        .map_err(io("create", path))
}
