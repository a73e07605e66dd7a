//! The UI on a real store, driven by keys, with no terminal and no server.

mod approving;
mod history;
mod reviewer;
mod reviewing;
mod robustness;
mod suggesting;
mod tools;
mod undoing;
