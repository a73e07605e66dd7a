//! Each `check` takes any bytes, and panics if a parser breaks its promise on them.
//!
//! Parsers that are private to a program are compiled here from their own files.

#![forbid(unsafe_code)]
// Those files bring their unit tests, which run where they belong.
#![cfg(not(test))]

pub mod chunks;
pub mod mcp;
pub mod packs;
pub mod records;
pub mod text;
pub mod wire;

mod stand_ins;

use stand_ins::{error, tools};
