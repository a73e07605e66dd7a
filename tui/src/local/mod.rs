//! This machine's own server, and the health of the whole.

mod disk;
mod doctor;
mod lifecycle;
mod server;
mod status;

pub use doctor::doctor;
pub use lifecycle::{down, up};
pub use status::status;
