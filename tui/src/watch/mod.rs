//! Opening a session for an agent, and closing it.

mod child;
mod command;
mod environment;
mod manual;
mod opening;
mod seal;
mod signals;
mod ticket;
mod verdict;

pub use child::{NotRun, exit_code_for};
pub use command::{WatchArgs, prepare, watch};
pub use environment::{Plan, Surroundings, Watched, redirect};
pub use manual::{CloseArgs, StartArgs, cut, start, stop};
pub use seal::Sealer;
pub use signals::Signals;
pub use ticket::Ticket;
