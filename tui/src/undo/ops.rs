//! The steps of an undo, shared by the command and the screen.

use std::time::Duration;

use recant_shared::api::{NewUndo, UndoOptions, UndoReport, UndoState};
use recant_shared::id::{Digest, SessionId, UndoId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Gap;

use crate::remote::Remote;
use crate::sessions::{Detail, words};
use crate::store::{Standing, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const UNANSWERED_POLLS: u32 = 4;

/// To follow a sync. The server plans from its log, so each choice made here must be in it and in
/// force: otherwise the undo could take back what this reviewer left out.
pub fn check_choices(store: &Store, session: SessionId) -> Result<(), Problem> {
    let (reviews, device, id) = (store.reviews(session)?, store.device()?, session.short());
    let unlogged = reviews
        .0
        .iter()
        .filter(|review| matches!(review.standing, Standing::Pending | Standing::Rejected(_)));
    let mut lost = reviews.open_conflicts().chain(unlogged);
    let Some(review) = lost.find(|review| review.decision.device == device && !review.targets().is_empty())
    else {
        return Ok(());
    };
    let hint = match review.standing {
        Standing::Rejected(_) => "To go on without it: recant sync --discard-rejected".to_owned(),
        Standing::Conflicted { .. } => {
            format!("Decide again, or accept theirs with: recant session reviewed {id}")
        }
        Standing::Pending | Standing::Logged { .. } => "Send it first: recant sync".to_owned(),
    };
    let what = words::review(review, &Detail::load(store, session)?);
    Err(Problem::new(Code::Conflict, format!("A decision made here is not in force: {what}.")).hint(hint))
}

pub fn preview(remote: &Remote, session: SessionId, options: UndoOptions) -> Result<UndoReport, Problem> {
    remote.preview_undo(session, options).or_else(|problem| refusal(session, problem))
}

/// Sends the undo once. If the answer is lost, asks what became of it.
pub fn apply(remote: &Remote, session: SessionId, undo: &NewUndo) -> Result<UndoReport, Problem> {
    match remote.apply_undo(session, undo) {
        Ok(report) if report.state != UndoState::Running => Ok(report),
        Err(problem) if problem.code != Code::OutcomeUnknown => refusal(session, problem),
        _ => outcome(remote, undo.id).map_err(|problem| match problem.code {
            Code::NotFound => Problem::new(
                Code::ServerUnreachable,
                "The undo never reached the server. Nothing was changed.",
            )
            .hint("Run it again."),
            _ => problem,
        }),
    }
}

/// Waits for an undo that was sent earlier to end.
pub fn outcome(remote: &Remote, id: UndoId) -> Result<UndoReport, Problem> {
    let mut unanswered = 0;
    loop {
        match remote.undo_status(id) {
            Ok(report) if report.state == UndoState::Running => unanswered = 0,
            Ok(report) => return Ok(report),
            Err(problem) if problem.code == Code::NotFound => return Err(problem),
            Err(problem) if problem.code == Code::OutcomeUnknown => {
                let message = format!("It is not known whether the undo was applied. {problem}");
                return Err(Problem { message, ..problem });
            }
            Err(_) if unanswered < UNANSWERED_POLLS => unanswered += 1,
            Err(problem) => {
                let message = format!("It is not known whether the undo was applied. {problem}");
                return Err(Problem::new(Code::OutcomeUnknown, message).hint(format!(
                    "Do not repeat it. When the server is back, ask: recant undo --status {id}"
                )));
            }
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Gives a refusal the shape of a report, however early it came. Other problems stay problems.
pub fn refusal(session: SessionId, problem: Problem) -> Result<UndoReport, Problem> {
    if !problem.code.is_refusal() {
        return Err(problem);
    }
    Ok(UndoReport {
        state: UndoState::Refused,
        session,
        plan: Digest::ZERO,
        rows: 0,
        tables: vec![],
        conflicts: vec![],
        conflict_count: 0,
        schema: vec![],
        discard_count: 0,
        blocking_count: 0,
        transactions_left_out: 0,
        changes_left_out: 0,
        refusal: Some(problem),
        undo_session: None,
    })
}

/// Whether skipping the rows in conflict is a way past this report's refusal.
pub fn can_skip(report: &UndoReport, options: UndoOptions) -> bool {
    let refused_for = report.refusal.as_ref().map(|refusal| refusal.code);
    let is_next = report.blocking_count == 0 && !can_discard(report, options);
    refused_for == Some(Code::Conflict)
        && is_next
        && report.conflict_count > report.discard_count
        && !options.skip_conflicts
}

/// Whether giving up values that the old schema has no place for is a way past this report's refusal.
pub fn can_discard(report: &UndoReport, options: UndoOptions) -> bool {
    let refused_for = report.refusal.as_ref().map(|refusal| refusal.code);
    refused_for == Some(Code::Conflict)
        && report.blocking_count == 0
        && report.discard_count > 0
        && !options.discard
}

/// Whether accepting the session's gaps is a way past this report's refusal.
pub fn can_accept(report: &UndoReport, options: UndoOptions, gaps: &[Gap]) -> bool {
    let refused_for = report.refusal.as_ref().map(|refusal| refusal.code);
    refused_for == Some(Code::Incomplete)
        && !options.accept_gaps
        && (!gaps.is_empty() || !report.schema.is_empty())
        && gaps.iter().all(Gap::can_be_accepted)
}

/// Whether saying that the session was not undone already is a way past this report's refusal.
pub fn can_accept_restore(report: &UndoReport) -> bool {
    report.refusal.as_ref().is_some_and(|refusal| refusal.code == Code::MayRepeat)
}
