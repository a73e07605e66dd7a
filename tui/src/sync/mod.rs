//! Keeps the local store in step with the server.

mod cli;
mod engine;
mod login;
mod signing;

pub use cli::{KeyCommand, SyncArgs, key, sync};
pub use engine::{Fetch, Synced, fetch_chunk, run};
pub use login::{LoginArgs, login, sign_in};
pub use signing::SigningKeyCommand;
