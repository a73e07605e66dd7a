//! Everything Recant does inside a watched database, apart from reading its stream and undoing.

mod arm;
mod baseline;
mod connection;
mod inspect;
mod install;
mod message;
mod slot;
mod tally;

pub use arm::{PUBLICATION, Terms};
pub use baseline::{Baseline, Coverage, TableInfo};
pub use connection::{Connection, Failure, PINNED_SETTINGS};
pub use inspect::inspect;
pub use install::Installed;
pub use message::{DdlMessage, Fence, Message, Operation, PREFIX, StampMessage};
pub use slot::Slot;
pub use tally::{Notice, Question, Token};
