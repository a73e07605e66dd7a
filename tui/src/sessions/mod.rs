//! Reviewing sessions: reading them, and deciding what an undo covers.

pub mod calls;
pub mod cli;
mod detail;
pub mod json_diff;
pub mod rows;
pub mod rulings;
pub mod schema;
mod sensitive;
mod statements;
mod targets;
pub mod tools;
pub mod words;

pub use detail::Detail;
pub use statements::Statements;
pub use words::headline;
