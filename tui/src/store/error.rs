//! How the store fails, and what a person can do about it.

use recant_shared::problem::{Code, Problem};
use rusqlite::{ErrorCode, ffi};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Problem(#[from] Problem),
}

impl From<rusqlite_migration::Error> for Error {
    fn from(error: rusqlite_migration::Error) -> Self {
        use rusqlite_migration::Error::{MigrationDefinition, RusqliteError};
        use rusqlite_migration::MigrationDefinitionError::DatabaseTooFarAhead;
        match error {
            RusqliteError { err, .. } => err.into(),
            MigrationDefinition(DatabaseTooFarAhead) => {
                Problem::new(Code::Failed, "The local store was written by a newer Recant.")
                    .hint("Upgrade Recant, or set RECANT_HOME to another folder.")
                    .into()
            }
            _ => Problem::new(Code::Failed, format!("The local store cannot be upgraded: {error}.")).into(),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let error = match error {
            Error::Problem(problem) => return problem,
            Error::Sqlite(error) => error,
        };
        let failed = Self::new(Code::Failed, format!("The local store failed: {error}."));
        let Some(cause) = error.sqlite_error() else {
            return failed.hint("Rebuild it from the verified log: recant sync --rebuild");
        };
        match (cause.code, cause.extended_code) {
            (ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE) => {
                Self::new(Code::DiskFull, "The disk that holds the local store is full. Nothing was lost.")
                    .hint("Free some space, or move RECANT_HOME to a larger disk, then run it again.")
            }
            (ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed, _) => {
                Self::new(Code::Busy, "The local store is locked by another process.")
                    .hint("Try again. If RECANT_HOME is on a network drive, move it to a local one.")
            }
            (ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _) => failed.hint(
                "Move store-*.sqlite out of RECANT_HOME and sign in again; the log will be fetched afresh.",
            ),
            _ => failed.hint("Check that RECANT_HOME can be written and has free space."),
        }
    }
}
