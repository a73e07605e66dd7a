//! Suggestions in plain words.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::api::{Moved, Refreshed, Trial};
use recant_shared::gate::Replay;
use recant_shared::suggestion::{Proof, Proposal, Stage, Suggestion, SuggestionKind};
use recant_shared::text::{Shown, counted};

use crate::dates::time;
use crate::rules::replayed;
use crate::store::Offered;

pub const NONE: &str = "No suggestion is waiting. Recant looks once a day, in the last 30 days' calls.";

/// A line of a report, by the part that it plays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Heading(String),
    Sentence(String),
    /// It keeps its layout.
    Figures(String),
    Diff(String),
    Alarm(String),
}

impl Part {
    pub fn text(&self) -> &str {
        let (Self::Heading(text)
        | Self::Sentence(text)
        | Self::Figures(text)
        | Self::Diff(text)
        | Self::Alarm(text)) = self;
        text
    }
}

pub fn kind(kind: SuggestionKind) -> &'static str {
    match kind {
        SuggestionKind::Tighten => "tighten",
        SuggestionKind::Evidence => "evidence",
        SuggestionKind::FirstRules => "first rules",
        SuggestionKind::SpellOut => "spell out",
        SuggestionKind::Loosen => "loosen",
        SuggestionKind::Budget => "budget",
        SuggestionKind::Unused => "unused",
        SuggestionKind::Advice => "advice",
    }
}

/// For a column.
pub fn stage(offered: &Offered, now: Timestamp) -> &'static str {
    match offered.stage {
        _ if offered.refusal.is_some() => "REFUSED",
        _ if offered.is_open(now) => "open",
        Stage::Open | Stage::Snoozed { .. } => "snoozed",
        Stage::Accepted { .. } if offered.suggestion.proposal == Proposal::Advice => "noted",
        Stage::Accepted { .. } if offered.is_pending => "accepted",
        Stage::Accepted { .. } => "on trial",
        Stage::Promoted { .. } => "in force",
        Stage::Rejected { .. } => "rejected",
        Stage::Dropped => "dropped",
        Stage::RolledBack => "taken back",
        Stage::Withdrawn => "withdrawn",
    }
}

/// What has been decided, if anything.
pub fn standing(offered: &Offered, zone: &TimeZone) -> Option<String> {
    let by = offered.by.as_ref().map(|name| format!(" by {}", Shown::line(name))).unwrap_or_default();
    let said = match &offered.stage {
        Stage::Open => return None,
        Stage::Snoozed { until } => format!("Snoozed{by} until {}.", time(*until, zone, "%b %d %H:%M")),
        Stage::Accepted { .. } if offered.suggestion.proposal == Proposal::Advice => format!("Noted{by}."),
        Stage::Accepted { shadow: Some(shadow), .. } => {
            format!("Accepted{by}. It is on trial in version {shadow}, and stops nothing yet.")
        }
        Stage::Accepted { .. } => format!("Accepted{by}. Nothing changes until it is promoted."),
        Stage::Promoted { version: Some(version) } => format!("Put in force{by}, in version {version}."),
        Stage::Promoted { version: None } => format!("Put in force{by}."),
        Stage::Rejected { reason } => format!("Rejected{by}: {}", Shown::line(reason)),
        Stage::Dropped => format!("Its trial was ended{by}."),
        Stage::RolledBack => format!("Rolled back{by}."),
        Stage::Withdrawn => "Withdrawn, since the rules or the record changed.".to_owned(),
    };
    Some(if offered.is_pending { format!("{said} (pending)") } else { said })
}

/// Where it stands, and why it was made. A model's words never come without the template's.
pub fn summary(offered: &Offered, zone: &TimeZone) -> Vec<Part> {
    let Suggestion { why, ai_wording, .. } = &offered.suggestion;
    let mut parts = Vec::new();
    if let Some(refusal) = &offered.refusal {
        parts.push(Part::Alarm(format!("The server refused your decision. {}", refusal.why.message)));
        parts.extend(refusal.why.hint.clone().map(Part::Figures));
    }
    parts.extend(standing(offered, zone).map(Part::Heading));
    parts.push(Part::Sentence(why.clone()));
    parts.extend(ai_wording.iter().map(|wording| Part::Sentence(format!("AI wording: {wording}"))));
    parts
}

