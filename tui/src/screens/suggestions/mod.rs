//! Suggestions: a list to clear like a mailbox, one in full, and the step into force or back.

mod detail;
mod list;
mod step;

pub use detail::Detail;
use jiff::Timestamp;
pub use list::List;
use ratatui::text::Line;
use recant_shared::suggestion::{Answer, Proposal, Stage};
pub use step::Step;

use super::{Effect, Request, Route};
use crate::store::Offered;
use crate::suggestions::SNOOZE;
use crate::suggestions::words::Part;
use crate::ui::keys::Command;
use crate::ui::{ALARM, CHANGED, PLAIN, QUIET, STRONG, wrapped};

/// The actions on one suggestion, which the list and its own screen share.
fn act(command: Command, offered: &Offered, now: Timestamp) -> Option<Effect> {
    let id = offered.id;
    Some(match command {
        Command::Accept => Effect::Answer(id, Answer::Accept { edited: None }),
        Command::Snooze => Effect::Answer(id, Answer::Snooze { until: now.checked_add(SNOOZE).ok()? }),
        Command::Reject => Effect::Ask(super::Question::WhyReject(id)),
        Command::Edit => Effect::Request(Request::Edit(offered.clone().into())),
        Command::Promote | Command::RollBack => Effect::Open(Route::Step(offered.clone().into())),
        Command::DiscardRejected => Effect::ForgetRefusal(id),
        _ => return None,
    })
}

fn why_not(command: Command, offered: Option<&Offered>) -> Option<&'static str> {
    use Command::{Accept, DiscardRejected, Edit, Open, Promote, Reject, RollBack, Snooze};
    let Some(Offered { stage, suggestion, is_pending, refusal, .. }) = offered else {
        let needs_one =
            matches!(command, Accept | DiscardRejected | Edit | Open | Promote | Reject | RollBack | Snooze);
        return needs_one.then_some("There is no suggestion here.");
    };
    let is_on_trial = matches!(stage, Stage::Accepted { .. }) && suggestion.proposal != Proposal::Advice;
    let (is_off, why) = match command {
        Reject if matches!(stage, Stage::Accepted { shadow: None, .. }) && !is_pending => return None,
        Edit if refusal.is_some() => return None,
        Accept | Edit | Reject | Snooze if !stage.is_undecided() => (true, "This was decided already."),
        Edit => (
            !matches!(suggestion.proposal, Proposal::Rules(_)),
            "This changes no rule, so it has no text to edit.",
        ),
        Promote if is_on_trial => (*is_pending, "The server has not heard yet that this was accepted."),
        Promote => (true, "Only what is on trial can be promoted."),
        RollBack => (!matches!(stage, Stage::Promoted { .. }), "Only what is in force can be rolled back."),
        DiscardRejected => (refusal.is_none(), "The server has rejected nothing here."),
        _ => return None,
    };
    is_off.then_some(why)
}

/// The footer offers only what fits the suggestion's stage.
fn label(command: Command, offered: Option<&Offered>) -> Option<String> {
    why_not(command, offered).map(|_| String::new())
}

fn drawn(parts: impl IntoIterator<Item = Part>, width: usize) -> Vec<Line<'static>> {
    let draw = |part: Part| {
        let style = match &part {
            Part::Heading(_) => STRONG,
            Part::Alarm(_) => ALARM,
            Part::Diff(line) if line.starts_with(['+', '-']) => CHANGED,
            Part::Diff(_) => QUIET,
            Part::Sentence(_) | Part::Figures(_) => PLAIN,
        };
        wrapped(part.text(), width, style)
    };
    parts.into_iter().flat_map(draw).collect()
}
