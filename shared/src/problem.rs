//! A failure as a person or a script sees it: a code, what happened, and what to do next.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The command line is wrong, or a confirmation is missing.
    Usage,
    InvalidInput,
    TooLarge,
    /// The request was not looked at, and may be sent again.
    RateLimited,
    Unauthenticated,
    /// The caller is known, and may not do this.
    Forbidden,
    /// The request may be sent again, signed with an SSH key.
    NeedsConfirmation,
    /// The undo runs when another person asks for it too.
    NeedsSecondPerson,
    /// A person has stopped the agent.
    Stopped,
    NotFound,
    MethodNotAllowed,
    AlreadyExists,
    /// Something else has to finish first.
    Busy,
    /// The connection string cannot be read, or points at a pooler.
    BadConnectionString,
    /// The watched database did not answer.
    DatabaseUnreachable,
    /// The watched database refused the login.
    DatabaseLogin,
    /// The watched database lacks a setting or a privilege.
    DatabaseNotReady,
    /// The watched database failed a statement.
    DatabaseFailed,
    DiskFull,
    /// Row values and statement text past their retention.
    Expired,
    StoreUnavailable,
    /// The log or a chunk is not what was signed.
    VerificationFailed,
    Conflict,
    StalePlan,
    Incomplete,
    /// The undo may have run already, in a time that a restore from backup has lost.
    MayRepeat,
    NothingToUndo,
    ServerUnreachable,
    OutcomeUnknown,
    /// Anything else, and any code from a newer server.
    #[serde(other)]
    Failed,
}

impl Code {
    /// The request was understood and declined, and nothing was changed.
    pub fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::Conflict
                | Self::StalePlan
                | Self::Incomplete
                | Self::MayRepeat
                | Self::Expired
                | Self::NothingToUndo
                | Self::NeedsSecondPerson
        )
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Usage => 2,
            Self::VerificationFailed => 3,
            _ if self.is_refusal() => 4,
            Self::ServerUnreachable | Self::StoreUnavailable => 5,
            Self::OutcomeUnknown => 6,
            _ => 1,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds a line to the hint that it has.
    #[must_use]
    pub fn then(self, next: &str) -> Self {
        let hint = self.hint.as_ref().map_or(next.to_owned(), |hint| format!("{hint}\n{next}"));
        self.hint(hint)
    }
}
