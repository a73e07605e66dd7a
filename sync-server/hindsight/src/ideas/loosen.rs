//! Stops asking where people always approve, for no more than they were shown.

use std::collections::{BTreeMap, BTreeSet};

use recant_rules::{Subject, quoted};
use recant_shared::gate::{Kind, Outcome};
use recant_shared::suggestion::SuggestionKind;
use recant_shared::text::counted;

use super::{Change, Idea, Promise, Survey, work};
use crate::cedar::{self, All, Reach};
use crate::history::{Act, Part, Reply, Seen};
use crate::{Edit, Phrase};

const FEWEST_APPROVALS: u64 = 30;

/// Approvals count together only if they were about the same work.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Habit<'a> {
    agent: &'a str,
    place: &'a str,
    work: Work<'a>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Work<'a> {
    Sql(BTreeSet<(Kind, &'a str)>),
    /// With its currency.
    Tool(&'a str, &'a str),
}

#[derive(Default)]
struct Answers<'a> {
    approved: u64,
    waved_through: u64,
    /// What was approved with time to read it, by the rule that holds it.
    reach: BTreeMap<String, Reach>,
    is_on_text: bool,
    tool: Option<(&'a Act, u64)>,
}

pub fn ideas(survey: &Survey) -> Vec<Idea> {
    let (history, mut habits) = (survey.decided.history, BTreeMap::<Habit, Answers>::new());
    let refused: BTreeSet<usize> = history.refused.iter().copied().collect();
    let refused = refused.into_iter().map(|act| &history.acts[act]);
    let refused: BTreeSet<Habit> =
        refused.flat_map(|act| [Habit::of(act), Habit::of_text(act)]).flatten().collect();
    for question in
        history.questions.iter().filter(|question| survey.decided.gives(question.act, Outcome::Hold))
    {
        let act = &history.acts[question.act];
        let Some(habit) = Habit::of(act).filter(|habit| !refused.contains(habit)) else { continue };
        let answers = habits.entry(habit).or_default();
        if question.reply != Reply::Approved {
            answers.waved_through += 1;
            continue;
        }
        answers.approved += 1;
        if let Some(call) = act.tool() {
            let holding =
                survey.decided.judgement(question.act).into_iter().flat_map(|judgement| &judgement.rules);
            answers.reach.extend(holding.map(|rule| (rule.clone(), Reach::default())));
            answers.tool = Some((act, answers.tool.map_or(0, |(_, most)| most).max(call.amount)));
        }
        for (rule, part) in holds(survey, act) {
            answers.reach.entry(rule).or_default().add(part);
        }
        answers.is_on_text = act.commits().is_empty();
    }
    // An approval of a statement's text has no rows, so they come from the calls that it let through.
    for (_, act, _) in survey.acts(Seen::went_well) {
        let Some(answers) = Habit::of_text(act).and_then(|habit| habits.get_mut(&habit)) else { continue };
        if answers.is_on_text {
            for (rule, part) in holds(survey, act) {
                answers.reach.entry(rule).and_modify(|reach| reach.add(part));
            }
        }
    }
    habits
        .iter()
        .filter(|(_, answers)| answers.approved >= FEWEST_APPROVALS)
        .map(|(habit, answers)| idea(habit, answers))
        .collect()
}

/// Each part that is held, with each rule that holds it.
fn holds<'a>(survey: &'a Survey, act: &'a Act) -> impl Iterator<Item = (String, Part<'a>)> {
    let (rules, subject) = (survey.decided.terms.rules, Subject { agent: &act.agent, database: &act.place });
    act.parts().flat_map(move |part| {
        let judgement = rules.judge_as(&subject, part.kind, part.facts, part.rows);
        judgement
            .rules
            .into_iter()
            .filter(move |_| judgement.outcome == Outcome::Hold)
            .map(move |rule| (rule, part))
    })
}

fn idea(habit: &Habit, answers: &Answers) -> Idea {
    let (mut edits, mut within) = (Vec::new(), BTreeSet::new());
    for (rule, reach) in &answers.reach {
        for conditions in exceptions(habit, answers, reach) {
            edits.push(Edit::Except { rule: rule.clone(), clause: cedar::clause("unless", &conditions) });
            within.insert(conditions.join(" && "));
        }
    }
    let Habit { agent, place, .. } = *habit;
    let (what, currency) = match &habit.work {
        Work::Sql(writes) => {
            (Vec::from_iter(writes.iter().map(|&(kind, table)| work(kind, Some(table)))).join(" with "), "")
        }
        Work::Tool(name, currency) => (format!("calls to {place}/{name}"), *currency),
    };
    let most_rows = answers.reach.values().map(Reach::most_rows).max().filter(|rows| *rows > 0);
    let bound = most_rows.map(|rows| format!(", up to {}", counted(rows, "row"))).unwrap_or_default();
    let why = Phrase::new(
        "People gave {approvals} for {work} by {agent}, and never denied or undid such work. That leaves out {hasty} given too fast to have been read.",
    );
    Idea {
        kind: SuggestionKind::Loosen,
        subject: super::owned([agent, place, &what, currency]),
        title: format!("Allow {agent}'s {what}{bound}"),
        why: (why.count("approvals", answers.approved, "approval").with("work", &what).with("agent", agent))
            .count("hasty", answers.waved_through, "approval"),
        evidence: answers.approved,
        change: Change::Rules { edits, within: within.into_iter().collect() },
        promise: Promise::Frees,
    }
}

/// The action comes before the context, so that each is valid in a rule that covers tools and SQL alike.
fn exceptions(habit: &Habit, answers: &Answers, reach: &Reach) -> Vec<All> {
    let principal = cedar::agent(habit.agent);
    if let Some((call, most)) = answers.tool.and_then(|(act, most)| act.tool().zip(Some(most))) {
        let scope = [principal, cedar::CALL.to_owned(), format!("resource == {}", cedar::tool(call))];
        let currency = (most > 0).then(|| format!("context.currency == {}", quoted(&call.currency)));
        return vec![
            scope.into_iter().chain([format!("context.amount <= {most}")]).chain(currency).collect(),
        ];
    }
    let scope = [principal, cedar::database(habit.place)];
    reach.conditions(|_, rows| Some(rows)).map(|conditions| [&scope[..], &conditions].concat()).collect()
}

impl<'a> Habit<'a> {
    fn of(act: &'a Act) -> Option<Self> {
        Self::of_parts(act, act.parts())
    }

    fn of_text(act: &'a Act) -> Option<Self> {
        Self::of_parts(act, act.parts_before_running())
    }

    /// Nothing for what no table narrows, such as DO or a command to the server.
    fn of_parts(act: &'a Act, parts: impl Iterator<Item = Part<'a>>) -> Option<Self> {
        let can_narrow = |part: &Part| {
            !matches!(part.kind, Kind::Unknown | Kind::Server | Kind::Tamper | Kind::Database)
                && !part.facts.written.is_empty()
        };
        let work = match act.tool() {
            Some(call) => Work::Tool(&call.name, &call.currency),
            None => {
                let writes: Vec<Part> = parts.filter(|part| !part.kind.changes_nothing()).collect();
                if writes.is_empty() || !writes.iter().all(can_narrow) {
                    return None;
                }
                let tables =
                    |part: Part<'a>| part.facts.written.iter().map(move |table| (part.kind, table.as_str()));
                Work::Sql(writes.into_iter().flat_map(tables).collect())
            }
        };
        Some(Self { agent: &act.agent, place: &act.place, work })
    }
}
