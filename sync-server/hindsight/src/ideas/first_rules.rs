//! An agent's first rules: whatever it has not needed so far waits for a person.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use recant_rules::{Rules, quoted};
use recant_shared::gate::Kind;
use recant_shared::id::SessionId;
use recant_shared::suggestion::SuggestionKind;

use super::{Change, Idea, Promise, Survey, owned};
use crate::Phrase;
use crate::cedar::{self, Effect, Reach};
use crate::history::Seen;

const FEWEST_SESSIONS: u64 = 3;
const FEWEST_CALLS: u64 = 20;
/// It also marks the rules as made, so that they are suggested once.
const COMMENT: &str = "// Least privilege, from what it was seen to do:";
const UNSEEN: Effect = Effect::Hold("This agent has not needed this before, so a person approves it.");

#[derive(Default)]
struct Habits<'a> {
    calls: u64,
    databases: BTreeMap<&'a str, Reach>,
    tools: BTreeSet<String>,
}

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    let mut agents: BTreeMap<&str, Habits> = BTreeMap::new();
    for (_, act, calls) in survey.acts(Seen::went_well) {
        let habits = agents.entry(&act.agent).or_default();
        habits.calls += calls;
        habits.tools.extend(act.tool().map(cedar::tool));
        act.parts().for_each(|part| habits.databases.entry(&act.place).or_default().add(part));
    }
    // Tools that are called outside any session have a day for one.
    let occasion = |call: &Seen| survey.decided.history.session(call).ok_or(survey.days_since(call.at));
    let occasions: HashSet<(&str, Result<SessionId, u64>)> = survey
        .calls()
        .filter(|(call, _)| call.went_well())
        .map(|(call, act)| (&*act.agent, occasion(call)))
        .collect();
    let idea = |(agent, habits): (&str, Habits)| {
        let sessions = occasions.iter().filter(|(own, _)| *own == agent).count() as u64;
        let (rules, heading) = (survey.decided.terms.rules, format!("{COMMENT} {}", quoted(agent)));
        if sessions < FEWEST_SESSIONS || habits.calls < FEWEST_CALLS || rules.text().contains(&heading) {
            return None;
        }
        let tables = habits.databases.values().map(|reach| reach.tables().len() as u64).sum();
        let why = Phrase::new(
            "In {sessions}, {agent} made {calls} that went well, using {tables} and {tools}. These rules hold whatever goes beyond that.",
        );
        Some(Idea {
            kind: SuggestionKind::FirstRules,
            subject: owned([agent]),
            title: format!("Keep {agent} to what it has needed"),
            why: (why.count("sessions", sessions, "session").with("agent", agent).count(
                "calls",
                habits.calls,
                "call",
            ))
            .count("tables", tables, "table")
            .count("tools", habits.tools.len() as u64, "tool"),
            evidence: sessions,
            change: Change::add(format!("{heading}\n{}", habits.rules(agent, rules).join("\n\n"))),
            promise: Promise::Spares,
        })
    };
    agents.into_iter().filter_map(idea).collect()
}

impl Habits<'_> {
    fn rules(&self, agent: &str, existing: &Rules) -> Vec<String> {
        let principal = cedar::agent(agent);
        let within = |(database, reach): (&&str, &Reach)| {
            let bound = |kind: Kind, rows| kind.changes_rows().then(|| cedar::rounded_up(rows));
            let needs =
                reach.conditions(bound).filter(|conditions| conditions[0] != cedar::action(Kind::Session));
            let clauses = [vec![cedar::action(Kind::Session)]].into_iter().chain(needs);
            let clauses: Vec<String> =
                clauses.map(|conditions| cedar::clause("unless", &conditions)).collect();
            let id = cedar::id(existing, &[agent, "in", database]);
            cedar::rule(&id, UNSEEN, [&principal, "action", &cedar::database(database)], &clauses)
        };
        let databases = self.databases.keys().map(|database| format!("Database::{}", quoted(database)));
        // A set holds one type of thing.
        let known = [Vec::from_iter(databases), Vec::from_iter(self.tools.iter().cloned())];
        let known = known.into_iter().filter(|resources| !resources.is_empty());
        let clauses: Vec<String> = known
            .map(|resources| {
                cedar::clause("unless", &[format!("resource in {}", cedar::set(resources.into_iter()))])
            })
            .collect();
        let elsewhere = cedar::rule(
            &cedar::id(existing, &[agent, "elsewhere"]),
            UNSEEN,
            [&principal, "action", "resource"],
            &clauses,
        );
        self.databases.iter().map(within).chain([elsewhere]).collect()
    }
}
