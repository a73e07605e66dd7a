//! What people can do about an agent: approve, stop and undo.

use recant_shared::team::Role;
use recant_shared::text::{counted, duration, grouped};

use super::Status;
use super::scene::{Found, Scene};
use crate::books::{Cited, Figure};
use crate::document::day;

const DRILL_DAYS: i64 = 366;
const DAY_SECONDS: u64 = 86_400;

pub fn approvals(scene: &Scene) -> Found {
    scene.if_enforced({
        let approved = scene.figures.total(|figure| matches!(figure, Figure::Approved { .. }));
        let [requested, denied, expired] =
            [Figure::Requested, Figure::Denied, Figure::Expired].map(|figure| scene.figures.of(figure));
        let [yes, no, never] = [approved, denied, expired].map(|count| grouped(count.number));
        Found::in_place_if(requested.number > 0, Status::CannotTell)
            .says(format!(
                "Held for a person: {}. Approved: {yes}. Denied: {no}. Expired undecided: {never}.",
                counted(requested.number, "request")
            ))
            .cites([requested, approved, denied, expired].iter().filter_map(|count| count.position))
            .advises(
                "Nothing was held in this period. See what would be.",
                "recant rules check --sql 'TRUNCATE orders'",
            )
    })
}

pub fn second_person(scene: &Scene) -> Found {
    scene.if_enforced({
        let (settings, alone) =
            (scene.setup.settings(), scene.figures.of(Figure::Approved { second_person: false }));
        let status = match (settings.second_person, settings.quorum > 1) {
            (true, _) if alone.number == 0 => Status::InPlace,
            (false, false) => Status::NotSetUp,
            _ => Status::Partly,
        };
        let may = if settings.second_person { "cannot" } else { "can" };
        Found::new(status)
            .says(format!(
                "Whoever opened a session {may} approve for it. An approval takes {}.",
                counted(settings.quorum.into(), "vote")
            ))
            .says_if(
                alone.number > 0,
                format!("Given without that bar: {}.", counted(alone.number, "approval")),
            )
            .cites(scene.setup.settings.map(|settings| settings.position))
            .cites(alone.position)
            .advises_if(settings.second_person, "Keep it on for a whole period.", "")
            .advises("Require a second person.", "recant settings --second-person on")
    })
}

pub fn expiry(scene: &Scene) -> Found {
    scene.if_enforced({
        let seconds = scene.setup.settings().approval_seconds;
        Found::in_place_if(seconds <= DAY_SECONDS, Status::Partly)
            .says(format!(
                "An approval is used once. People have {} to give it, and the agent as long to use it.",
                duration(seconds)
            ))
            .cites(scene.setup.settings.map(|settings| settings.position))
            .cites(scene.figures.of(Figure::Expired).position)
            .advises("Make that a day or less.", "recant settings --approval-expiry 15m")
    })
}

pub fn stop(scene: &Scene) -> Found {
    drilled(scene, scene.setup.last_stop, "Stop")
        .says(format!(
            "It binds in every mode. In this period: {}.",
            counted(scene.number(Figure::Stops), "stop")
        ))
        .advises("Try it, and then resume.", "recant stop --agent NAME")
}

pub fn undo(scene: &Scene) -> Found {
    if scene.side_doors.is_empty() {
        return Found::not_applicable("No database was connected in this period.");
    }
    let (undos, rows) =
        (counted(scene.number(Figure::Undos), "undo"), counted(scene.number(Figure::UndoneRows), "row"));
    drilled(scene, scene.setup.last_undo, "Undo")
        .says(format!("In this period: {undos}, of {rows}. What a tool does outside a watched database cannot be undone."))
        .advises("Try it on a harmless session.", "recant undo last")
}

/// Every installation has the means. Only a use shows that people have them at hand.
fn drilled(scene: &Scene, last: Option<Cited>, what: &str) -> Found {
    Found::in_place_if(last.is_some_and(|last| !scene.is_older(last.at, DRILL_DAYS)), Status::Partly)
        .says(last.map_or(format!("{what} is there, and has never been used."), |last| {
            format!("{what} was last used on {}.", day(last.at))
        }))
        .cites(last.map(|last| last.position))
}

pub fn undo_second_person(scene: &Scene) -> Found {
    let is_on = scene.setup.safeguards.is_some_and(|safeguards| safeguards.it.undo_second_person);
    let alone = scene.figures.of(Figure::UndosAlone);
    let able = scene.setup.people.values().filter(|person| person.it.1 >= Role::Reviewer).count();
    Found::in_place_if(is_on, Status::NotSetUp)
        .says(if is_on { "Two people must ask for the same plan." } else { "One person can undo a session." })
        .says(format!("People who may undo: {able}."))
        .cites(scene.setup.safeguards.map(|safeguards| safeguards.position))
        .advises("Require two.", "recant safeguards --undo-second-person on")
        .lapsed(alone, format!("Before that, one person ran {}.", counted(alone.number, "undo")))
}
