//! The stretch of a watched database's log that a connector's call took.

use serde::{Deserialize, Serialize};

use crate::id::{Lsn, PassId};

/// A transaction whose commit record starts in `from..to` may be the call's doing, or anyone's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSpan {
    pub pass: PassId,
    pub server: String,
    pub tool: String,
    pub from: Lsn,
    pub to: Lsn,
}
