//! What a replay reports.

use recant_shared::gate::{Budget, Meter, Outcome, People};
use recant_shared::tool::{Fate, Obstacle};

use super::log::{Log, Work, read, starter_with, update};
use crate::Edit;

const NO_CARTS: &str = r#"@id("no-carts") forbid (principal, action, resource is Database) when { context.tables.contains("carts") };"#;
const NOT_FOR_KIM: &str = r#"@id("not-kim") forbid (principal, action == Action::"call", resource)
    when { context.amount > 100 && context.arguments.hasTag("to") && context.arguments.getTag("to") == "kim" };"#;

#[test]
fn a_change_comes_with_what_people_decided_and_the_same_inputs_give_the_same_digest() {
    let (mut log, starter) = (Log::new(), starter_with(""));
    log.open("bot").ask(update("carts", 150), 9, true).run(update("orders", 1));
    log.open("bot").run(Work { more: 200, ..update("carts", 1) }).undo();
    let replay = log.replay(&starter, &starter_with(NO_CARTS));
    let [change] = &replay.changes[..] else { panic!("{replay:?}") };
    assert_eq!(
        (change.from, change.to, change.calls, change.samples[0].rows),
        (Outcome::Hold, Outcome::Deny, 2, Some(201))
    );
    assert_eq!(change.people, People { approved: 1, denied: 0, undone: 1, mismatched: 1 });

    assert_eq!(replay, log.replay(&starter, &starter_with(NO_CARTS)));
    assert_ne!(replay.digest, log.replay(&starter, &starter_with(&format!("{NO_CARTS} // Why."))).digest);
    assert_ne!(replay.digest, log.run(read("orders")).replay(&starter, &starter_with(NO_CARTS)).digest);
}

#[test]
fn a_denial_or_an_undo_counts_as_freed_however_old_it_is() {
    let (mut log, starter) = (Log::new(), starter_with(""));
    log.open("bot")
        .ask(update("carts", 150), 9, false)
        .open("bot")
        .run(update("carts", 160))
        .undo()
        .wait(90 * 86_400);
    let lax = Edit::apply_all(&[Edit::Remove { rule: "many-rows".into() }], &starter).unwrap();
    let replay = log.replay(&starter, &lax);
    assert_eq!((replay.calls, replay.freed), (0, 2));
    log.open("bot").run_unrecorded(update("carts", 170)).undo();
    assert_eq!(log.replay(&starter, &lax).freed, 3);
}

#[test]
fn budgets_are_counted_again_in_order_and_a_denied_call_spends_nothing() {
    let mut log = Log::new();
    log.budgets = vec![Budget { agent: None, meter: Meter::Rows, amount: 10, window_seconds: 60 }];
    log.open("bot").run(update("carts", 8)).run(update("orders", 8)).wait(60).run(update("orders", 8));
    let replay = log.replay(&starter_with(""), &starter_with(NO_CARTS));
    let changes: Vec<_> =
        replay.changes.iter().map(|change| (change.from, change.to, change.budget)).collect();
    assert_eq!(changes, [(Outcome::Allow, Outcome::Deny, false), (Outcome::Deny, Outcome::Allow, true)]);
    assert_eq!((replay.before.allow, replay.after.allow), (2, 2));
}

#[test]
fn a_call_cannot_be_told_only_if_a_rule_needs_arguments_that_are_gone() {
    let mut log = Log::new();
    log.open("bot").refund(500, r#"{"to": "kim"}"#, Fate::Succeeded).refund(
        50,
        r#"{"to": "kim"}"#,
        Fate::Succeeded,
    );
    let counts = |log: &Log| {
        let replay = log.replay(&starter_with(""), &starter_with(NOT_FOR_KIM));
        (replay.calls, replay.changed, replay.cannot_tell)
    };
    assert_eq!(counts(&log), (2, 1, 0));
    log.is_expired = true;
    assert_eq!(counts(&log), (1, 0, 1));

    log.refund(500, r#"{"to": "kim"}"#, Fate::Refused(Obstacle::TurnedDown)).deny_it();
    let lax =
        Edit::apply_all(&[Edit::Remove { rule: "tools-that-write".into() }], &starter_with("")).unwrap();
    assert_eq!(log.replay(&starter_with(NOT_FOR_KIM), &lax).freed, 1);
}
