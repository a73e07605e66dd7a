//! The statuses that are easy to get too kindly.

use recant_shared::api::{Safeguards, Settings};
use recant_shared::gate::{Danger, RulesStep, Safety};
use recant_shared::id::{KeyId, PersonId};
use recant_shared::ledger::Event;
use recant_shared::session::{Action, Gap};
use recant_shared::team::{Role, Scope, TeamChange};

use super::log::{Log, public};
use crate::readiness::Readiness;
use crate::readiness::Status::{CannotTell, InPlace, NotApplicable, NotSetUp, Partly};

#[test]
fn every_answer_has_evidence_and_what_falls_short_has_a_next_step() {
    for log in [Log::of("acme"), Log::eventful(["acme", "helper", "web"])] {
        let answers = Readiness::of(&log.books(), log.period()).unwrap().answers;
        assert!(answers.len() >= 24);
        for answer in answers {
            assert!(
                !answer.evidence.is_empty() && !answer.owasp.is_empty() && !answer.nist.is_empty(),
                "{answer:?}"
            );
            assert_eq!(
                answer.next_step.is_none(),
                matches!(answer.status, InPlace | NotApplicable),
                "{answer:?}"
            );
            assert!(answer.records.iter().all(|position| *position < log.entries.len() as u64));
        }
    }
}

#[test]
fn rules_that_only_observe_are_not_in_place() {
    let mut log = Log::of("acme");
    log.examine(1, |_| Safety::Proved);
    log.add(Event::SettingsChanged {
        settings: Settings { second_person: true, ..Settings::default() },
        by: "owner".into(),
    });
    let statuses = |log: &Log| {
        ["enforcement", "default-deny", "row-limit", "second-person", "approval-expiry"]
            .map(|id| log.status(id))
    };
    assert_eq!(statuses(&log), [NotSetUp; 5]);
    let mut observed = log.clone();
    log.enforce();
    assert_eq!(statuses(&log), [InPlace; 5]);

    observed.session("helper", 1, 1);
    observed.enforce();
    assert_eq!(statuses(&observed), [Partly; 5]);
    observed.wait_hours(92 * 24);
    assert_eq!(statuses(&observed), [InPlace; 5]);
}

#[test]
fn default_deny_is_in_place_only_as_proved_of_the_text_in_force() {
    let mut log = Log::of("acme");
    log.enforce();
    assert_eq!(log.status("default-deny"), CannotTell);
    log.examine(1, |_| Safety::Probed);
    assert_eq!(log.status("default-deny"), Partly);
    assert!(log.answer("default-deny").evidence[0].starts_with("Only probed"));
    log.examine(1, |_| Safety::Proved);
    assert_eq!(log.status("default-deny"), InPlace);
    log.rules(RulesStep::Applied, 2);
    assert_eq!(log.status("default-deny"), CannotTell);
    log.examine(2, |danger| {
        if danger == Danger::Truncate { Safety::Counterexample("this call".into()) } else { Safety::Proved }
    });
    assert_eq!([log.status("default-deny"), log.status("row-limit")], [NotSetUp, InPlace]);
    assert_eq!(
        log.answer("default-deny").evidence[0],
        "The rules allow a TRUNCATE unasked. For example: this call."
    );
}

#[test]
fn no_coverage_and_undeclared_writers_are_never_in_place() {
    let (mut log, both) = (Log::of("acme"), |log: &Log| [log.status("coverage"), log.status("side-doors")]);
    let mut unwatched = log.clone();
    unwatched.wait_hours(1);
    assert_eq!(both(&unwatched), [NotSetUp, CannotTell]);

    let standing = log.open("");
    log.wait_hours(10);
    assert_eq!(both(&log), [InPlace, InPlace]);
    log.bypass(Some(("app", "web")));
    assert_eq!(both(&log), [InPlace, NotSetUp]);
    log.declare("app", Some("cron"), true);
    assert_eq!(log.status("side-doors"), NotSetUp);
    log.declare("app", None, true);
    assert_eq!(log.status("side-doors"), InPlace);

    let [mut unstamped, mut withdrawn, mut lost] = [(); 3].map(|()| log.clone());
    unstamped.bypass(None);
    withdrawn.declare("app", None, false);
    lost.add(Event::GapFound { session: standing, gap: Gap::CaptureLost { cause: "slot".into() } });
    assert_eq!(
        [unstamped, withdrawn, lost].map(|log| log.status("side-doors")),
        [Partly, NotSetUp, CannotTell]
    );

    let overlapping = log.open("helper");
    log.wait_hours(5);
    log.seal(standing);
    log.wait_hours(5);
    log.seal(overlapping);
    log.wait_hours(20);
    assert_eq!(both(&log), [Partly, CannotTell]);
    assert_eq!(log.answer("coverage").evidence, ["shop was watched for 49.9% of the time."]);
}

#[test]
fn a_mismatch_waits_until_it_is_reviewed_or_stays_undone() {
    let mut log = Log::of("acme");
    log.session("helper", 1, 1);
    assert_eq!(log.status("mismatches"), NotApplicable);
    let session = log.session("helper", 1, 301);
    assert_eq!(log.status("mismatches"), NotSetUp);
    let undo = log.undo(session);
    assert_eq!(log.status("mismatches"), InPlace);
    log.undo(undo);
    log.wait_hours(200 * 24);
    log.add(Event::SessionExpired { session });
    assert_eq!(log.status("mismatches"), NotSetUp);
    log.decide(session, Action::Reviewed { reviewed: true });
    assert_eq!(log.status("mismatches"), NotApplicable);
}

#[test]
fn keys_age_and_end_with_their_makers_role() {
    let (mut log, key, maker) = (Log::of("acme"), KeyId([5; 8]), PersonId([3; 8]));
    let expires_at = "2027-01-01T00:00:00Z".parse().unwrap();
    log.team(TeamChange::KeyCreated {
        key,
        name: "ci".into(),
        scope: Scope::SqlRead,
        database: None,
        maker,
        expires_at,
    });
    assert_eq!(log.status("key-rotation"), InPlace);
    log.wait_hours(91 * 24);
    assert_eq!(log.status("key-rotation"), NotSetUp);
    log.team(TeamChange::KeyRotated { key, maker, overlap_seconds: 0, expires_at });
    assert_eq!(log.status("key-rotation"), InPlace);
    log.team(TeamChange::RoleChanged { person: maker, role: Role::Viewer });
    assert_eq!(log.status("keys"), NotApplicable);
}

#[test]
fn values_kept_too_long_and_a_revoked_signer_show() {
    let mut log = Log::of("acme");
    let (session, from) = (log.session("helper", 1, 1), log.now);
    log.wait_hours(32 * 24);
    assert_eq!(log.status("retention"), Partly);
    log.add(Event::SessionExpired { session });
    log.rotate(2);
    assert_eq!([log.status("retention"), log.status("integrity")], [InPlace; 2]);
    log.add(Event::SigningKeyRevoked { key: public(1), from, by: "owner".into() });
    assert_eq!(log.status("integrity"), Partly);
}

#[test]
fn a_safeguard_that_was_switched_on_afterwards_is_only_partly_in_place() {
    let mut log = Log::eventful(["acme", "helper", "web"]);
    log.team(TeamChange::SafeguardsChanged {
        safeguards: Safeguards { ssh_confirmation: true, undo_second_person: true },
    });
    let both = |log: &Log| [log.status("confirmation"), log.status("undo-second-person")];
    assert_eq!(both(&log), [Partly; 2]);
    log.wait_hours(92 * 24);
    assert_eq!(both(&log), [InPlace; 2]);
}
