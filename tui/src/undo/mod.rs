//! Previewing and applying an undo. It needs the server, and never queues.

pub mod cli;
pub mod ops;
pub mod words;
