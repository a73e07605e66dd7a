//! What the gate knows of a call, what it rules, and what it asks a person.

mod facts;
mod hold;
mod ruling;

pub use facts::{Facts, Kind, Measured};
pub use hold::{Held, HeldStatement, Sample};
pub use ruling::{Judgement, Mode, Outcome, Ruling};
