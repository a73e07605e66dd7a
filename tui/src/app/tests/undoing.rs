//! Previewing and confirming an undo.

use crossterm::event::KeyCode;
use recant_shared::api::{Conflict, ConflictingWriter, UndoOptions, UndoReport, UndoState, UndoTable};
use recant_shared::id::{Digest, SessionId, Xid};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::TableName;

use super::history::{History, MISMATCH};
use super::reviewer::Reviewer;
use crate::screens::{Reply, Request};

fn plan() -> UndoReport {
    let table = |name: &str, reverted| UndoTable {
        table: TableName { schema: "public".into(), name: name.into() },
        removed: 0,
        reverted,
        restored: 0,
    };
    UndoReport {
        schema: vec![],
        discard_count: 0,
        blocking_count: 0,
        state: UndoState::Planned,
        session: MISMATCH,
        plan: Digest([9; 32]),
        rows: 302,
        tables: vec![table("customers", 2), table("orders", 300)],
        conflicts: vec![],
        conflict_count: 0,
        transactions_left_out: 4,
        changes_left_out: 0,
        refusal: None,
        undo_session: None,
    }
}

fn previewing(answer: Result<UndoReport, Problem>) -> Reviewer {
    let mut reviewer = Reviewer::of(History::shop(), Some(MISMATCH));
    reviewer.press("u").sees("Nothing is changed yet");
    assert!(matches!(reviewer.app.take_requests()[..], [Request::Preview(MISMATCH, _)]));
    reviewer.app.hear(&Reply::Preview(MISMATCH, UndoOptions::default(), answer.map(|report| (report, 17))));
    reviewer
}

#[test]
fn the_previewed_plan_is_sent_once() {
    let mut reviewer = previewing(Ok(plan()));
    reviewer.snapshot("undo-preview").press("\t\n\n\nq");
    let [Request::Apply(MISMATCH, undo)] = &reviewer.app.take_requests()[..] else { panic!("one undo") };
    assert_eq!((undo.plan, undo.seen, reviewer.app.has_quit()), (Some(plan().plan), 17, false));
    let applied =
        UndoReport { state: UndoState::Applied, undo_session: Some(SessionId([0xd4; 8])), ..plan() };
    reviewer.app.hear(&Reply::Applied(Ok(applied)));
    reviewer.snapshot("undo-applied");
    assert_eq!(reviewer.app.undo_in_flight(), None);
}

#[test]
fn enter_alone_cancels() {
    let mut reviewer = previewing(Ok(plan()));
    reviewer.press("\n").sees("MISMATCH");
    assert!(reviewer.app.take_requests().is_empty());
}

#[test]
fn a_pasted_confirmation_is_ignored() {
    let mut reviewer = previewing(Ok(plan()));
    reviewer.app.paste("\t\r");
    reviewer.app.press(KeyCode::Tab.into(), true);
    reviewer.app.press(KeyCode::Enter.into(), false);
    assert!(reviewer.sees("too fast").app.take_requests().is_empty());
}

#[test]
fn skipping_a_conflict_leads_to_another_preview() {
    let writer = ConflictingWriter {
        transaction: Xid(736),
        role: Some("app".into()),
        application: Some("web".into()),
    };
    let conflict = Conflict {
        table: "public.orders".into(),
        key: "id=1042".into(),
        reason: "discount was changed again".into(),
        writer: Some(writer),
    };
    let mut reviewer = previewing(Ok(UndoReport {
        state: UndoState::Refused,
        conflicts: vec![conflict],
        conflict_count: 1,
        refusal: Some(Problem::new(Code::Conflict, "1 row is in conflict.").hint("Use --skip-conflicts.")),
        ..plan()
    }));
    reviewer.snapshot("undo-conflict").press("\t\n");
    let requests = reviewer.app.take_requests();
    assert!(matches!(requests[..], [Request::Preview(MISMATCH, UndoOptions { skip_conflicts: true, .. })]));
}

#[test]
fn an_undo_is_never_queued() {
    let mut reviewer = previewing(Err(Problem::new(Code::ServerUnreachable, "The server does not answer.")));
    assert!(!reviewer.sees("does not answer").press("\t\n").screen().contains("pending"));
    assert!(reviewer.app.take_requests().is_empty());
}

#[test]
fn a_lost_answer_is_remembered_for_the_way_out() {
    let mut reviewer = previewing(Ok(plan()));
    reviewer
        .press("\t\n")
        .app
        .hear(&Reply::Applied(Err(Problem::new(Code::OutcomeUnknown, "It is not known."))));
    assert!(reviewer.sees("It is not known.").app.undo_in_flight().is_some());
}
