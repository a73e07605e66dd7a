//! What the gateway and the database let an agent run and commit, under the starter rules.

mod holding;
mod measuring;
mod refusing;

use recant_tests::{Recant, World, wait_for};
use serde::Deserialize;
use tokio_postgres::Error;

pub const HELD: &str = "40001";
const DENIED: &str = "42501";

#[derive(Debug, Deserialize)]
pub struct Approval {
    pub id: String,
    rows: Option<u64>,
}

/// With `seconds` as the longest that a held statement waits.
pub fn enforcing(seconds: u32, settings: &[(&str, &str)]) -> World {
    let world = World::with_settings(settings);
    world.recant.ok(&["rules", "enforce", "--yes"]);
    world.recant.ok(&["settings", "--hold", &format!("{seconds}s")]);
    world
}

pub fn waiting(recant: &Recant) -> Vec<Approval> {
    recant.ok(&["approval", "list", "--json"]).json()
}

/// The one approval that is waiting, or is about to.
#[track_caller]
pub fn asked(recant: &Recant) -> Approval {
    let mut all = Vec::new();
    wait_for("an approval", || {
        all = waiting(recant);
        !all.is_empty()
    });
    assert_eq!(all.len(), 1, "{all:?}");
    all.remove(0)
}

/// Gives its rows.
#[track_caller]
fn approve(recant: &Recant) -> Option<u64> {
    let approval = asked(recant);
    recant.ok(&["approval", "approve", &approval.id, "--yes"]);
    approval.rows
}

/// Gives its rows.
#[track_caller]
fn deny(recant: &Recant) -> Option<u64> {
    let approval = asked(recant);
    recant.ok(&["approval", "deny", &approval.id, "--reason", "not today"]);
    approval.rows
}

/// Gives the message and the hint.
#[track_caller]
pub fn fails_with<T: std::fmt::Debug>(outcome: Result<T, Error>, sqlstate: &str) -> String {
    let error = outcome.unwrap_err();
    let error = error.as_db_error().unwrap_or_else(|| panic!("{error:?}"));
    assert_eq!(error.code().code(), sqlstate, "{error}");
    format!("{} {}", error.message(), error.hint().unwrap())
}
