//! Finds Postgres's programs and runs a private cluster with them, without Docker and as root too.
//!
//! Everything here blocks.

mod account;
mod cluster;
mod error;
mod folder;
mod launch;
mod postmaster;
mod programs;
mod scratch;

pub use cluster::Cluster;
pub use error::Error;
pub use programs::{Programs, pg_dump};
pub use scratch::Scratch;
