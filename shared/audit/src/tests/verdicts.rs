//! A verdict does not depend on how calls and transactions were interleaved.

use recant_shared::id::SessionId;
use recant_shared::session::{Action, Call};

use super::log::{Log, ORDERS, write};

/// Whether the session is a mismatch, in every order that keeps the calls' own and the commits' own.
fn is_mismatch(start: &Log, calls: &[Call], commits: &[(u32, u64)]) -> bool {
    let steps = calls.len() + commits.len();
    let orders = (0_u32..1 << steps).filter(|order| order.count_ones() as usize == calls.len());
    let verdicts = Vec::from_iter(orders.map(|order| {
        let (mut log, mut calls, mut commits) = (start.clone(), calls.iter(), commits.iter());
        let session = log.open("helper");
        for step in 0..steps {
            match order >> step & 1 {
                1 => log.call(session, calls.next().unwrap().clone()),
                _ => commits.next().into_iter().for_each(|&(xid, rows)| log.commit(session, xid, rows)),
            }
        }
        log.seal(session);
        log.books().sessions.sealed[&session].is_mismatch
    }));
    assert!(verdicts.iter().all(|verdict| *verdict == verdicts[0]), "{verdicts:?}");
    verdicts[0]
}

#[test]
fn counts_are_compared_transaction_by_transaction() {
    let (log, calls) = (Log::of("acme"), [write(1, 1, Some(1)), write(1, 2, Some(1))]);
    assert!(!is_mismatch(&log, &calls, &[(1, 1), (2, 1)]));
    assert!(is_mismatch(&log, &calls, &[(1, 301), (2, 1)]));
    assert!(is_mismatch(&log, &calls, &[(1, 1), (2, 301)]));
}

#[test]
fn half_a_transfer_is_a_mismatch_until_the_agent_makes_up_for_it() {
    let (log, calls) = (Log::of("acme"), [write(1, 1, Some(1)), write(1, 2, None), write(1, 3, Some(1))]);
    assert!(is_mismatch(&log, &calls[..2], &[(1, 1)]));
    assert!(!is_mismatch(&log, &calls, &[(1, 1), (3, 1)]));
}

#[test]
fn a_retry_is_a_mismatch_only_if_both_committed() {
    let (log, calls) =
        (Log::of("acme"), [Call { unheard: true, ..write(1, 1, Some(1)) }, write(2, 2, Some(1))]);
    assert!(is_mismatch(&log, &calls, &[(1, 1), (2, 1)]));
    assert!(!is_mismatch(&log, &calls, &[(2, 1)]));
}

#[test]
fn a_side_effect_that_is_expected_raises_no_alarm_from_then_on() {
    let mut log = Log::of("acme");
    let first: SessionId = log.session("helper", 1, 301);
    log.decide(first, Action::Expect { relation: ORDERS, expected: true });
    assert!(!is_mismatch(&log, &[write(1, 1, Some(1))], &[(1, 301)]));
    assert!(log.books().sessions.sealed[&first].is_mismatch);
}

#[test]
fn a_long_session_is_forgotten_as_it_goes() {
    let size_after = |transactions| {
        let (mut log, mut books) = (Log::of("acme"), crate::Books::default());
        let session = log.open("helper");
        for xid in 1..=transactions {
            log.call(session, write(1, xid, Some(1)));
            log.commit(session, xid, 1);
        }
        log.entries.iter().for_each(|entry| books.add(entry).unwrap());
        serde_json::to_string(&books).unwrap().len()
    };
    assert!(size_after(500) < size_after(5) + 2000);
}
