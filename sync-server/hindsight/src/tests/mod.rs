//! Histories are made from records, as the server makes them.

mod ideas;
mod log;
mod property;
mod replay;
mod wording;
