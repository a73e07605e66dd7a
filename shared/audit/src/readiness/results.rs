//! What agents really did, and what Recant could not see.

use recant_shared::session::{Evidence, Verdict};
use recant_shared::text::{counted, grouped};

use super::scene::{Found, Scene};
use super::{SideDoors, Status};
use crate::books::{Count, Figure};
use crate::document::day;

const NO_DATABASE: &str = "No database was connected in this period.";
const WATCH_ALWAYS: (&str, &str) =
    ("Have each database watched between sessions too.", "recant db add NAME URL --always");

fn sealed(scene: &Scene, wanted: &[Verdict]) -> Count {
    scene.figures.total(|figure| matches!(figure, Figure::Sealed(_, verdict) if wanted.contains(&verdict)))
}

pub fn checked(scene: &Scene) -> Found {
    let (checked, unchecked) =
        (sealed(scene, &[Verdict::Matches, Verdict::Mismatch]), sealed(scene, &[Verdict::CannotCheck]));
    let claimed = scene.figures.of(Figure::ToolWrites(Evidence::Claimed));
    let writes = scene.figures.total(|figure| matches!(figure, Figure::ToolWrites(_)));
    let (sessions, confirmed) = (checked.number + unchecked.number, writes.number - claimed.number);
    if sessions + writes.number == 0 {
        return Found::not_applicable("No session was sealed in this period, and no tool wrote.");
    }
    Found::by_share(checked.number + confirmed, sessions + writes.number)
        .says_if(
            sessions > 0,
            format!(
                "For {} of {}, what the agent was told could be set beside the change stream.",
                grouped(checked.number),
                counted(sessions, "session")
            ),
        )
        .says_if(
            writes.number > 0,
            format!(
                "For {} of {} by tools, there is more than the tool's word.",
                grouped(confirmed),
                counted(writes.number, "write")
            ),
        )
        .cites([checked, unchecked, writes, claimed].iter().filter_map(|count| count.position))
        .advises_if(
            unchecked.number > 0,
            "See why those sessions could not be checked.",
            "recant session list",
        )
        .advises("Give each operation that writes a read-back.", "recant connector list")
}

pub fn mismatches(scene: &Scene) -> Found {
    let (found, contradicted) =
        (sealed(scene, &[Verdict::Mismatch]), scene.figures.of(Figure::Contradicted { in_session: false }));
    let mut open = Vec::from_iter(scene.books.sessions.unhandled().filter(|(_, sealed)| sealed.is_mismatch));
    open.sort_by_key(|(_, sealed)| sealed.position);
    if open.is_empty() && found.number + contradicted.number == 0 {
        return Found::not_applicable("No mismatch was found in this period, and none waits from before.");
    }
    let waiting = open.len() as u64;
    let has_handled_one =
        found.number > open.iter().filter(|(_, sealed)| sealed.at >= scene.from).count() as u64;
    let status = match (waiting, found.number) {
        (0, 0) => Status::CannotTell,
        (0, _) if contradicted.number == 0 => Status::InPlace,
        _ if has_handled_one => Status::Partly,
        _ => Status::NotSetUp,
    };
    Found::new(status)
        .says(format!(
            "Sessions with a mismatch in this period: {}. Neither reviewed nor undone, from any time: {}.",
            grouped(found.number),
            grouped(waiting)
        ))
        .lists(open, |(id, sealed)| {
            (format!("Session {} has waited since {}.", id.short(), day(sealed.at)), Some(sealed.position))
        })
        .says_if(
            contradicted.number > 0,
            format!(
                "A read-back contradicted {} outside any session, where nobody can mark that as reviewed.",
                counted(contradicted.number, "tool call")
            ),
        )
        .cites(found.position)
        .cites(contradicted.position)
        .advises_if(waiting > 0, "Review each, or undo it.", "recant session list")
        .advises("Run tools within a session.", "recant watch -- COMMAND")
}

pub fn sessions(scene: &Scene) -> Found {
    let all = sealed(scene, &[Verdict::Matches, Verdict::CannotCheck, Verdict::Mismatch]);
    if all.number == 0 {
        return Found::not_applicable("No session was sealed in this period.");
    }
    let [incomplete, bypassed, lost] =
        [Figure::Incomplete, Figure::Bypassed, Figure::CallsLost].map(|figure| scene.figures.of(figure));
    Found::in_place_if(incomplete.number + bypassed.number + lost.number == 0, Status::Partly)
        .says(format!(
            "{} of {} have no gap.",
            grouped(all.number - incomplete.number),
            counted(all.number, "session")
        ))
        .says_if(
            bypassed.number > 0,
            format!(
                "In {} the database changed, and the agent sent nothing through the gateway.",
                counted(bypassed.number, "session")
            ),
        )
        .says_if(
            lost.number > 0,
            format!("Calls may have been lost {} when the server went down.", counted(lost.number, "time")),
        )
        .cites([all, incomplete, bypassed, lost].iter().filter_map(|count| count.position))
        .advises("Look for the cause.", "recant doctor")
}

pub fn coverage(scene: &Scene) -> Found {
    let all = &scene.side_doors;
    if all.is_empty() {
        return Found::not_applicable(NO_DATABASE);
    }
    let otherwise =
        if all.iter().any(|doors| doors.was_ever_watched) { Status::Partly } else { Status::NotSetUp };
    Found::in_place_if(all.iter().all(SideDoors::is_wholly_watched), otherwise)
        .lists(all, |doors| (doors.coverage(), Some(doors.record)))
        .advises(WATCH_ALWAYS.0, WATCH_ALWAYS.1)
}

pub fn side_doors(scene: &Scene) -> Found {
    let all = &scene.side_doors;
    if all.is_empty() {
        return Found::not_applicable(NO_DATABASE);
    }
    let writers = || all.iter().flat_map(|doors| doors.writers.iter().map(move |writer| (doors, writer)));
    let (undeclared, declared): (Vec<_>, Vec<_>) = writers().partition(|(_, writer)| !writer.declared);
    let is_covered = all.iter().all(SideDoors::is_wholly_watched);
    let status = match (undeclared.is_empty(), declared.is_empty()) {
        (true, _) if is_covered => Status::InPlace,
        (true, _) => Status::CannotTell,
        (false, false) => Status::Partly,
        (false, true) => Status::NotSetUp,
    };
    let declarations = scene.setup.databases.values().flat_map(|database| &database.it.declared);
    Found::new(status)
        .says_if(writers().next().is_none(), "No write was seen to bypass the gateway.")
        .says_if(
            !is_covered,
            "Not every database was watched whole and all of the time, so there may be other writers.",
        )
        .advises_if(
            !undeclared.is_empty(),
            "Put each behind the gateway, or declare that it is no agent.",
            "recant db declare ROLE --application NAME",
        )
        .lists(undeclared.into_iter().chain(declared), |(doors, writer)| {
            let who = match (&writer.role, writer.application.as_deref()) {
                (Some(role), Some("") | None) => format!("role {role}"),
                (Some(role), Some(application)) => format!("role {role} as {application}"),
                (None, _) => "a writer that left no stamp".to_owned(),
            };
            let (standing, count) = (
                if writer.declared { "Declared" } else { "NOT declared" },
                counted(writer.transactions, "transaction"),
            );
            (format!("{standing}: {who}, with {count} on {}.", doors.database), writer.record)
        })
        .cites(declarations.map(|declaration| declaration.position))
        .advises(WATCH_ALWAYS.0, WATCH_ALWAYS.1)
}
