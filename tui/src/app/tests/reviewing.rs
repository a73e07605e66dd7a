//! Reading sessions, and deciding what an undo covers.

use recant_shared::id::SessionId;
use recant_shared::problem::{Code, Problem};

use super::history::{History, MISMATCH};
use super::reviewer::Reviewer;
use crate::screens::{Reply, Request};

fn in_session() -> Reviewer {
    Reviewer::of(History::shop(), Some(MISMATCH))
}

#[test]
fn an_empty_list_says_how_to_begin() {
    Reviewer::of(History::new(), None).snapshot("list-empty").press("u").sees("no session to act on");
}

#[test]
fn what_needs_attention_comes_first_until_it_is_reviewed() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer.snapshot("list").press("r").sees("1 needs attention").snapshot("list-reviewed");
    reviewer.press("/migr").snapshot("list-filter").press("\nu").sees("The record is incomplete");
    reviewer.press("\n").snapshot("session-incomplete");
}

#[test]
fn the_selection_stays_on_its_session_when_another_arrives() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer.press("G").sees(">  b2b2b2").history.open(SessionId([0xee; 8]), "codex");
    reviewer.sees("codex on shop").sees(">  b2b2b2");
}

#[test]
fn backing_out_of_an_opened_session_selects_it() {
    Reviewer::of(History::shop(), Some(SessionId([0xb2; 8]))).press("\x1b").sees(">  b2b2b2");
}

#[test]
fn a_session_opens_on_its_mismatch() {
    let mut reviewer = in_session();
    reviewer.snapshot("session").press("v").snapshot("statements").press("\x1bV").snapshot("calls");
    reviewer.press("\x1bk\n").snapshot("session-other-writers");
}

#[test]
fn rows_show_before_and_after_and_can_be_left_out() {
    let mut reviewer = in_session();
    reviewer.press("\nj ").snapshot("rows").press("\n").snapshot("row");
    reviewer.press("\x1b/130\nM").sees("leave out 11 marked").snapshot("rows-filter").press(" ");
    reviewer.press("\x1b\x1b").sees("undo 290 rows").press("\n\tt\x1b").sees("undo 289 rows");
    reviewer.press("\n\tT\x1b").sees("undo 288 rows");
}

#[test]
fn transactions_are_left_out_singly_marked_by_writer_or_by_connection() {
    let mut reviewer = in_session();
    reviewer.press(" ").sees("undo 1 row").press(" ").sees("undo 302 rows");
    reviewer.press("mgm").sees("leave out 2 marked").press(" ").sees("undo 0 rows");
    reviewer.press("u").sees("nothing to undo").press("gw").sees("undo 302 rows");
    reviewer.press("Gw").sees("Put back 3 transactions").sees("undo 305 rows");
    reviewer.press("c").sees("Left out 3 transactions").sees("undo 303 rows");
}

#[test]
fn the_filter_finds_statements_tables_and_writers_and_typing_fires_nothing() {
    let mut reviewer = in_session();
    reviewer.press("/'gold'").sees("1 of 6 match").press("\x1b/orders").sees("5 of 6 match");
    reviewer.press("\x1b/billing").snapshot("session-filter").press(" qur").sees("No transaction matches");
    assert!(!reviewer.app.has_quit() && reviewer.app.take_requests().is_empty());
}

#[test]
fn offline_decisions_take_effect_and_wait() {
    let mut reviewer = in_session();
    reviewer.app.hear(&Reply::Synced(Err(Problem::new(Code::ServerUnreachable, "No answer."))));
    reviewer.press("g nKim asked for the new address\n").snapshot("session-offline");
    reviewer.press("i").snapshot("about");
    assert_eq!(reviewer.history.store.status().unwrap().pending, 2);
}

#[test]
fn another_writers_rows_are_fetched_only_when_opened() {
    let mut reviewer = in_session();
    reviewer.press("G").sees("not on this machine");
    assert!(reviewer.app.take_requests().is_empty());
    reviewer.press("\n").sees("Fetching");
    let [Request::Chunk(digest)] = reviewer.app.take_requests()[..] else { panic!("one chunk") };
    reviewer.app.hear(&Reply::Chunk(digest, Err(Problem::new(Code::ServerUnreachable, "No answer."))));
    reviewer.sees("not on this machine. No answer.");
    reviewer.history.keep(reviewer.history.on_server.clone());
    reviewer.sees("inserted  2004");
}

#[test]
fn help_says_why_an_action_is_off_and_runs_one_by_name() {
    let mut reviewer = in_session();
    reviewer.press("?").snapshot("help").press("/rejected").sees("The server has rejected nothing");
    reviewer.press("\x1b/as reviewed\n\n").sees("Marked 7f3a91 as reviewed");
}

#[test]
fn a_failed_verification_is_on_every_screen() {
    let mut reviewer = in_session();
    let fork = Problem::new(Code::VerificationFailed, "The server's log has forked from the one held here.");
    reviewer.history.store.raise_alarm(&fork).unwrap();
    reviewer.snapshot("session-verification-failed").press("\n").sees("VERIFICATION FAILED");
}

#[test]
fn an_id_or_a_statement_can_be_copied() {
    let mut reviewer = in_session();
    assert_eq!(reviewer.press("y").sees("7f3a910000000000").app.copied, Some(MISMATCH.to_string()));
    let statement = "UPDATE customers\n   SET tier = 'gold'\n WHERE id = 1";
    assert_eq!(reviewer.press("vy").app.copied.as_deref(), Some(statement));
}
