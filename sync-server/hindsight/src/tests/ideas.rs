//! Each kind of suggestion, and the evidence just short of it.

use recant_rules::{Rules, STARTER, Subject};
use recant_shared::gate::{Budget, Kind, Meter, Outcome};
use recant_shared::suggestion::{Proposal, Suggestion, SuggestionKind};
use recant_shared::tool::Fate;

use super::log::{Log, Work, read, starter_with, update};
use crate::{AgentKey, Edit};

fn found(log: &Log, rules: &Rules, kind: SuggestionKind) -> Vec<Suggestion> {
    log.findings(rules)
        .into_iter()
        .map(|finding| finding.suggestion)
        .filter(|found| found.kind == kind)
        .collect()
}

fn titles(log: &Log, rules: &Rules, kind: SuggestionKind) -> Vec<String> {
    found(log, rules, kind).into_iter().map(|found| found.title).collect()
}

fn starter_without(rule: &str) -> Rules {
    Edit::apply_all(&[Edit::Remove { rule: rule.into() }], &starter_with("")).unwrap()
}

/// What the only suggestion of this kind would make of each piece of work. It must only add lines.
#[track_caller]
fn outcomes<const N: usize>(
    log: &Log,
    base: &Rules,
    kind: SuggestionKind,
    work: [(&str, Work); N],
) -> [Outcome; N] {
    let found = found(log, base, kind);
    let [Suggestion { proposal: Proposal::Rules(text), .. }] = &found[..] else { panic!("{found:?}") };
    let mut lines = text.lines();
    assert!(
        base.text()
            .lines()
            .all(|kept| lines.any(|line| line.trim_end_matches(';') == kept.trim_end_matches(';'))),
        "{text}"
    );
    let draft = Rules::parse(text).unwrap();
    work.map(|(agent, work)| {
        draft
            .judge_transaction(&Subject { agent, database: "shop" }, &[work.facts()], &work.measured())
            .outcome
    })
}

#[test]
fn one_undone_session_gives_the_rule_that_would_have_held_it_and_spares_the_usual() {
    let (mut log, starter) = (Log::new(), starter_with(""));
    log.open("bot").run_often(5, update("orders", 3));
    assert!(log.findings(&starter).is_empty());
    log.open("bot").run(update("carts", 1)).run(update("orders", 40)).undo();
    let work = [
        ("bot", update("orders", 40)),
        ("bot", update("orders", 3)),
        ("bot", update("carts", 1)),
        ("other", update("orders", 40)),
    ];
    assert_eq!(
        outcomes(&log, &starter, SuggestionKind::Tighten, work),
        [Outcome::Hold, Outcome::Allow, Outcome::Allow, Outcome::Allow]
    );

    // A rule that would mostly hold good work is not borne out.
    log.open("bot").run_often(9, update("orders", 40));
    assert!(found(&log, &starter, SuggestionKind::Tighten).is_empty());
}

#[test]
fn a_loosening_takes_thirty_considered_approvals_and_no_denial_and_goes_no_further_than_they_did() {
    let (mut log, starter, usual) = (Log::new(), starter_with(""), update("orders", 150));
    log.open("bot").approve_often(29, usual, 2).approve_often(9, update("orders", 900), 1);
    assert!(found(&log, &starter, SuggestionKind::Loosen).is_empty());
    log.ask(usual, 5, true);
    let beyond = [update("orders", 151), update("carts", 150), Work { kind: Kind::Delete, ..usual }];
    let work = [("bot", usual), ("other", usual), ("bot", beyond[0]), ("bot", beyond[1]), ("bot", beyond[2])];
    assert_eq!(
        outcomes(&log, &starter, SuggestionKind::Loosen, work),
        [Outcome::Allow, Outcome::Hold, Outcome::Hold, Outcome::Hold, Outcome::Hold]
    );
    log.ask(update("orders", 5000), 5, false);
    assert!(found(&log, &starter, SuggestionKind::Loosen).is_empty());
}

