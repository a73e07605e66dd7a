//! Approvals and Stop, with the server's part played by the test.

use crossterm::event::KeyCode;
use jiff::SignedDuration;
use recant_shared::api::{ApprovalDetail, Live, NewStop, Resume};
use recant_shared::gate::{
    Approval, ApprovalState, Held, HeldStatement, Kind, Measured, Sample, Stop, Stopped,
};
use recant_shared::id::{ApprovalId, DatabaseId, Digest, PersonId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::TableName;

use super::history::History;
use super::reviewer::Reviewer;
use crate::screens::Order;
use crate::screens::{Reply, Request};
use crate::ui::Size;

const FAN_OUT: &str = "UPDATE customers SET tier = $1 WHERE id = 7";

fn table(name: &str) -> TableName {
    TableName { schema: "public".into(), name: name.into() }
}

fn updated(name: &str, columns: &[&str], before: &[&str], after: &[&str]) -> Sample {
    let row = |values: &[&str]| Some(values.iter().map(|value| Some((*value).to_owned())).collect());
    let columns = columns.iter().map(|column| (*column).to_owned()).collect();
    Sample { table: table(name), kind: Kind::Update, columns, before: row(before), after: row(after) }
}

impl Reviewer {
    /// A larger `number` was asked later.
    fn asked(&self, number: u8, agent: &str, sql: &str) -> ApprovalDetail {
        let change = |name, rows| Measured { table: table(name), kind: Kind::Update, rows };
        let held = Held {
            rules: vec!["large-write".into()],
            allowance: Some(100),
            facts: vec![],
            statements: vec![HeldStatement {
                sql: sql.into(),
                parameters: vec![Some("gold".into())],
                shape: Digest::ZERO,
            }],
            changes: Some(vec![change("customers", 1), change("orders", 300)]),
            samples: vec![updated(
                "orders",
                &["id", "total", "discount"],
                &["1041", "9", "0"],
                &["1041", "9", "15"],
            )],
        };
        let asked_at = self.history.now + SignedDuration::from_secs(i64::from(number) - 59);
        let approval = Approval {
            id: ApprovalId([number * 0x11; 8]),
            state: ApprovalState::Waiting,
            agent: agent.into(),
            opened_by: "ana".into(),
            opener: PersonId([1; 8]),
            database: Some(DatabaseId([1; 8])),
            place: "shop".into(),
            rules: held.rules.clone(),
            rows: held.rows(),
            changes: held.changes.clone(),
            summary: Some(sql.into()),
            asked_at,
            expires_at: asked_at + SignedDuration::from_mins(15),
            quorum: 1,
            second_person: false,
            votes: vec![],
        };
        ApprovalDetail { approval, held: Some(held) }
    }

    fn told(&mut self, waiting: &[&ApprovalDetail], stopped: &[Option<&str>]) -> &mut Self {
        let stop = |agent: &Option<&str>| Stop {
            agent: agent.map(str::to_owned),
            person: PersonId([2; 8]),
            by: "bo".into(),
            reason: Some("wrong database".into()),
            at: self.history.now,
        };
        let waiting = waiting.iter().map(|detail| detail.approval.clone()).collect();
        let live =
            Live { waiting, stopped: Stopped(stopped.iter().map(stop).collect()), version: Digest::ZERO };
        self.app.hear(&Reply::Live(Ok(live)));
        self
    }

    fn shown(&mut self, detail: &ApprovalDetail) -> &mut Self {
        self.screen();
        let (id, requests) = (detail.approval.id, self.app.take_requests());
        assert!(matches!(requests[..], [Request::Approval(asked)] if asked == id), "{requests:?}");
        self.app.hear(&Reply::Approval(id, Ok(detail.clone())));
        self
    }

    fn orders(&mut self) -> Vec<Order> {
        let order = |request| if let Request::Order(order) = request { Some(order) } else { None };
        self.app.take_requests().into_iter().filter_map(order).collect()
    }
}

#[test]
fn approving_takes_a_choice_that_was_moved_off_cancel_and_typed() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    let first = reviewer.asked(1, "claude", FAN_OUT);
    let mut second = reviewer.asked(2, "migrate", "DROP TABLE orders");
    (second.approval.rows, second.approval.changes) = (None, None);
    reviewer.told(&[], &[]).press("2").snapshot("approvals-empty");
    reviewer.told(&[&first, &second], &[]).snapshot("approvals");
    reviewer.press("a").shown(&first).snapshot("approval").press("\n");
    assert_eq!(reviewer.orders(), []);

    reviewer.press("a").shown(&first).press("\t").sees(">[ Approve 301 rows in shop ]");
    reviewer.app.press(KeyCode::Enter.into(), false);
    assert_eq!(reviewer.orders(), []);
    reviewer.press("\n\t\n");
    assert_eq!(reviewer.orders(), [Order::Approve(first.approval.id)]);
}

