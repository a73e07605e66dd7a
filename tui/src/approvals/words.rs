//! How the command line and the UI both speak of approvals and stops.

use jiff::Timestamp;
use recant_shared::api::ApprovalDetail;
use recant_shared::gate::{Approval, ApprovalState, Held, Kind, Measured, Sample, Stopped};
use recant_shared::text::{Shown, counted, grouped};

use crate::sessions::words::value;

pub const NONE_WAITING: &str = "No approval is waiting.";

/// A heading and its lines. Every line is escaped already.
pub struct Section {
    pub heading: String,
    pub lines: Vec<String>,
}

/// Coarse, so that an idle screen has little to redraw.
pub fn until(end: Timestamp, now: Timestamp) -> String {
    match now.duration_until(end).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `claude on shop`.
pub fn asker(approval: &Approval) -> String {
    format!("{} on {}", Shown::line(&approval.agent), Shown::line(&approval.place))
}

/// For a column. A change that cannot be counted must not pass for a small one.
pub fn rows(approval: &Approval) -> String {
    match approval.rows {
        None if approval.database.is_none() => "tool".to_owned(),
        None => "?".to_owned(),
        Some(rows) if has_uncounted(approval) => format!("{}+?", grouped(rows)),
        Some(rows) => grouped(rows),
    }
}

/// What a confirmation is about: `301 rows in shop`.
pub fn extent(approval: &Approval) -> String {
    if approval.database.is_none() {
        return format!("one call to {}", Shown::line(&approval.place));
    }
    let amount = match (approval.rows, has_uncounted(approval)) {
        (None, _) | (Some(0), true) => "an unknown number of rows".to_owned(),
        (Some(rows), true) => format!("more than {}", counted(rows, "row")),
        (Some(rows), false) => counted(rows, "row"),
    };
    format!("{amount} in {}", Shown::line(&approval.place))
}

fn has_uncounted(approval: &Approval) -> bool {
    approval.changes.iter().flatten().any(|change| past(change.kind).is_none())
}

fn past(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Insert => Some("inserted"),
        Kind::Update => Some("updated"),
        Kind::Delete => Some("deleted"),
        _ => None,
    }
}

/// `waiting for 1 more approval, 14m left`.
pub fn standing(approval: &Approval, now: Timestamp) -> String {
    let left = until(approval.expires_at, now);
    let needed = u64::from(approval.quorum).saturating_sub(approval.approvers().count() as u64);
    match approval.clone().at(now).state {
        ApprovalState::Waiting if approval.quorum == 1 => format!("waiting, {left} left"),
        ApprovalState::Waiting => format!("waiting for {needed} of {} people, {left} left", approval.quorum),
        ApprovalState::Approved => format!("approved, and may be used once within {left}"),
        ApprovalState::Used => "approved and used".to_owned(),
        ended => ended.word().to_owned(),
    }
}

/// What a vote did.
pub fn voted(approval: &Approval, now: Timestamp) -> String {
    let counted = if approval.state == ApprovalState::Waiting { "Your vote is counted. " } else { "" };
    format!("{counted}Approval {} is {}.", approval.id.short(), standing(approval, now))
}

pub fn why(approval: &Approval, allowance: Option<u64>) -> String {
    let rules = if approval.rules.is_empty() { "the rules".to_owned() } else { approval.rules.join(", ") };
    let limit =
        allowance.map(|rows| format!(", past the limit of {}", counted(rows, "row"))).unwrap_or_default();
    let barred = if approval.second_person { ", who cannot approve" } else { "" };
    Shown::line(&format!("Held by {rules}{limit}. Session opened by {}{barred}.", approval.opened_by)).into()
}

