//! Which week a call counts in, and that names stay text.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use pulldown_cmark::{Event as Markdown, Options, Parser, Tag};
use recant_shared::api::Unit;
use recant_shared::gate::ApprovalStep;
use recant_shared::id::{ApprovalId, Digest};
use recant_shared::ledger::Event;
use recant_shared::session::Call;

use super::log::{Log, write};
use crate::Stretch;
use crate::readiness::Readiness;
use crate::report::Report;

const HOSTILE: [&str; 9] = [
    "<script>alert(1)</script>",
    "\"><img src=x onerror=alert(1)>",
    "[click](javascript:alert(1)) ![](http://a.example/b)",
    "a | b\n# heading\r\nBcc: x",
    "=HYPERLINK(\"x\")",
    "x;=1+1;@SUM(A1)",
    "1. *one* `two` &amp; \\",
    "- \x1b[2J\u{202e}txt",
    " +1 www.example.com <https://a.example>",
];

fn week(day: &str) -> Stretch {
    Stretch::holding(Unit::Week, day.parse().unwrap())
}

fn report(log: &Log, day: &str) -> Report {
    Report::of(&log.books(), week(day), log.now).unwrap()
}

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

#[test]
fn a_call_counts_in_the_local_week_in_which_it_was_made() {
    let mut log = Log::of("acme");
    let session = log.open("helper");
    log.now = at("2026-03-30T12:00:00Z");
    // Berlin's clocks went forward on Sunday the 29th, so that week began at 23:00 UTC and ended at 22:00.
    for time in [
        "2026-03-22T22:59:59Z",
        "2026-03-22T23:00:00Z",
        "2026-03-29T21:59:59Z",
        "2026-03-29T22:00:00Z",
        "2026-03-29T23:00:00Z",
    ] {
        log.call(session, Call { at: at(time), ..write(1, 1, Some(1)) });
    }
    let calls =
        |log: &Log| ["2026-03-16", "2026-03-23", "2026-03-30"].map(|day| report(log, day).totals.calls);
    assert_eq!(calls(&log), [2, 3, 0]);
    log.add(Event::TimeZoneChanged { zone: "Europe/Berlin".into(), by: "owner".into() });
    assert_eq!(calls(&log), [1, 2, 2]);
    assert_eq!(
        Vec::from_iter(report(&log, "2026-03-30").trend.iter().map(|totals| totals.calls)),
        [0, 0, 1, 2, 2]
    );
}

#[test]
fn the_mail_is_due_at_eight_by_the_local_clock() {
    let due = |day, zone| week(day).mail_time(&TimeZone::get(zone).unwrap());
    assert_eq!(due("2026-03-22", "Europe/Berlin"), at("2026-03-23T07:00:00Z"));
    assert_eq!(due("2026-03-29", "Europe/Berlin"), at("2026-03-30T06:00:00Z"));
    assert_eq!(due("2026-10-26", "America/New_York"), at("2026-11-02T13:00:00Z"));
    assert_eq!(due("2026-12-31", "Asia/Kathmandu"), at("2027-01-04T02:15:00Z"));
    assert_eq!([week("2026-12-31").label(), week("2027-01-03").label()], ["2026-W53"; 2]);
}

#[test]
fn a_week_has_its_mismatches_undos_and_times_to_decide() {
    let mut log = Log::eventful(["acme", "helper", "web"]);
    for (number, hours, end) in [
        (1, 1, ApprovalStep::Denied),
        (2, 2, ApprovalStep::Denied),
        (3, 9, ApprovalStep::Denied),
        (4, 50, ApprovalStep::Expired),
    ] {
        let (id, (database, server, pass, agent, opened_by, rules, facts, changes)) =
            (ApprovalId([number; 8]), Default::default());
        let step = ApprovalStep::Requested {
            database,
            server,
            pass,
            agent,
            opened_by,
            rules,
            facts,
            changes,
            held: Digest::ZERO,
        };
        log.add(Event::Approval { id, step });
        log.wait_hours(hours);
        log.add(Event::Approval { id, step: end });
    }
    let report = report(&log, "2026-03-02");
    assert_eq!(report.headline(), "1 session, 1 mismatch, 1 undo");
    assert_eq!((report.commits.would_stop, &*report.top_rules[0].id), (1, "many-rows"));
    let approvals = report.approvals;
    assert_eq!((approvals.requested, approvals.denied, approvals.expired), (4, 3, 1));
    assert_eq!((approvals.median_seconds, approvals.longest_seconds), (Some(7200), Some(9 * 3600)));
    assert_eq!((report.side_doors[0].undeclared_writers, report.side_doors[0].writers[0].rows), (1, 2));
}

/// The structure of a document, without its text.
fn skeleton(markdown: &str) -> (Vec<String>, String) {
    let (mut parts, mut text) = (Vec::new(), String::new());
    for event in Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Markdown::Text(more) => text += &more,
            Markdown::Start(Tag::Table(_)) => parts.push("table".to_owned()),
            other => parts.push(format!("{other:?}")),
        }
    }
    (parts, text)
}

#[test]
fn hostile_names_stay_text_in_every_format() {
    let documents = |name| {
        let log = Log::eventful([name; 3]);
        let report = report(&log, "2026-03-02");
        (
            [report.document(), Readiness::of(&log.books(), log.period()).unwrap().document()],
            report.csv().unwrap(),
        )
    };
    let (tame, _) = documents("tame");
    for name in HOSTILE {
        let ((hostile, csv), shown) = (documents(name), recant_shared::text::Shown::line(name));
        for (hostile, tame) in hostile.iter().zip(&tame) {
            let ((parts, text), tags) =
                (skeleton(&hostile.markdown()), |html: String| html.matches(['<', '>', '"']).count());
            assert_eq!(parts, skeleton(&tame.markdown()).0, "{name}");
            assert!(text.contains(shown.as_str().trim()), "{name}: {text}");
            assert_eq!(tags(hostile.html()), tags(tame.html()), "{name}");
            assert_eq!(hostile.plain().lines().count(), tame.plain().lines().count());
            assert!(
                !(hostile.html() + &hostile.markdown() + &hostile.plain())
                    .contains(['\x1b', '\r', '\u{202e}'])
            );
        }
        for delimiter in [b',', b';'] {
            let mut sheet =
                csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(&csv[..]);
            for row in sheet.records().map(Result::unwrap) {
                assert!(delimiter == b';' || row.len() == 6);
                assert!(
                    row.iter().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])),
                    "{row:?}"
                );
            }
        }
    }
}
