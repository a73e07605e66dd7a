//! What is shown to an auditor or a client: readiness, packs, reports, and every organisation at once.

pub mod check;
pub mod clients;
mod folders;
pub mod mail;
pub mod packs;
pub mod reports;

use jiff::Timestamp;
use recant_audit::readiness::Readiness;
use recant_audit::{Books, Period};
use recant_shared::problem::Problem;

use crate::store::Store;
use crate::ui::folded;

const COLUMNS: usize = 79;

/// The books, and the time up to which they are known to be whole. None are given from a log in doubt.
pub fn books(store: &Store) -> Result<(Books, Timestamp), Problem> {
    let status = store.status()?;
    let books = status.alarm.map_or_else(|| Ok(store.books()?), Err)?;
    let as_of = status.synced_at.unwrap_or_default().max(books.last_record_at());
    Ok((books, as_of))
}

pub fn readiness(books: &Books, as_of: Timestamp, days: u16) -> Result<Readiness, Problem> {
    Readiness::of(books, Period::of_days(days, as_of, &books.zone()?)?)
}

fn wrapped(lines: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(lines.into_iter().flat_map(|line| folded(&line, COLUMNS))).join("\n")
}