#[test]
fn a_hold_on_the_text_is_loosened_for_the_rows_that_the_approved_calls_changed() {
    let rules =
        starter_with(r#"@id("orders") @hold forbid (principal, action == Action::"update", resource);"#);
    let mut log = Log::new();
    log.holds_text = true;
    log.open("bot").approve_often(30, update("orders", 4), 5);
    let work = [("bot", update("orders", 4)), ("bot", update("orders", 5))];
    assert_eq!(outcomes(&log, &rules, SuggestionKind::Loosen, work), [Outcome::Allow, Outcome::Hold]);
}

#[test]
fn an_agent_cannot_earn_a_permit_with_transactions_that_were_stopped_at_their_commit() {
    let (mut log, rules) = (Log::new(), starter_without("writes"));
    (0..10).fold(log.open("bot"), |log, _| log.fail_to_commit(update("orders", 90)));
    assert_eq!(titles(&log, &rules, SuggestionKind::SpellOut), ["Say why bot's updates in shop are denied"]);
}

#[test]
fn first_rules_hold_what_an_agent_has_not_needed_whatever_it_is_called() {
    let (mut log, starter, agent) = (Log::new(), starter_with(""), "bot\", action, resource); // {why}");
    for _ in 0..3 {
        assert!(found(&log, &starter, SuggestionKind::FirstRules).is_empty());
        log.open(agent).run_often(9, read("customers")).run(update("orders", 3));
    }
    let work = [
        read("customers"),
        update("orders", 5),
        update("orders", 6),
        read("salaries"),
        update("customers", 1),
    ];
    let expected = [Outcome::Allow, Outcome::Allow, Outcome::Hold, Outcome::Hold, Outcome::Hold];
    assert_eq!(
        outcomes(&log, &starter, SuggestionKind::FirstRules, work.map(|work| (agent, work))),
        expected
    );
    assert!(found(&log, &starter, SuggestionKind::FirstRules)[0].why.contains("// {why} made 30 calls"));
}

#[test]
fn what_falls_to_the_default_is_permitted_if_it_went_well_and_is_otherwise_given_a_reason() {
    let (mut log, rules) = (Log::new(), starter_without("writes"));
    log.open("bot").run_often(10, update("orders", 2));
    let work = [("bot", update("orders", 2)), ("bot", update("orders", 3)), ("bot", update("carts", 1))];
    assert_eq!(
        outcomes(&log, &rules, SuggestionKind::SpellOut, work),
        [Outcome::Allow, Outcome::Deny, Outcome::Deny]
    );
    assert!(found(&log, &rules, SuggestionKind::Advice).is_empty());
    (0..10).fold(&mut log, |log, _| log.refuse(update("orders", 2)));
    assert_eq!(titles(&log, &rules, SuggestionKind::SpellOut), ["Say why bot's updates in shop are denied"]);
    assert_eq!(titles(&log, &rules, SuggestionKind::Advice), ["Look into why bot is mostly denied"]);
}

#[test]
fn a_budget_is_brought_nearer_to_what_is_spent_but_not_to_a_runaway() {
    let (mut log, starter) = (Log::new(), starter_with(""));
    (0..7).fold(log.open("bot"), |log, _| log.run_often(4, read("orders")).wait(3600));
    let mut resized = |amount| {
        log.budgets = vec![Budget { agent: None, meter: Meter::Calls, amount, window_seconds: 60 }];
        let amount = |found: &Suggestion| {
            if let Proposal::Budget { amount, .. } = found.proposal { amount } else { 0 }
        };
        found(&log, &starter, SuggestionKind::Budget).first().map(amount)
    };
    assert_eq!([1, 3, 4, 1000].map(&mut resized), [None, Some(4), None, Some(10)]);
}

#[test]
fn writes_that_nothing_checks_are_held_once_one_is_in_doubt() {
    let (mut log, rules) = (Log::new(), starter_without("tools-that-write"));
    log.open("bot").refund(100, "{}", Fate::Succeeded);
    assert!(log.findings(&rules).is_empty());
    log.refund(100, "{}", Fate::Interrupted);
    assert_eq!(
        titles(&log, &rules, SuggestionKind::Evidence),
        ["Hold writes on billing that are not read back"]
    );
}

#[test]
fn permits_and_scopes_are_unused_only_after_two_weeks() {
    let (mut log, starter) = (Log::new(), starter_with(""));
    let made_at = log.now;
    log.keys =
        ["bot-key", "idle"].map(|name| AgentKey { name: name.into(), may_write: true, made_at }).into();
    log.open("bot").run_often(100, read("orders")).wait(13 * 86_400);
    assert!(log.findings(&starter).is_empty());
    let titles = titles(log.wait(86_400), &starter, SuggestionKind::Unused);
    let permits =
        ["writes", "upkeep", "with-approval", "tools"].map(|id| format!("Remove the unused permit {id}"));
    assert_eq!(
        titles,
        [&permits[..], &["Give bot-key a key that only reads".into(), "Revoke the unused key idle".into()]]
            .concat()
    );
}

#[test]
fn a_persons_edit_can_be_put_on_top_of_another_change() {
    let edited = STARTER.replace("context.rows > 100", "context.rows > 250");
    let other = starter_with("\n@id(\"more\") permit (principal, action, resource);\n");
    let both = Edit::apply_all(&[Edit::between(STARTER, &edited)], &other).unwrap();
    assert_eq!(both.text(), other.text().replace("context.rows > 100", "context.rows > 250"));
    assert!(Edit::apply_all(&[Edit::between(STARTER, &edited)], &both).is_none());
}
