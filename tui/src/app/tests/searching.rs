//! Finding a change in any session, and getting through many sessions.

use recant_shared::id::SessionId;

use super::history::{Changes, History, MISMATCH};
use super::reviewer::Reviewer;

fn search(query: &str) -> Reviewer {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer.press(&format!("f{query}\n"));
    reviewer
}

#[test]
fn a_row_is_found_by_its_key_and_leads_to_its_transaction() {
    Reviewer::of(History::shop(), None).press("f").sees("who changed this row");
    let mut reviewer = search("table:ORDERS id=1100");
    reviewer.sees("1 of 5 match").snapshot("search").press("\n").sees("300 updated");
    search("table:customers id=1100").sees("No recorded change matches.");
    search("id=110").sees("No recorded change matches.");
    search("id=2003").sees("4 transactions not searched");
    search("table:orders").sees("other: billi");
}

#[test]
fn text_is_found_in_a_statement_or_in_a_value_before_or_after() {
    search("customers set TIER").sees("1 of 7 match").sees("301 rows: UPDATE customers SET tier");
    search("c3@example").sees("1 of 7 match").sees("updated id=3");
    search("table:public.customers").sees("3 of 3 match");
}

#[test]
fn a_secret_shows_only_once_its_row_is_opened_and_json_by_its_paths() {
    let mut history = History::new();
    history.open(MISMATCH, "claude");
    let users = Changes::to(12, "users", &["id", "password_hash", "plan"]);
    history.agent(
        "CALL reset(1)",
        vec![users.update(&["1", "old-hash", r#"{"seats": 5}"#], &["1", "new-hash", r#"{"seats": 9}"#])],
    );
    history.seal();
    let mut reviewer = Reviewer::of(history, None);
    for keys in ["fid=1\n", "1\n", "\n"] {
        let screen = reviewer.press(keys).screen();
        assert!(screen.contains("**** → ****") && !screen.contains("-hash"), "{screen}");
    }
    reviewer.press("\n").sees("new-hash").sees("~ .seats: 5 → 9");
}

#[test]
fn next_goes_round_the_sessions_that_need_attention() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer
        .press("N")
        .sees("claude on shop")
        .press("N")
        .sees("migrate on shop")
        .press("N")
        .sees("claude on shop");
    reviewer.press("rN").sees("migrate on shop").press("rN").sees("No other session needs attention.");
}

#[test]
fn marked_sessions_are_reviewed_together_and_a_later_one_is_not() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer.press("m").sees("!*").sees("r 1 reviewed").press("\x1bM").sees("r 3 reviewed");
    reviewer.history.open(SessionId([0xee; 8]), "codex");
    let screen = reviewer.press("r").sees("Marked 3 sessions as reviewed.").sees("3 pending").screen();
    assert!(!screen.contains("attention"), "{screen}");
}

#[test]
fn a_long_list_is_read_a_screen_at_a_time_and_filtered_in_steps() {
    let mut history = History::shop();
    for number in 0..600_u16 {
        let [high, low] = number.to_be_bytes();
        history.open(SessionId([0xc0, high, low, 0, 0, 0, 0, 0]), &format!("agent-{number}"));
    }
    let mut reviewer = Reviewer::of(history, None);
    reviewer.sees("2 need attention").sees("agent-599 on").press("G").sees(">  b2b2b2").sees("agent-0 on");
    reviewer.press("/agent-1");
    assert!(reviewer.app.screen.is_busy());
    reviewer.sees("agent-1").sees("111 of 603 match").press("\nM").sees("r 111 reviewed");
    reviewer.history.open(SessionId([0xee; 8]), "agent-1000");
    (0..2).for_each(|_| drop(reviewer.screen()));
    reviewer.sees("112 of 604 match");
}
