//! Drives the real binaries against a real Postgres, as a user would.
//!
//! Everything that is started here is stopped and deleted when its value is dropped.

#![allow(clippy::expect_used, clippy::panic, reason = "a harness reports a failure by panicking")]

mod cli;
mod connection;
mod dump;
mod isolation;
mod postgres;
mod process;
mod reports;
mod team;
mod terminal;
mod world;

pub use cli::{OpenSession, Recant, binary};
pub use connection::Connection;
pub use dump::Dump;
pub use isolation::isolated;
pub use postgres::{Database, Postgres};
pub use process::{Outcome, Running, installed, run, skip, wait_for};
pub use reports::{Session, Status, Transaction, Undo};
pub use team::{Instance, TeamServer};
pub use terminal::Terminal;
pub use world::World;
