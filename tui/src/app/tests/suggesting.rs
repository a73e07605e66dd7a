//! Clearing the suggestions with no server.

use recant_shared::gate::{Outcome, OutcomeChange, Outcomes, People, Replay};
use recant_shared::id::{Digest, SuggestionId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::suggestion::{Answer, Proof, Proposal, Stage, Suggestion, SuggestionKind};

use super::history::History;
use super::reviewer::Reviewer;

const DIFF: &str = "--- version 1\n+++ suggested\n@@ -9,1 +9,4 @@\n // An example.\n+@id(\"claude-update-orders\")\n+@hold\n\
    +forbid (principal == Agent::\"claude\", action == Action::\"update\", resource)\n+when { context.rows > 3 };\n";

fn suggested(number: u8, title: &str) -> Event {
    let (rules, people) = (vec!["claude-update-orders".into()], People { undone: 1, ..People::default() });
    let change = OutcomeChange {
        from: Outcome::Allow,
        to: Outcome::Hold,
        rules,
        budget: false,
        calls: 1,
        people,
        samples: vec![],
    };
    let suggestion = Suggestion {
        kind: SuggestionKind::Tighten,
        title: title.into(),
        why: "In 1 session, a person undid the work of claude.".into(),
        ai_wording: Some("In 1 session, someone reversed the work of claude.".into()),
        evidence: 1,
        diff: DIFF.into(),
        proposal: Proposal::Rules(String::new()),
        replay: Replay {
            against: 1,
            sessions: 4,
            calls: 1240,
            changed: 1,
            before: Outcomes { allow: 1238, hold: 2, deny: 0 },
            after: Outcomes { allow: 1237, hold: 3, deny: 0 },
            changes: vec![change],
            freed: 0,
            cannot_tell: 0,
            unrecorded: 0,
            unmeasured: 0,
            digest: Digest::ZERO,
        },
        proof: Some(Proof::Proved { within: vec![] }),
    };
    Event::Suggested { id: SuggestionId([number; 8]), suggestion: suggestion.into() }
}

fn reviewer() -> Reviewer {
    let mut history = History::new();
    for (number, title) in
        (1..).zip(["Hold claude's updates of orders past 3 rows", "Second \u{1b}[2J\u{202e}", "Third"])
    {
        history.log(suggested(number, title));
    }
    Reviewer::of(history, None)
}

#[test]
fn each_decision_leaves_the_next_suggestion_under_the_cursor() {
    let mut reviewer = reviewer();
    reviewer.sees("3 Suggestions(3)").press("3").snapshot("suggestions").press("\n").snapshot("suggestion");
    reviewer.press("a").sees(">open       tighten     Second").sees("Suggestions(2)");
    reviewer.press("d\n").sees("needs a reason").press("noise\n").sees(">open       tighten     Third");
    reviewer
        .press("z")
        .sees("3 pending")
        .press("gp")
        .sees("has not heard yet")
        .press("a")
        .sees("decided already");
    let answers: Vec<_> =
        reviewer.history.store.pending_answers().unwrap().into_iter().map(|sent| sent.answer).collect();
    assert!(
        matches!(&answers[..], [Answer::Accept { edited: None }, Answer::Reject { reason }, Answer::Snooze { .. }] if reason == "noise")
    );
}

#[test]
fn a_decision_on_what_was_withdrawn_meanwhile_is_shown_as_refused_until_it_is_forgotten() {
    let mut reviewer = reviewer();
    reviewer.press("3a");
    let sent = reviewer.history.store.pending_answers().unwrap().remove(0);
    reviewer.history.log(Event::SuggestionMoved {
        id: sent.suggestion,
        stage: Stage::Withdrawn,
        by: None,
        decision: None,
    });
    reviewer.history.store.park_answer(sent.id, &Problem::new(Code::NotFound, "It was withdrawn.")).unwrap();
    reviewer
        .sees("1 rejected")
        .press("g")
        .sees(">REFUSED")
        .sees("It was withdrawn.")
        .press("X")
        .sees("1 of 2");
}
