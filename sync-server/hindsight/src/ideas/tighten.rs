//! The rule that would have held a transaction which mismatched or was undone.

use std::collections::{BTreeMap, BTreeSet};

use recant_rules::quoted;
use recant_shared::gate::{Kind, Outcome};
use recant_shared::id::SessionId;
use recant_shared::suggestion::SuggestionKind;
use recant_shared::text::counted;

use super::{Change, Idea, Promise, Survey, owned, work};
use crate::Phrase;
use crate::cedar::{self, Effect};
use crate::history::{Act, Seen};

/// The largest thing that a transaction did.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Culprit<'a> {
    agent: &'a str,
    database: &'a str,
    kind: Kind,
    table: Option<&'a str>,
}

#[derive(Default)]
struct Trouble {
    sessions: BTreeSet<Option<SessionId>>,
    rows: BTreeSet<u64>,
    was_undone: bool,
    was_mismatch: bool,
}

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    let mut by_session: BTreeMap<_, Vec<(&Seen, &Act)>> = BTreeMap::new();
    for (call, act) in survey.calls().filter(|(call, act)| call.went_wrong() && act.tool().is_none()) {
        by_session.entry(survey.decided.history.session(call)).or_default().push((call, act));
    }
    let mut troubles: BTreeMap<Culprit, Trouble> = BTreeMap::new();
    for (session, mut calls) in by_session {
        // An undo takes back a session's ordinary work too. A mismatch, or else size, shows what it was for.
        let largest = calls.iter().map(|(_, act)| act.rows()).max().flatten();
        let has_mismatch = calls.iter().any(|(call, _)| call.mismatched);
        calls.retain(|(call, act)| if has_mismatch { call.mismatched } else { act.rows() == largest });
        for (call, act) in
            calls.into_iter().filter(|(call, _)| survey.decided.gives(call.act, Outcome::Allow))
        {
            let Some(culprit) = Culprit::of(act) else { continue };
            let trouble = troubles.entry(culprit).or_default();
            trouble.sessions.insert(session);
            trouble.rows.insert(act.rows().unwrap_or(0));
            trouble.was_undone |= call.undone;
            trouble.was_mismatch |= call.mismatched;
        }
    }
    let kept: Vec<&Act> = survey.acts(|call| !call.went_wrong()).map(|(_, act, _)| act).collect();
    troubles.into_iter().map(|(culprit, trouble)| idea(survey, culprit, &trouble, &kept)).collect()
}

fn idea(survey: &Survey, culprit: Culprit, trouble: &Trouble, kept: &[&Act]) -> Idea {
    let Culprit { agent, database, kind, table } = culprit;
    let [fewest, most] = [trouble.rows.first(), trouble.rows.last()].map(|rows| rows.copied().unwrap_or(0));
    let usual = kept
        .iter()
        .filter(|act| culprit.is_in(act))
        .filter_map(|act| act.rows())
        .filter(|rows| *rows < fewest)
        .max();
    // With a bound, even of none, it is held at the commit, where the approver sees the rows.
    let bound = (fewest > 0).then_some(usual.unwrap_or(0));
    let conditions: Vec<String> =
        (table.iter().map(|table| format!("context.written.contains({})", quoted(table))))
            .chain(bound.map(|rows| format!("context.rows > {rows}")))
            .collect();
    let rule = cedar::rule(
        &cedar::id(survey.decided.terms.rules, &[agent, kind.name(), table.unwrap_or(database)]),
        Effect::Hold("A change like this went wrong before, so a person approves it."),
        [&cedar::agent(agent), &cedar::action(kind), &cedar::database(database)],
        &Vec::from_iter((!conditions.is_empty()).then(|| cedar::clause("when", &conditions))),
    );
    let (work, sessions) = (work(kind, table), trouble.sessions.len() as u64);
    let why = Phrase::new(match (trouble.was_mismatch, trouble.was_undone) {
        (true, true) => {
            "In {sessions}, what {agent} changed differed from what it was told, and a person undid it. That took in {work} and up to {rows} at once, which the rules allow."
        }
        (true, false) => {
            "In {sessions}, what {agent} changed differed from what it was told. That took in {work} and up to {rows} at once, which the rules allow."
        }
        (false, _) => {
            "In {sessions}, a person undid the work of {agent}. Its largest part took in {work} and up to {rows} at once, which the rules allow."
        }
    });
    let past = usual.map(|rows| format!(" past {}", counted(rows, "row"))).unwrap_or_default();
    Idea {
        kind: SuggestionKind::Tighten,
        subject: owned([agent, database, kind.name(), table.unwrap_or_default()]),
        title: format!("Hold {agent}'s {work}{past}"),
        why: why
            .count("sessions", sessions, "session")
            .with("agent", agent)
            .with("work", &work)
            .count("rows", most, "row"),
        evidence: sessions,
        change: Change::add(rule),
        promise: Promise::Stops,
    }
}

impl<'a> Culprit<'a> {
    fn of(act: &'a Act) -> Option<Self> {
        let changes = act.commits().iter().flat_map(|commit| &commit.changes);
        let (kind, table) = match changes.max_by_key(|change| change.rows) {
            Some(change) => (change.kind, Some(&change.table.name).filter(|name| !name.is_empty())),
            None => act
                .parts()
                .find(|part| !part.kind.changes_nothing())
                .map(|part| (part.kind, part.facts.written.first()))?,
        };
        Some(Self { agent: &act.agent, database: &act.place, kind, table: table.map(String::as_str) })
    }

    fn is_in(self, act: &Act) -> bool {
        let names_it =
            |written: &[String]| self.table.is_none_or(|table| written.iter().any(|own| own == table));
        (&*act.agent, &*act.place) == (self.agent, self.database)
            && act.parts().any(|part| part.kind == self.kind && names_it(&part.facts.written))
    }
}
