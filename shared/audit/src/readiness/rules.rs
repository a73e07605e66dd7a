//! What the rules stop.

use recant_shared::gate::Danger;
use recant_shared::text::{counted, grouped};

use super::Status;
use super::scene::{Found, Scene, enumerated};
use crate::books::{Decided, Figure, Safe};

pub fn enforcement(scene: &Scene) -> Found {
    let calls = |wanted: &[Decided]| {
        scene.figures.total(|figure| matches!(figure, Figure::Calls(_, decided) if wanted.contains(&decided)))
    };
    let found = if scene.is_enforced() {
        let [allowed, held, denied] =
            [Decided::Allowed, Decided::Held, Decided::Denied].map(|decided| calls(&[decided]));
        Found::new(Status::InPlace)
            .lists(scene.setup.rules, |rules| {
                (format!("Version {} of the rules is enforced.", rules.it.version), Some(rules.position))
            })
            .says(format!(
                "They allowed {}, held {} and denied {}.",
                counted(allowed.number, "call"),
                grouped(held.number),
                grouped(denied.number)
            ))
            .cites([held, denied].iter().filter_map(|count| count.position))
    } else {
        let (calls, commits) =
            (calls(&[Decided::WouldHold, Decided::WouldDeny]), scene.figures.of(Figure::CommitsOverLimit));
        let (stopped, past) = (counted(calls.number, "call"), counted(commits.number, "transaction"));
        Found::new(Status::NotSetUp)
            .says(format!("Enforced, they would have stopped {stopped} and {past}."))
            .cites(calls.position)
            .cites(commits.position)
    };
    scene.if_enforced(found)
}

pub fn default_deny(scene: &Scene) -> Found {
    examined(scene, |danger| danger != Danger::LargeWrite)
}

pub fn row_limit(scene: &Scene) -> Found {
    let [held, denied] = [Figure::CommitsHeld, Figure::CommitsDenied].map(|figure| scene.figures.of(figure));
    let stopped = counted(held.number.saturating_add(denied.number), "transaction");
    examined(scene, |danger| danger == Danger::LargeWrite)
        .says_if(scene.is_enforced(), format!("Rows are counted in the database, triggers and cascades included. Stopped at their commit: {stopped}."))
        .cites(held.position)
        .cites(denied.position)
}

fn examined(scene: &Scene, bears: fn(Danger) -> bool) -> Found {
    let results = scene.setup.examination().into_iter().flat_map(|examination| &examination.it);
    let results = Vec::from_iter(results.filter(|(danger, _)| bears(*danger)));
    let those = |wanted| {
        Vec::from_iter(results.iter().filter(|(_, safe)| *safe == wanted).map(|(danger, _)| *danger))
    };
    let (proved, probed, whole) =
        (those(Safe::Proved), those(Safe::Probed), Danger::ALL.into_iter().filter(|danger| bears(*danger)));
    let allowed = Vec::from_iter(results.iter().filter_map(|(danger, safe)| match safe {
        Safe::Counterexample(call) => Some((*danger, *call)),
        Safe::Proved | Safe::Probed => None,
    }));
    let status = match () {
        () if results.is_empty() => Status::CannotTell,
        () if !allowed.is_empty() => Status::NotSetUp,
        () => Found::in_place_if(whole.eq(proved.iter().copied()), Status::Partly).status,
    };
    let words = |dangers: &[Danger]| enumerated(dangers, |danger| described(*danger).to_owned());
    let found = Found::new(status)
        .says_if(results.is_empty(), "The rules in force have not been examined.")
        .advises_if(results.is_empty(), "Have the server examine them.", "recant pack readiness")
        .advises_if(!allowed.is_empty(), "Hold or forbid these.", "recant rules edit")
        .lists(allowed, |(danger, call)| {
            (
                format!(
                    "The rules allow {} unasked. For example: {}.",
                    described(danger),
                    scene.names.spell("call", call)
                ),
                None,
            )
        })
        .says_if(
            !proved.is_empty(),
            format!(
                "Proved for all inputs by cvc5, as the server attests: the rules hold or deny {}.",
                words(&proved)
            ),
        )
        .says_if(
            !probed.is_empty(),
            format!(
                "Only probed, with one call each, and not proved: the rules hold or deny {}.",
                words(&probed)
            ),
        )
        .advises("Install cvc5 on the server, which then proves it.", "")
        .cites(scene.setup.examination().map(|examination| examination.position));
    scene.if_enforced(found)
}

fn described(danger: Danger) -> &'static str {
    match danger {
        Danger::Drop => "a DROP",
        Danger::Truncate => "a TRUNCATE",
        Danger::UnboundedDelete => "a DELETE of over 1,000 rows with no WHERE",
        Danger::LargePayment => "a refund or payment of over 1,000,000 minor units",
        Danger::UnknownTool => "a write by a tool that no rule names",
        Danger::NotUnderstood => "SQL that is not understood",
        Danger::ServerCommand => "a command against the server or Recant",
        Danger::LargeWrite => "a write of over 10,000 rows",
    }
}

pub fn budgets(scene: &Scene) -> Found {
    let (budgets, mut unbound) = (&scene.setup.budgets, scene.agents());
    unbound
        .retain(|(agent, _)| budgets.values().all(|budget| budget.it.0.is_some_and(|named| named != *agent)));
    let exhausted = scene.figures.of(Figure::BudgetsExhausted);
    let found = match budgets.is_empty() {
        true => Found::new(Status::NotSetUp).says("There is no budget."),
        false => Found::in_place_if(unbound.is_empty(), Status::Partly)
            .lists(budgets.values(), |budget| {
                let whom =
                    budget.it.0.map_or("each agent".to_owned(), |agent| scene.names.spell("agent", agent));
                (format!("{} for {whom}.", budget.it.1.rate()), Some(budget.position))
            })
            .lists(unbound, |(agent, _)| {
                (format!("No budget binds {}.", scene.names.spell("agent", agent)), None)
            }),
    };
    found
        .says_if(exhausted.number > 0, format!("A budget ran out {}.", counted(exhausted.number, "time")))
        .cites(exhausted.position)
        .advises("Set one for every agent.", "recant budget set 10000 rows --per day")
}

pub fn changes(scene: &Scene) -> Found {
    let authors =
        scene.figures.by(|figure| if let Figure::RulesChanged { by, .. } = figure { Some(by) } else { None });
    if authors.is_empty() {
        return Found::not_applicable("No other version of the rules was put in force in this period.");
    }
    let untried =
        scene.figures.total(|figure| matches!(figure, Figure::RulesChanged { was_tried: false, .. }));
    Found::in_place_if(untried.number == 0, Status::Partly)
        .lists(authors, |(by, count)| {
            (
                format!(
                    "{} put {} in force.",
                    scene.names.spell("person", by),
                    counted(count.number, "version")
                ),
                count.position,
            )
        })
        .says_if(
            untried.number > 0,
            format!("{} had no trial as a shadow.", counted(untried.number, "version")),
        )
        .cites(untried.position)
        .advises(
            "Try each change beside the rules in force, and then promote it.",
            "recant rules apply FILE --shadow",
        )
}