/// Counts by table, with what cannot be counted first and then the largest.
pub fn effect(approval: &Approval) -> Section {
    let Some(changes) = &approval.changes else {
        let heading = match approval.database {
            Some(_) => "It was stopped before it ran, so its rows are not measured.",
            None => "An approval serves once, for exactly what is shown here.",
        };
        return Section { heading: heading.into(), lines: vec![] };
    };
    let mut changes: Vec<&Measured> = changes.iter().collect();
    changes.sort_by_key(|change| (past(change.kind).is_some(), std::cmp::Reverse(change.rows)));
    let line = |change: &Measured| {
        let what = match (past(change.kind), change.kind) {
            (Some(past), _) => format!("{:>9} {past:8}", grouped(change.rows)),
            (None, Kind::Truncate) => format!("{:>9} {:8}", "all", "emptied"),
            (None, _) => format!("{:>9} {:8}", "uncounted", "changed"),
        };
        format!("{what}  {}", Shown::line(&change.table.to_string()))
    };
    Section {
        heading: format!("It would change {}. It was rolled back, and holds no lock.", extent(approval)),
        lines: changes.into_iter().map(line).collect(),
    }
}

/// What was measured comes before what the agent wrote, which could otherwise push it out of sight.
pub fn sections(ApprovalDetail { approval, held }: &ApprovalDetail) -> Vec<Section> {
    let votes = approval.votes.iter().map(|vote| {
        let (verb, at) = (if vote.approves { "approved" } else { "denied" }, vote.at.strftime("%F %T UTC"));
        let reason = vote.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        Shown::line(&format!("{} {verb} at {at}{reason}", vote.by)).into()
    });
    let statements = match held {
        Some(held) => statements(held),
        None => vec!["They have been deleted, since the retention has ended.".to_owned()],
    };
    let samples =
        held.iter().flat_map(|held| held.samples.chunk_by(|a, b| a.table == b.table)).map(|samples| {
            Section {
                heading: format!("Sample rows of {}", Shown::line(&samples[0].table.to_string())),
                lines: samples.iter().map(|row| Shown::line(&sample(row)).into()).collect(),
            }
        });
    let listed = [
        ("Votes", votes.collect()),
        (if approval.database.is_some() { "Statements" } else { "Call" }, statements),
    ];
    let listed = listed.into_iter().filter(|(_, lines)| !lines.is_empty());
    let listed = listed.map(|(heading, lines)| Section { heading: heading.to_owned(), lines });
    [effect(approval)].into_iter().chain(listed).chain(samples).collect()
}

/// Each line is marked, so that none can pass for Recant's own.
fn statements(held: &Held) -> Vec<String> {
    let mut lines = Vec::new();
    for statement in &held.statements {
        let written = statement.sql.lines().filter(|line| !line.trim().is_empty());
        lines.extend(written.map(|line| format!("| {}", Shown::line(&line.replace('\t', "    ")))));
        let parameters = statement.parameters.iter().zip(1..);
        lines.extend(parameters.map(|(given, number)| format!("${number} = {}", Shown::line(&value(given)))));
    }
    match held.statements.iter().filter(|statement| statement.sql.is_empty()).count() as u64 {
        0 => {}
        unkept => lines.push(format!("and {}, whose text was not kept", counted(unkept, "more statement"))),
    }
    lines
}

/// `updated   id=7  tier: basic → gold`. An update shows its first column, to know it by, and what changed.
fn sample(Sample { kind, columns, before, after, .. }: &Sample) -> String {
    let cells = columns.iter().enumerate().filter_map(|(index, column)| {
        let [was, now] = [before, after].map(|row| row.as_ref().and_then(|row| row.get(index)));
        match (was, now) {
            (Some(was), Some(now)) if was != now => {
                Some(format!("{column}: {} → {}", value(was), value(now)))
            }
            (Some(_), Some(_)) if index > 0 => None,
            _ => now.or(was).map(|only| format!("{column}={}", value(only))),
        }
    });
    format!("{:9} {}", past(*kind).unwrap_or("changed"), cells.collect::<Vec<_>>().join("  "))
}

pub fn whom(agent: Option<&str>) -> Shown {
    Shown::line(agent.unwrap_or("all agents"))
}

/// What a resume did, given the stops that it lifted.
pub fn resumed(agent: Option<&str>, lifted: &Stopped) -> String {
    match (agent, lifted.0.is_empty()) {
        (None, true) => "No agent was stopped.".to_owned(),
        (Some(agent), true) => format!("No agent named {} was stopped.", Shown::line(agent)),
        (_, false) => format!("Resumed {}.", whom(agent)),
    }
}
