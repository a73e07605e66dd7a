//! A replay in plain words.

use jiff::tz::TimeZone;
use recant_shared::gate::{Judgement, OutcomeChange, Outcomes, People, Replay, ReplayedCall};
use recant_shared::text::{Shown, counted, grouped};

use crate::dates::time;
use crate::sessions::rulings::{fate, judgement};
use crate::sessions::words::gist;

/// `changes 2 of 40 calls in 3 sessions`.
pub fn extent(replay: &Replay) -> String {
    let changed = if replay.changed == 0 { "none".to_owned() } else { grouped(replay.changed) };
    let sessions = (replay.sessions > 0).then(|| format!(" in {}", counted(replay.sessions, "session")));
    format!("changes {changed} of {}{}", counted(replay.calls, "call"), sessions.unwrap_or_default())
}

pub fn outcomes(Replay { before, after, .. }: &Replay) -> [String; 3] {
    let row = |label: &str, [allow, hold, deny]: [String; 3]| {
        format!("  {label:6} {allow:>10} {hold:>10} {deny:>10}")
    };
    let counts = |Outcomes { allow, hold, deny }| [allow, hold, deny].map(grouped);
    [
        row("", ["allowed", "held", "denied"].map(str::to_owned)),
        row("before", counts(*before)),
        row("after", counts(*after)),
    ]
}

/// Each change with its samples, and then what the replay could not be sure of.
pub fn changes(replay: &Replay, zone: &TimeZone) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &replay.changes {
        lines.extend([String::new(), headline(change)]);
        lines.extend(at_the_time(change.people));
        lines.extend(change.samples.iter().flat_map(|call| sample(call, zone)));
    }
    for (calls, what) in [
        (replay.freed, "FREED, though a person denied or undid them"),
        (replay.cannot_tell, "Cannot tell, as their arguments are gone"),
        (replay.unmeasured, "Decided on their text alone, as their rows were never counted"),
        (replay.unrecorded, "Not replayed, as the rules never saw them"),
    ] {
        lines.extend(
            (calls > 0)
                .then(|| [String::new(), format!("{what}: {}.", counted(calls, "call"))])
                .into_iter()
                .flatten(),
        );
    }
    lines
}

pub fn headline(OutcomeChange { from, to, rules, budget, calls, .. }: &OutcomeChange) -> String {
    let side = |outcome| match (outcome == *from.max(to), budget) {
        (false, _) => fate(outcome).to_owned(),
        (true, true) => "over budget".to_owned(),
        (true, false) => judgement(&Judgement { outcome, rules: rules.clone() }),
    };
    format!("{}: {} → {}", counted(*calls, "call"), side(*from), side(*to))
}

fn at_the_time(People { approved, denied, undone, mismatched }: People) -> Option<String> {
    let counts = [(approved, "approved"), (denied, "denied"), (undone, "undone"), (mismatched, "mismatched")];
    let said: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{} {what}", grouped(*count)))
        .collect();
    (!said.is_empty()).then(|| format!("  At the time: {}.", said.join(", ")))
}

fn sample(call: &ReplayedCall, zone: &TimeZone) -> [String; 2] {
    let session = call.session.map(|session| format!("{}  ", session.short())).unwrap_or_default();
    let rows = call.rows.map(|rows| format!(", {}", counted(rows, "row"))).unwrap_or_default();
    let what = call
        .tool
        .clone()
        .or(call.sql.as_deref().map(gist))
        .unwrap_or_else(|| "(its text has expired, or is not here)".to_owned());
    let origin =
        format!("  {session}{}  {} on {}{rows}", time(call.at, zone, "%b %d %H:%M"), call.agent, call.place);
    [Shown::line(&origin).into(), format!("    {}", Shown::line(&what).fit(74))]
}
