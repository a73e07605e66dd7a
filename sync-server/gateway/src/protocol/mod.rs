//! The bytes of Postgres's protocol. Nothing here does I/O.

pub mod frame;
pub mod message;
pub mod reader;
pub mod signal;
