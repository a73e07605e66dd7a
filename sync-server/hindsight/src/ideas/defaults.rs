//! Gives a rule of its own to what keeps being denied for want of one.

use std::collections::BTreeMap;

use recant_rules::Subject;
use recant_shared::gate::{Judgement, Kind, Outcome};
use recant_shared::suggestion::SuggestionKind;

use super::{Change, Idea, Promise, Survey, work};
use crate::cedar::{self, Effect, Reach};
use crate::history::Seen;
use crate::{Edit, Phrase};

const FEWEST_CALLS: u64 = 10;

/// An agent, and a rule's scope for the action and the resource.
type Scope<'a> = (&'a str, String, String);

#[derive(Default)]
struct Fallen {
    what: String,
    calls: u64,
    /// Some call did not run, went wrong, or is of a kind that no condition can narrow.
    is_doubtful: bool,
    reach: Reach,
    /// For a tool.
    most_money: Option<u64>,
}

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    let falls = |judgement: &Judgement| judgement.outcome == Outcome::Deny && judgement.rules.is_empty();
    let (mut all, rules) = (BTreeMap::<Scope, Fallen>::new(), survey.decided.terms.rules);
    for went_well in [true, false] {
        let is_wanted = |call: &Seen| {
            call.went_well() == went_well && survey.decided.judgement(call.act).is_some_and(falls)
        };
        for (_, act, calls) in survey.acts(is_wanted) {
            let mut note =
                |action: String, resource: String, what: String, is_new: bool, fill: &dyn Fn(&mut Fallen)| {
                    let fallen = all
                        .entry((&act.agent, action, resource))
                        .or_insert_with(|| Fallen { what, ..Fallen::default() });
                    fallen.calls += if is_new { calls } else { 0 };
                    fallen.is_doubtful |= !went_well;
                    fill(fallen);
                };
            if let Some(tool) = act.tool() {
                let (resource, what) = (
                    format!("resource == {}", cedar::tool(tool)),
                    format!("calls to {}/{}", tool.server, tool.name),
                );
                note(cedar::CALL.to_owned(), resource, what, true, &|fallen| {
                    fallen.most_money = fallen.most_money.max(Some(tool.amount))
                });
            }
            let (subject, mut kinds) = (Subject { agent: &act.agent, database: &act.place }, Vec::new());
            for part in
                act.parts().filter(|part| falls(&rules.judge_as(&subject, part.kind, part.facts, part.rows)))
            {
                let what = format!("{} in {}", work(part.kind, None), act.place);
                note(
                    cedar::action(part.kind),
                    cedar::database(&act.place),
                    what,
                    !kinds.contains(&part.kind),
                    &|fallen| {
                        fallen.is_doubtful |= !(part.kind.changes_nothing()
                            || part.kind.changes_rows()
                            || part.kind == Kind::Maintenance);
                        fallen.reach.add(part);
                    },
                );
                kinds.push(part.kind);
            }
        }
    }
    all.into_iter()
        .filter(|(_, fallen)| fallen.calls >= FEWEST_CALLS)
        .map(|(scope, fallen)| idea(survey, scope, &fallen))
        .collect()
}

fn idea(survey: &Survey, (agent, action, resource): Scope, fallen: &Fallen) -> Idea {
    let (principal, what) = (cedar::agent(agent), &fallen.what);
    let (id, scope) =
        (cedar::id(survey.decided.terms.rules, &[agent, what]), [&*principal, &action, &resource]);
    let (title, why, change, promise) = if fallen.is_doubtful {
        let rule = cedar::rule(&id, Effect::Deny("This is not this agent's job. Ask a person."), scope, &[]);
        let why = "No rule covers {work} by {agent}, so {calls} fell to the default, which denies with no reason. This rule gives the agent one.";
        (format!("Say why {agent}'s {what} are denied"), why, Change::add(rule), Promise::ChangesNothing)
    } else {
        let of_sql = fallen
            .reach
            .conditions(|kind, rows| kind.changes_rows().then_some(rows))
            .flat_map(|conditions| conditions.into_iter().skip(1));
        let conditions: Vec<String> =
            of_sql.chain(fallen.most_money.map(|amount| format!("context.amount <= {amount}"))).collect();
        let edits =
            vec![Edit::Add(cedar::rule(&id, Effect::Permit, scope, &[cedar::clause("when", &conditions)]))];
        let within = vec![format!("{} && {}", scope.join(" && "), conditions.join(" && "))];
        let why = "No rule covers {work} by {agent}, so {calls} would fall to the default, which denies. They all ran, and nobody undid them.";
        (format!("Permit {agent}'s {what}"), why, Change::Rules { edits, within }, Promise::Frees)
    };
    Idea {
        kind: SuggestionKind::SpellOut,
        subject: vec![agent.to_owned(), action, resource],
        title,
        why: Phrase::new(why).with("work", what).with("agent", agent).count("calls", fallen.calls, "call"),
        evidence: fallen.calls,
        change,
        promise,
    }
}
