//! Readiness, reports and clients.

use std::sync::Arc;

use recant_shared::api::{Client, Concerns, Mailing};
use recant_shared::id::OrgId;
use recant_shared::problem::{Code, Problem};

use super::history::History;
use super::reviewer::Reviewer;
use crate::audit::{self, clients};
use crate::screens::{Reply, Request};
use crate::sign_ins::{Server, SignIn};
use crate::ui::Size;

fn on_the_audit_tab() -> Reviewer {
    let mut reviewer = Reviewer::of(History::shop(), None);
    reviewer.press("5").sees("Checking the whole log");
    assert!(matches!(reviewer.app.take_requests()[..], [Request::Books, Request::Examine]));
    let books = audit::books(&reviewer.history.store).map(Arc::new);
    reviewer.app.hear(&Reply::Books(books));
    reviewer
}

fn client(number: u8, name: &str, client: Result<(u64, Concerns), Problem>) -> clients::Row {
    let (org, server) = (OrgId([number; 8]), Server::plain("http://127.0.0.1:1"));
    let sign_in =
        SignIn { org, org_name: name.into(), server, secret: String::new(), is_agent: false, is_local: true };
    let client = client.map(|(waiting_approvals, concerns)| Client {
        org,
        waiting_approvals,
        stopped: false,
        concerns: Some(concerns),
    });
    clients::Row::new(&sign_in, Some(OrgId([1; 8])), client)
}

#[test]
fn an_answer_leads_to_its_records() {
    let mut reviewer = on_the_audit_tab();
    reviewer.snapshot("readiness").press("/declared\n\n").snapshot("readiness-answer");
    reviewer.press("\n").sees("\"application\": \"billing\"");
}

#[test]
fn a_week_says_that_there_is_no_mailer() {
    let mut reviewer = on_the_audit_tab();
    let mailing = Mailing {
        has_mailer: false,
        time_zone: "UTC".into(),
        recipients: vec![],
        owners_without_address: vec![],
    };
    reviewer.press("\t").app.hear(&Reply::Mailing(Ok(mailing)));
    reviewer
        .snapshot("report-week")
        .press("]")
        .sees("still running")
        .press("[")
        .sees("0 sessions")
        .press("\t")
        .sees("1 mismatch");
}

#[test]
fn the_selection_stays_with_its_client_and_enter_goes_there() {
    let mut reviewer = on_the_audit_tab();
    let mut all = vec![
        client(
            2,
            "bakery\x1b[2J",
            Ok((2, Concerns { mismatches: 1, undeclared_writers: 3, ..Concerns::default() })),
        ),
        client(3, "faraway", Err(Problem::new(Code::ServerUnreachable, "No."))),
        client(1, "agency", Ok((0, Concerns::default()))),
    ];
    reviewer.press("h").app.hear(&Reply::Clients(Ok(all.clone())));
    reviewer.snapshot("clients").press("j");
    all.swap(0, 1);
    reviewer.app.hear(&Reply::Clients(Ok(all)));
    assert_eq!(reviewer.press("\n").app.next_org, Some(OrgId([3; 8])));
}

#[test]
fn its_pages_survive_every_small_size() {
    let mut reviewer = on_the_audit_tab();
    for (width, height) in
        [0, 1, 7, 20, 41].into_iter().flat_map(|width| [0, 1, 4, 10].map(|height| (width, height)))
    {
        reviewer.size = Size { width, height };
        reviewer.press("G\nG\n\x1b\x1b\tG[\tG\tG\t");
        assert_eq!(reviewer.app.screen.title(), "Audit");
    }
}

#[test]
fn an_entry_that_was_changed_on_this_machine_gives_no_answers() {
    let history = History::shop();
    let db = rusqlite::Connection::open(crate::store::Store::path(&history.home())).unwrap();
    assert_eq!(db.execute("UPDATE entries SET body = replace(body, '\"updated\":300', '\"updated\":0') WHERE body LIKE '%\"updated\":300%'", []), Ok(1));
    assert_eq!(audit::books(&history.store).unwrap_err().code, Code::VerificationFailed);
}
