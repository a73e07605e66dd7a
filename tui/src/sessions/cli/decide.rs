//! Queues a decision, sends it if the server can be reached, and says what became of it.

use jiff::Timestamp;
use recant_shared::id::{DecisionId, SessionId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Action, Verdict};
use recant_shared::text::counted;
use serde::Serialize;

use crate::context::Context;
use crate::sessions::{Detail, words};
use crate::store::{Standing, Store};
use crate::sync::{self, Fetch};

#[derive(Serialize)]
struct Report {
    session: SessionId,
    decisions: Vec<DecisionId>,
    /// Whether it is still to reach the log.
    pending: bool,
    undo_rows: u64,
    verdict: Verdict,
}

pub fn decide(context: &Context, store: &Store, before: Detail, action: Action) -> Result<(), Problem> {
    let (session, seen, did) = (before.summary.id, before.seen, words::action(&action, &before));
    drop(before);
    let selects = matches!(action, Action::LeaveOut { .. } | Action::PutBack { .. });
    let decisions = store.decide(session, action, seen, Timestamp::now())?;
    // The decision is safe in the outbox, and reported as pending if this fails.
    let _ = context.remote().and_then(|remote| sync::run(store, &remote, Fetch::Agents));

    let detail = Detail::load(store, session)?;
    let mut pending = false;
    for review in detail.reviews.0.iter().filter(|review| decisions.contains(&review.decision.id)) {
        match &review.standing {
            Standing::Logged { .. } => {}
            Standing::Pending => pending = true,
            Standing::Rejected(why) => return Err(why.clone()),
            Standing::Conflicted { .. } => {
                return Err(Problem::new(Code::Conflict, format!("{}.", words::review(review, &detail)))
                    .hint("To overrule that, run the same command again."));
            }
        }
    }
    let undo_rows = detail.covered_rows();
    let mut text = format!("Session {}: {did}.", session.short());
    if selects {
        text += &format!(" An undo now covers {}.", counted(undo_rows, "row change"));
    }
    if pending {
        text += "\nThis holds here now, and will be sent at the next sync.";
    }
    context
        .console
        .print(&Report { session, decisions, pending, undo_rows, verdict: detail.summary.verdict }, text)
}
