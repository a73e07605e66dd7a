//! Decides recorded calls again, and finds the rules that they suggest. Nothing here does I/O or
//! reads a clock, so the same log gives the same answers.

mod cedar;
mod edit;
mod history;
mod ideas;
mod phrase;
mod replay;
#[cfg(test)]
mod tests;
pub mod wording;

pub use edit::{Edit, diff};
pub use history::{History, Reader, Reading};
pub use ideas::{AgentKey, Change, Finding, Survey, resized};
pub use phrase::Phrase;
pub use replay::{Decided, Terms};