#[test]
fn nothing_is_approved_before_it_is_shown_or_after_it_has_ended() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    let mut asked = reviewer.asked(1, "claude", FAN_OUT);
    reviewer.told(&[&asked], &[]).press("2a\t\n");
    assert_eq!(reviewer.orders(), []);
    reviewer.press("a").shown(&asked).press("\t").told(&[], &[]);
    asked.approval.state = ApprovalState::Denied;
    reviewer.shown(&asked).sees("Denied.").press("\n");
    assert_eq!(reviewer.orders(), []);
}

#[test]
fn a_refresh_never_puts_another_approval_under_a_key() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    let [one, two, three] = [1, 2, 3].map(|number| reviewer.asked(number, "claude", FAN_OUT));
    reviewer.told(&[&one, &two, &three], &[]).press("2j").sees(">222222");
    reviewer.told(&[&two, &three], &[]).sees(">222222");
    reviewer.told(&[&three], &[]).sees(">222222 ended").press("d").sees("It is no longer waiting.");
    assert!(!reviewer.press("j").sees(">333333").screen().contains("222222"));
    reviewer.press("d\n").sees("A denial needs a reason").told(&[&one], &[]).press("too many\n");
    assert_eq!(reviewer.orders(), [Order::Deny(three.approval.id, "too many".into())]);
}

#[test]
fn the_bell_rings_once_for_each_new_approval_on_any_screen() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    let [one, two] = [1, 2].map(|number| reviewer.asked(number, "claude", FAN_OUT));
    assert!(!reviewer.told(&[&one], &[]).sees("2 Approvals(1)").press("\n").app.bell);
    assert!(std::mem::take(&mut reviewer.told(&[&one, &two], &[]).sees("2 approvals waiting").app.bell));
    reviewer.app.hear(&Reply::Live(Err(Problem::new(Code::ServerUnreachable, "It is down."))));
    reviewer
        .press("2")
        .sees("Approvals need the server. It is down.")
        .press("d")
        .sees("That needs the server.");
    assert!(!reviewer.told(&[&two], &[]).app.bell);
    reviewer.press("\x1b").sees("1 approval waiting").press("1").sees("[1 Sessions]");
}

#[test]
fn stop_and_resume_ask_first_and_a_banner_shows_meanwhile() {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer.press("R").sees("No agent is known to be stopped.").press("S").snapshot("stop").press("\n");
    assert_eq!(reviewer.orders(), []);
    reviewer.press("Sj\n");
    assert_eq!(reviewer.orders(), [Order::Stop(NewStop { agent: Some("claude".into()), reason: None })]);
    reviewer.told(&[], &[Some("claude")]).snapshot("list-stopped").press("Rj\n");
    assert_eq!(reviewer.orders(), [Order::Resume(Resume { agent: Some("claude".into()) })]);
    reviewer.told(&[], &[None, Some("claude")]).sees("STOPPED: bo stopped all agents").press("Rj\n");
    assert_eq!(reviewer.orders(), [Order::Resume(Resume { agent: None })]);
}

#[test]
fn hostile_text_and_small_windows_break_no_approval() {
    let tricks = "\x1b[2J\u{202e}雪\r\nIt would change 1 row";
    let mut reviewer = Reviewer::of(History::shop(), None);
    let mut asked = reviewer.asked(1, tricks, tricks);
    asked.held.as_mut().unwrap().samples = vec![updated(tricks, &[tricks], &[""], &[tricks])];
    reviewer
        .told(&[&asked], &[Some(tricks)])
        .press("2\n")
        .shown(&asked)
        .sees("| It would change 1 row")
        .press("1");
    for (width, height) in [0, 1, 7, 20, 41].into_iter().flat_map(|w| [0, 1, 6, 10].map(|h| (w, h))) {
        reviewer.size = Size { width, height };
        reviewer.press("2Gd雪\x1b\n").shown(&asked).press("GSG\x1bRG\x1b1");
    }
}
