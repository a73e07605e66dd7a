//! The UI on a real store, driven by keys, with no terminal and no server.

mod approving;
mod auditing;
mod history;
mod reviewer;
mod reviewing;
mod robustness;
mod searching;
mod suggesting;
mod tools;
mod undoing;
