//! Reads SQL with Postgres's own grammar, to learn what it would do.

mod classify;
mod dialect;
mod keywords;
mod memory;
mod reading;
mod statement;
#[cfg(test)]
mod tests;

pub use self::classify::{Classified, classify, shape};
pub use self::dialect::Dialect;
pub use self::memory::Memory;
pub use self::reading::Reading;
