//! Readiness, packs, reports, the Monday mail and clients.

mod clients;
mod mail;
mod packs;

use recant_tests::{Outcome, Recant};
use serde_json::Value;

/// No word of `line` has a space.
#[track_caller]
fn say(recant: &Recant, line: &str) -> Outcome {
    recant.run(&Vec::from_iter(line.split(' ')))
}

#[track_caller]
fn json(recant: &Recant, line: &str) -> Value {
    say(recant, &format!("{line} --json")).succeeds().json()
}
