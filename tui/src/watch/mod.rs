//! Opening a session for an agent, and closing it.

mod child;
mod command;
mod environment;
mod manual;
mod opening;
mod seal;
mod signals;
mod verdict;

pub use command::{WatchArgs, watch};
pub use manual::{CloseArgs, StartArgs, cut, start, stop};
pub use seal::Sealer;
pub use signals::Signals;
