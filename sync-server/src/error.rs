//! A failure has two audiences: the caller gets a [`Problem`], and only the server's log gets the
//! cause, which may name paths, drivers or the store's SQL.

use std::fmt;

use recant_shared::problem::{Code, Problem};
use tokio_postgres::error::SqlState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub problem: Problem,
    cause: Option<anyhow::Error>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Problem::new(code, message).into()
    }

    pub fn internal(cause: impl Into<anyhow::Error>) -> Self {
        Self::new(Code::Failed, "The server failed. Its log has the cause.").because(cause)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { problem: self.problem.hint(hint), ..self }
    }

    /// Whether it lies in what was asked, so that asking again would change nothing.
    pub fn is_the_callers(&self) -> bool {
        self.cause.is_none()
    }

    fn because(self, cause: impl Into<anyhow::Error>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    fn store_unavailable() -> Self {
        Self::new(Code::StoreUnavailable, "The server cannot reach its store.")
            .hint("Start the store, then try again.")
    }

    fn disk_full() -> Self {
        Self::new(Code::DiskFull, "The server's disk is full. Nothing recorded is lost.")
            .hint("Free some space, then try again.")
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidInput, message)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.problem)?;
        self.problem.hint.iter().try_for_each(|hint| write!(f, " {hint}"))?;
        self.cause.iter().try_for_each(|cause| write!(f, " ({cause:#})"))
    }
}

impl std::error::Error for Error {}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { problem, cause: None }
    }
}

/// A bare driver error is the store's. A watched database's come as [`crate::watched::Failure`].
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if error.code() == Some(&SqlState::DISK_FULL) {
            Self::disk_full().because(error)
        } else if recant_connect::explain(&error).code == Code::DatabaseUnreachable {
            Self::store_unavailable().because(error)
        } else {
            Self::internal(error)
        }
    }
}

impl From<deadpool_postgres::PoolError> for Error {
    fn from(error: deadpool_postgres::PoolError) -> Self {
        Self::store_unavailable().because(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::StorageFull => Self::disk_full().because(error),
            _ => Self::internal(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}
