use std::io;
use std::path::{Path, PathBuf};

/// Why a cluster could not be found, started or stopped. Each message is one line and ends with a next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "Postgres {wanted} is not installed. Install it with `{install}`, \
         or set RECANT_PG_BIN to the folder that holds its initdb."
    )]
    NotInstalled { wanted: String, install: String },

    #[error("{folder} does not hold Postgres's server programs: {why}. Name the folder that holds initdb.")]
    NotPrograms { folder: PathBuf, why: String },

    #[error(
        "The data in {data} was written by Postgres {major}, which is not installed. \
         Install it with `{install}`, or set RECANT_PG_BIN to the folder that holds its initdb."
    )]
    OtherMajor { data: PathBuf, major: u32, install: String },

    #[error(
        "The pg_dump of Postgres {major} is not installed where Recant's server runs. \
         Install it with `{install}`, or put its folder on the server's PATH."
    )]
    NoDump { major: u32, install: String },

    #[error("Postgres refuses to run as root, and there is no `postgres` or `nobody` user. Create either.")]
    NoAccount,

    #[error("The disk that holds {path} is full. Free some space and try again.")]
    DiskFull { path: PathBuf },

    #[error("Could not {action} {path}: {source}. Check that path and its permissions.")]
    Io { action: &'static str, path: PathBuf, source: io::Error },

    #[error("{program} failed: {cause}. Its full output is in {log}.")]
    Failed { program: &'static str, cause: String, log: PathBuf },

    #[error("Postgres is still {doing} after {seconds} seconds. See {log}, then try again.")]
    TimedOut { doing: &'static str, seconds: u64, log: PathBuf },
}

/// For `map_err`: says what was being done to which path.
pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    move |source| match source.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::DiskFull { path },
        _ => Error::Io { action, path, source },
    }
}
