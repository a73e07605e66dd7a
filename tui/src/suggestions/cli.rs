//! `recant suggest`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::api::Promotion;
use recant_shared::id::SuggestionId;
use recant_shared::problem::{Code, Problem};
use recant_shared::suggestion::{Answer, Proposal, Stage, Suggestion};
use recant_shared::text::Shown;
use serde::Serialize;

use super::words::{self, Part};
use super::{add_sql, edit, wording};
use crate::console::columns;
use crate::context::Context;
use crate::dates::seconds;
use crate::store::{Offered, Store};
use crate::sync::{self, Fetch};
use crate::ui::folded;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Look for suggestions now, and not just once a day
    Refresh,
    /// List the open suggestions
    List {
        /// The snoozed and the decided ones too
        #[arg(long)]
        all: bool,
    },
    /// Show why, the replay, the diff and the proof
    Show(Which),
    /// Put it on trial in the shadow, where it stops nothing
    Accept(Which),
    /// Change it in $VISUAL or $EDITOR, and accept the result
    Edit(Which),
    /// Turn it down until its evidence doubles
    Reject {
        #[command(flatten)]
        which: Which,
        /// Why, for the log
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Hide it for a while
    Snooze {
        #[command(flatten)]
        which: Which,
        /// How long
        #[arg(long = "for", value_name = "TIME", default_value = "7d", value_parser = seconds)]
        length: u64,
    },
    /// Show how its trial went, and put it in force
    Promote(Which),
    /// Put back what was in force before it was promoted
    Rollback(Which),
    /// Have a model reword suggestions
    #[command(subcommand)]
    Wording(wording::Command),
}

#[derive(clap::Args)]
pub struct Which {
    /// The start of a suggestion's id
    id: String,
}

#[derive(Serialize)]
struct Report<'a> {
    id: SuggestionId,
    state: State,
    #[serde(flatten)]
    stage: &'a Stage,
    by: Option<&'a str>,
    pending: bool,
    refusal: Option<&'a Problem>,
    #[serde(flatten)]
    suggestion: &'a Suggestion,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Open,
    Accepted,
    Rejected,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, zone) = (context.console, &TimeZone::system());
        let find = |which: Which| {
            let store = context.refreshed()?;
            let mut offered = store.find_suggestion(&which.id)?;
            add_sql(&store, &mut offered)?;
            Ok::<_, Problem>((store, offered))
        };
        match self {
            Self::Refresh => {
                let refreshed = context.remote()?.refresh_suggestions()?;
                let is_any_open = context.refreshed()?.open_suggestions(Timestamp::now())? > 0;
                let next = if is_any_open { "\nTo see those that wait: recant suggest list" } else { "" };
                console.print(&refreshed, words::refreshed(refreshed) + next)
            }
            Self::List { all } => list(context, all),
            Self::Show(which) => {
                let (_, offered) = find(which)?;
                console.print(&Report::of(&offered), in_full(&offered))
            }
            Self::Accept(which) => {
                let ((store, offered), answer) = (find(which)?, Answer::Accept { edited: None });
                answer.check(&offered.suggestion.proposal, &offered.stage)?;
                if !console.yes && console.can_ask() {
                    console.note(in_full(&offered));
                }
                console.confirm("Accept this? Nothing that is enforced will change yet.")?;
                decide(context, &store, offered.id, Some(answer))
            }
            Self::Edit(which) => {
                if !console.can_ask() && !console.yes {
                    return Err(Problem::new(Code::Usage, "An editor needs a terminal."));
                }
                let (store, offered) = find(which)?;
                if edit(&context.home, &store, &offered)? {
                    return decide(context, &store, offered.id, None);
                }
                console.print(&Report::of(&offered), "Nothing was changed, so nothing was accepted.")
            }
            Self::Reject { which, reason } => {
                let (store, offered) = find(which)?;
                decide(context, &store, offered.id, Some(Answer::Reject { reason }))
            }
            Self::Snooze { which, length } => {
                let (store, offered) = find(which)?;
                let until = Timestamp::now().checked_add(std::time::Duration::from_secs(length));
                let until = until
                    .map_err(|_| Problem::new(Code::InvalidInput, "That is too long. Reject it instead."))?;
                decide(context, &store, offered.id, Some(Answer::Snooze { until }))
            }
            Self::Promote(which) => {
                let (id, remote) = (find(which)?.1.id, context.remote()?);
                let trial = remote.trial(id)?;
                if !console.json {
                    console.note(laid_out(&words::trial(&trial, zone)));
                }
                console.confirm("\nPut this in force?")?;
                let moved = remote.promote_suggestion(id, Promotion { shadow: trial.shadow })?;
                let back = format!("\nTo take it back: recant suggest rollback {}", id.short());
                console.print(&moved, words::moved("Promoted", moved) + &back)
            }
            Self::Rollback(which) => {
                let (_, offered) = find(which)?;
                if matches!(offered.stage, Stage::Promoted { .. }) {
                    console.confirm(&format!("{} Go on?", words::rolling_back(&offered)))?;
                }
                let moved = context.remote()?.roll_suggestion_back(offered.id)?;
                console.print(&moved, words::moved("Rolled back", moved))
            }
            Self::Wording(command) => command.run(context),
        }
    }
}

