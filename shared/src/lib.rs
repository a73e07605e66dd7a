//! What Recant's client and server agree on. Nothing here reads a file, a socket or a clock.

pub mod api;
pub mod chunk;
pub mod conninfo;
pub mod gate;
pub mod id;
pub mod ledger;
pub mod problem;
pub mod session;
mod settings;
pub mod suggestion;
pub mod team;
pub mod text;
pub mod tool;
