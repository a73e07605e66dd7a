//! A Postgres wire gateway. It forwards an agent's bytes unchanged, and records each call with
//! what the agent was told of it.

mod backend;
mod certificate;
mod databases;
mod door;
mod effect;
mod gateway;
mod hooks;
mod judge;
mod lobby;
mod login;
mod pass;
mod protocol;
mod relay;
mod sql;
mod tracker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backend::{Backend, Presence, terminate};
pub use certificate::Certificate;
pub use door::{Arrival, Door};
pub use effect::Effect;
pub use gateway::Gateway;
pub use hooks::{SchemaHooks, SchemaStatement};
pub use judge::{Gate, Hold, Judge, Judged, News, Ruled, Stopped};
pub use lobby::{Lobby, Origin, Place};
pub use pass::{Pass, user_name};
pub use protocol::message::Refusal;
pub use sql::{Classified, classify, shape};
pub use tracker::Recorded;

/// A panic in one connection must not stop a pass from being revoked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