fn list(context: &Context, all: bool) -> Result<(), Problem> {
    let (mut listed, now) = (context.refreshed()?.suggestions()?, Timestamp::now());
    listed.retain(|offered| all || offered.is_open(now));
    let line = |offered: &Offered| {
        let Suggestion { kind, title, .. } = &offered.suggestion;
        let stage = if all { format!("{:10}  ", words::stage(offered, now)) } else { String::new() };
        format!("{}  {stage}{:11}  {}\n", offered.id.short(), words::kind(*kind), Shown::line(title))
    };
    let text = match listed.iter().map(line).collect::<String>() {
        none if none.is_empty() => format!("{}\nTo look now: recant suggest refresh", words::NONE),
        lines => lines + "\nTo read one: recant suggest show ID",
    };
    context.console.print(&Vec::from_iter(listed.iter().map(Report::of)), text)
}

/// Queues `answer`, unless that is done already. Then sends it if it can, and says what became of it.
fn decide(context: &Context, store: &Store, id: SuggestionId, answer: Option<Answer>) -> Result<(), Problem> {
    answer.map(|answer| store.answer(id, answer, Timestamp::now())).transpose()?;
    // The decision is safe in the outbox, and reported as pending if this fails.
    let _ = context.remote().and_then(|remote| sync::run(store, &remote, Fetch::Agents));
    let offered = store.find_suggestion(&id.to_string())?;
    let short = id.short();
    match offered.refusal.clone() {
        Some(refusal) if matches!(refusal.answer, Answer::Accept { edited: Some(_) }) => {
            return Err(refusal
                .why
                .hint(format!("Your text is kept. To go on with it: recant suggest edit {short}")));
        }
        // Its maker hears of it here, so it need not stay.
        Some(refusal) => return store.forget_refusals(Some(id)).map_err(Problem::from).and(Err(refusal.why)),
        None => {}
    }
    let next = match offered.stage {
        _ if offered.is_pending => "\nIt will be sent at the next sync.".to_owned(),
        Stage::Accepted { .. } if offered.suggestion.proposal != Proposal::Advice => {
            format!("\nTo see how it does, and put it in force: recant suggest promote {short}")
        }
        _ => String::new(),
    };
    let said = words::standing(&offered, &TimeZone::system()).unwrap_or_default();
    context.console.print(&Report::of(&offered), said + &next)
}

fn in_full(offered: &Offered) -> String {
    let Suggestion { kind, title, .. } = &offered.suggestion;
    let heading = format!("{}  {}: {}", offered.id.short(), words::kind(*kind), Shown::line(title));
    format!("{heading}\n\n{}", laid_out(&words::in_full(offered, &TimeZone::system())))
}

fn laid_out(parts: &[Part]) -> String {
    let lines = parts.iter().map(|part| match (part, Shown::line(part.text())) {
        (Part::Figures(text) | Part::Diff(text), _) => text.clone(),
        (_, shown) => folded(shown.as_str(), columns().unwrap_or(usize::MAX)).join("\n"),
    });
    lines.collect::<Vec<_>>().join("\n")
}

impl<'a> Report<'a> {
    fn of(offered: &'a Offered) -> Self {
        let state = match offered.stage {
            Stage::Open | Stage::Snoozed { .. } => State::Open,
            Stage::Accepted { .. } | Stage::Promoted { .. } => State::Accepted,
            Stage::Rejected { .. } | Stage::Dropped | Stage::RolledBack | Stage::Withdrawn => State::Rejected,
        };
        let Offered { id, suggestion, stage, by, is_pending, refusal } = offered;
        let refusal = refusal.as_ref().map(|refusal| &refusal.why);
        Self { id: *id, state, stage, by: by.as_deref(), pending: *is_pending, refusal, suggestion }
    }
}
