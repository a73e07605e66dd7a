//! The signed log: its records, how they are chained, and how a reader checks them.

mod chain;
mod checkpoint;
mod common;
mod entry;
mod event;
mod keyring;
mod witness;

pub use chain::Chain;
pub use checkpoint::{Checkpoint, Handover};
pub use entry::{Disclosure, Entry, NameKey, Record};
pub use event::{Event, SessionOpened};
pub use keyring::{Doubted, Keyring, RetiredKey};
pub use witness::{Flaw, Page, Witness};
