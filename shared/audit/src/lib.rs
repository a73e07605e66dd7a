//! What follows from an organisation's log and from nothing else.
//!
//! [`Books`] sums a log up, one record at a time. Readiness answers and reports are drawn from the books,
//! and a pack holds the log beside the answers, so that anyone can draw them again. Only `pack` does I/O.

mod books;
mod calendar;
pub mod document;
mod names;
pub mod pack;
pub mod readiness;
pub mod report;
mod side_doors;
mod status;
#[cfg(test)]
mod tests;

pub use books::Books;
pub use calendar::{Period, Stretch};
