use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::error::{Error, io};
use crate::folder::Folder;
use crate::launch::Launch;
use crate::{Programs, postmaster};

/// A running Postgres that listens on 127.0.0.1 only. It outlives this value, and this process.
pub struct Cluster {
    folder: Folder,
    port: u16,
    password: String,
}

impl Cluster {
    /// Creates the cluster in `folder` if it is new, and starts it unless it is running already.
    ///
    /// `settings` take effect when Postgres is started, so not in a cluster that was found running.
    pub fn start(programs: &Programs, folder: &Path, settings: &[(&str, &str)]) -> Result<Self, Error> {
        let folder = Folder::at(folder)?;
        let _turn = folder.lock()?;
        let port = match postmaster::settle(&folder)? {
            Some(port) => port,
            None => launch(programs, &folder, settings)?,
        };
        let password = fs::read_to_string(folder.password()).map_err(io("read", &folder.password()))?;
        Ok(Self { folder, port, password: password.trim().to_owned() })
    }

    /// Stops the cluster in `folder`, if there is one and it is running.
    pub fn stop_in(folder: &Path) -> Result<(), Error> {
        shut_down(&Folder::at(folder)?, Signal::INT)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The password of the superuser, `postgres`.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// The superuser's connection URL.
    pub fn url(&self, database: &str) -> String {
        let database = percent_encoding::utf8_percent_encode(database, ESCAPED);
        format!("postgres://postgres:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.data()
    }

    pub fn log_file(&self) -> PathBuf {
        self.folder.log()
    }

    /// A fast shutdown: open transactions are rolled back and a checkpoint is written.
    pub fn stop(&self) -> Result<(), Error> {
        shut_down(&self.folder, Signal::INT)
    }

    /// An immediate shutdown: the next start goes through crash recovery.
    pub fn crash(&self) -> Result<(), Error> {
        shut_down(&self.folder, Signal::QUIT)
    }
}

const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-');

fn launch(programs: &Programs, folder: &Folder, settings: &[(&str, &str)]) -> Result<u16, Error> {
    let account = folder.prepare_area()?;
    let data = folder.data();
    if !data.try_exists().map_err(io("open", &data))? {
        Launch { programs, folder, account, settings }.create()?;
    }
    let version_file = data.join("PG_VERSION");
    let major = fs::read_to_string(&version_file)
        .and_then(|version| version.trim().parse().map_err(std::io::Error::other))
        .map_err(io("read", &version_file))?;
    Launch { programs: &programs.able_to_open(&data, major)?, folder, account, settings }.start()
}

fn shut_down(folder: &Folder, signal: Signal) -> Result<(), Error> {
    if !folder.path().exists() {
        return Ok(());
    }
    let _turn = folder.lock()?;
    postmaster::shut_down(folder, signal)
}
