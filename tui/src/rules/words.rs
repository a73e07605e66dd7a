//! The rules' state, history and answers in plain words.

use jiff::tz::TimeZone;
use recant_shared::api::{PastRulesChange, Replay, RulesChecked, RulesText};
use recant_shared::gate::{Facts, Judgement, Mode, Outcome, RulesState, RulesStep};
use recant_shared::text::{Shown, counted, grouped};
use similar::TextDiff;

use crate::sessions::rulings::{fate, judgement};
use crate::sessions::words::{gist, time};

pub fn state(RulesState { mode, version, shadow }: RulesState) -> String {
    let shadow =
        shadow.map(|shadow| format!("\nVersion {shadow} is on trial as the shadow.")).unwrap_or_default();
    match mode {
        Mode::Enforce => format!("Version {version} of the rules is enforced.{shadow}"),
        Mode::Observe => format!(
            "Version {version} of the rules is observed: it stops nothing.{shadow}\n\
             To hold and deny calls: recant rules enforce"
        ),
    }
}

pub fn history(history: &[PastRulesChange], zone: &TimeZone) -> String {
    let line = |(place, PastRulesChange { at, change }): (usize, &PastRulesChange)| {
        let RulesState { mode, version, shadow } = change.state;
        let before = history.get(place + 1).map_or(change.state, |earlier| earlier.change.state);
        let what = match (change.step, mode) {
            (RulesStep::Started, _) => format!("began with the starter rules, version {version}"),
            (RulesStep::Applied, _) => format!("replaced version {} with version {version}", before.version),
            (RulesStep::ShadowStarted, _) => format!("put version {} on trial", shadow.unwrap_or(version)),
            (RulesStep::ShadowPromoted, _) => {
                format!("promoted version {version} over version {}", before.version)
            }
            (RulesStep::ShadowDropped, _) => {
                format!("ended the trial of version {}", before.shadow.unwrap_or(version))
            }
            (RulesStep::RolledBack, _) => {
                format!("rolled back from version {} to version {version}", before.version)
            }
            (RulesStep::ModeChanged, Mode::Enforce) => "switched to enforce".to_owned(),
            (RulesStep::ModeChanged, Mode::Observe) => "switched to observe".to_owned(),
        };
        format!("{}  {:16}  {what}", time(*at, zone, "%Y-%m-%d %H:%M"), Shown::line(&change.by))
    };
    history.iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

pub fn diff(from: &RulesText, name: &str, text: &str) -> String {
    if from.text == text {
        return "The texts are the same.".to_owned();
    }
    TextDiff::from_lines(from.text.as_str(), text)
        .unified_diff()
        .header(&format!("version {}", from.version), name)
        .to_string()
}

pub fn checked(checked: &RulesChecked) -> String {
    let Some(call) = &checked.call else {
        return format!("No faults in {}.", counted(checked.rules as u64, "rule"));
    };
    let mut lines = vec![format!("It would be {}.", judgement(&call.judgement))];
    lines.extend(call.reasons.iter().map(|reason| format!("  {reason}")));
    lines.extend(
        call.allowance.map(|most| format!("Its transaction may change up to {}.", counted(most, "row"))),
    );
    lines.extend(
        call.statements.iter().map(|statement| format!("The rules see: {}", Shown::line(&facts(statement)))),
    );
    lines.join("\n")
}

fn facts(facts: &Facts) -> String {
    let kinds: Vec<_> = facts.kinds.iter().map(|kind| kind.name()).collect();
    let lists = [("tables", &facts.tables), ("written", &facts.written), ("functions", &facts.functions)];
    let lists = (lists.into_iter().filter(|(_, names)| !names.is_empty()))
        .map(|(label, names)| format!("{label} {}", names.join(", ")));
    let parts =
        [kinds.join(", ")].into_iter().chain(lists).chain(facts.unbounded.then(|| "unbounded".to_owned()));
    parts.collect::<Vec<_>>().join("; ")
}

pub fn replay(replay: &Replay, zone: &TimeZone) -> String {
    let mut lines = vec![format!(
        "Against version {}, the draft changes {} of {} in {}.",
        replay.against,
        if replay.changed == 0 { "none".to_owned() } else { grouped(replay.changed) },
        counted(replay.calls, "call"),
        counted(replay.sessions, "session"),
    )];
    for change in &replay.changes {
        let ruled = |outcome| judgement(&Judgement { outcome, rules: change.rules.clone() });
        let (before, after) = match change.to {
            Outcome::Allow => (ruled(change.from), fate(change.to).to_owned()),
            _ => (fate(change.from).to_owned(), ruled(change.to)),
        };
        lines.push(format!("\n{}: {before} → {after}", counted(change.calls, "call")));
        for sample in &change.samples {
            let rows = sample.rows.map(|rows| format!(", {}", counted(rows, "row"))).unwrap_or_default();
            let (session, at) = (sample.session.short(), time(sample.at, zone, "%b %d %H:%M"));
            lines.push(format!("  {session}  {at}  {} on {}{rows}", sample.agent, sample.database));
            let sql = sample.sql.as_deref().map_or("(its text has expired)".to_owned(), gist);
            lines.push(format!("    {}", Shown::line(&sql).fit(76)));
        }
    }
    for (calls, what) in [
        (replay.unmeasured, "Judged on their text alone, as they committed nothing"),
        (replay.unrecorded, "Not replayed, as the rules never saw them"),
    ] {
        lines.extend((calls > 0).then(|| format!("\n{what}: {}.", counted(calls, "call"))));
    }
    lines.join("\n")
}
