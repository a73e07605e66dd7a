//! Opens connections to Postgres, and puts their failures into words.

mod attempt;
mod client;
mod failure;
mod reach;
mod tls;
mod transport;
mod wire;

pub use client::{client, config};
pub use failure::explain;
pub use reach::{Reach, addresses};
pub use tls::{channel_binding, crypto_provider};
pub use transport::{Stream, tune};
pub use wire::{Canceller, Wire, wire};
