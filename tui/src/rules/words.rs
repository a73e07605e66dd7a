//! The rules' state, history and answers in plain words.

use jiff::tz::TimeZone;
use recant_shared::api::{PastRulesChange, RulesChecked, RulesText};
use recant_shared::gate::{Facts, Mode, RulesState, RulesStep};
use recant_shared::text::{Shown, counted};
use similar::TextDiff;

use crate::dates::time;
use crate::sessions::rulings::judgement;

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
