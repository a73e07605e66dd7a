//! Hostile text, small windows, stray keys and large sessions.

use super::history::{Changes, History, MISMATCH, orders};
use super::reviewer::Reviewer;
use crate::screens::Request;
use crate::ui::Size;

const TRICKS: &str = "\x1b[2J\x1b]0;x\x07\u{202e}txt\r\n\u{200b}";

fn hostile() -> History {
    let mut history = History::new();
    history.open(MISMATCH, TRICKS);
    let rows = Changes::to(10, "a\x1b[31mb", &["id", "note\u{9b}"])
        .update(&["1", "plain"], &["1", TRICKS])
        .update(&["2", "雪が降る 👩‍👩‍👧"], &["2", "مرحبا שלום"])
        .insert(&["3", &"雪".repeat(3000)]);
    history.agent(&format!("UPDATE t -- {TRICKS}"), vec![rows]);
    history.other(TRICKS, orders().insert(&["1", "0", ""]));
    history.seal();
    history
}

#[test]
fn hostile_text_is_shown_as_escapes() {
    let mut reviewer = Reviewer::of(hostile(), None);
    reviewer.press("\nn").app.paste(TRICKS);
    reviewer.press("\n").snapshot("hostile-session").press("\n\n").snapshot("hostile-row").press("y");
    assert!(reviewer.app.copied.is_some_and(|text| text.contains(r"\u{1b}[2J") && !text.contains('\x1b')));
}

#[test]
fn every_screen_survives_every_small_size() {
    let mut reviewer = Reviewer::of(hostile(), None);
    for (width, height) in [0, 1, 2, 3, 7, 20, 41].into_iter().flat_map(|w| [0, 1, 3, 6, 10].map(|h| (w, h)))
    {
        reviewer.size = Size { width, height };
        reviewer.press("/雪\x1b\nn雪雪\x1bi\x1bv\x1bV\x1bu\x1b?G\x1b\nG\nG\x1b\x1b\x1b");
        assert_eq!(reviewer.app.screen.title(), "Sessions");
    }
}

#[test]
fn no_run_of_keys_breaks_the_screen() {
    let keys: Vec<char> = "\n\n\n\n\x1b\x1b\t jjkgGhutTwcmMevVrniXsy/?1".chars().collect();
    let (mut reviewer, mut seed) = (Reviewer::of(History::shop(), None), 1_usize);
    for _ in 0..1500 {
        seed = (seed * 48_271) % 0x7fff_ffff;
        reviewer.press(&keys[seed % keys.len()].to_string());
        assert!(!matches!(reviewer.app.flash, Some(Err(_))), "{}", reviewer.screen());
    }
}

/// 20,000 rows in 20 chunks, all still on the server.
fn large() -> History {
    let mut history = History::new();
    history.open(MISMATCH, "import");
    history
        .other("copy", (0..20_000).fold(orders(), |orders, id| orders.insert(&[&id.to_string(), "0", ""])));
    history
}

#[test]
fn a_long_search_goes_in_steps_and_waits_for_a_missing_chunk() {
    let history = large();
    history.keep(history.on_server[..19].to_vec());
    let mut reviewer = Reviewer::of(history, Some(MISMATCH));
    reviewer.press("\n/").app.paste("999");
    assert!(reviewer.sees("not all searched yet").app.screen.is_busy());
    reviewer.press("\njjj").press("M").sees("Not every row has been searched");
    let last = reviewer.history.on_server[19].clone();
    assert!(matches!(reviewer.app.take_requests()[..], [Request::Chunk(digest)] if digest == last.0));
    assert!(!reviewer.app.screen.is_busy());
    reviewer.history.keep(vec![last]);
    reviewer.sees("38 of 20,000 match").sees(">[ ]  inserted  3999");
}

#[test]
fn paging_through_a_large_transaction_opens_only_the_chunks_in_view() {
    let history = large();
    history.keep(vec![history.on_server[0].clone(), history.on_server[19].clone()]);
    let mut reviewer = Reviewer::of(history, Some(MISMATCH));
    reviewer.press("\n").sees("1 of 20,000").press("G").sees("inserted  19999");
    assert!(reviewer.app.take_requests().is_empty());
}
