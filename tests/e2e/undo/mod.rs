//! An undo takes back the agent's work, all of it or none, and nobody else's.

mod applying;
mod conflicts;
mod oddities;
mod selection;