pub fn in_full(offered: &Offered, zone: &TimeZone) -> Vec<Part> {
    let Suggestion { diff, replay, proof, proposal, .. } = &offered.suggestion;
    let mut parts = summary(offered, zone);
    if *proposal != Proposal::Advice {
        parts.extend(evidence(diff, "Replayed on the last 30 days", replay, proof.as_ref(), zone));
    }
    parts
}

pub fn trial(Trial { titles, diff, replay, proof, .. }: &Trial, zone: &TimeZone) -> Vec<Part> {
    let titles = titles.iter().map(|title| Part::Heading(Shown::line(title).into()));
    let untried =
        (replay.calls == 0).then(|| Part::Alarm("No call has been made since this was accepted.".to_owned()));
    titles
        .chain(untried)
        .chain(evidence(diff, "Since it was accepted", replay, proof.as_ref(), zone))
        .collect()
}

/// The diff without its file names, which say nothing here.
pub fn diff(diff: &str) -> impl Iterator<Item = Part> {
    let lines = diff.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ "));
    lines.map(|line| Part::Diff(line.to_owned()))
}

fn evidence(changed: &str, when: &str, replay: &Replay, proof: Option<&Proof>, zone: &TimeZone) -> Vec<Part> {
    let blank = || Part::Figures(String::new());
    let mut parts = vec![blank(), Part::Heading(format!("{when}, it {}.", replayed::extent(replay)))];
    parts.extend(
        replayed::outcomes(replay).into_iter().chain(replayed::changes(replay, zone)).map(Part::Figures),
    );
    parts.extend([blank()].into_iter().chain(diff(changed)));
    parts.extend(proof.into_iter().flat_map(|proof| [blank()].into_iter().chain(proved(proof))));
    parts
}

fn proved(proof: &Proof) -> Vec<Part> {
    let indented = |text: &String| {
        Part::Figures(format!("  {}", Shown::line(&text.split_whitespace().collect::<Vec<_>>().join(" "))))
    };
    match proof {
        Proof::Proved { within } if within.is_empty() => {
            vec![Part::Sentence("Proved for every possible call: it lets nothing more through.".to_owned())]
        }
        Proof::Proved { within } => {
            let claim =
                Part::Sentence("Proved for every possible call: it lets more through only where".to_owned());
            [claim].into_iter().chain(within.iter().map(indented)).collect()
        }
        Proof::Counterexample { call } => vec![
            Part::Alarm("It lets more through than was suggested. For example:".to_owned()),
            indented(call),
        ],
        Proof::NotProved { why } => vec![Part::Sentence(format!("Not proved: {}.", Shown::line(why)))],
    }
}

pub fn refreshed(Refreshed { calls, new, withdrawn }: Refreshed) -> String {
    let new = if new == 0 { "nothing new".to_owned() } else { counted(new, "new suggestion") };
    let withdrawn = if withdrawn > 0 { format!(", and withdrew {withdrawn}") } else { String::new() };
    format!("Looked at {}. Found {new}{withdrawn}.", counted(calls, "call"))
}

pub fn moved(verb: &str, Moved { version, suggestions }: Moved) -> String {
    let rules =
        version.map(|version| format!(" Version {version} of the rules is in force.")).unwrap_or_default();
    format!("{verb} {}.{rules}", counted(suggestions, "suggestion"))
}

pub fn rolling_back(Offered { suggestion, .. }: &Offered) -> String {
    match &suggestion.proposal {
        Proposal::Budget { budget, .. } => format!("The budget will be {budget} again."),
        _ => format!(
            "Version {} of the rules will be in force again, without this or anything that was promoted with it.",
            suggestion.replay.against
        ),
    }
}
