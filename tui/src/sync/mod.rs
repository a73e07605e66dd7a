//! Keeps the local store in step with the server.

mod cli;
mod engine;
mod restore;
mod signing;

pub use cli::{SyncArgs, sync};
pub use engine::{Fetch, Synced, fetch_chunk, pull, run};
pub use signing::SigningKeyCommand;
