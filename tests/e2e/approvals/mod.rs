//! What people do about the gate: approve, budget, stop, and hear of it.

mod deciding;
mod limiting;
mod receiver;
mod webhook;

use recant_tests::{OpenSession, Recant};

use crate::gate::{HELD, asked, fails_with};

/// Sends `sql` where nothing waits, and gives the id of the approval that it is held for.
#[track_caller]
fn hold(recant: &Recant, session: &OpenSession, sql: &str) -> String {
    fails_with(session.connect().try_query(sql), HELD);
    asked(recant).id
}

/// How many entries of the log hold `text`.
fn logged(recant: &Recant, text: &str) -> u32 {
    recant
        .store()
        .text(&format!("SELECT count(*) FROM entry WHERE strpos(body, '{text}') > 0"))
        .parse()
        .unwrap()
}
