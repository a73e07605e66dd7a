use super::*;
use crate::protocol::signal::Signal;

/// Drives a tracker with messages written as a tag and then a body, with `|` for NUL.
#[derive(Default)]
struct Talk(Tracker);

fn with_frame<T>(message: &str, use_frame: impl FnOnce(Frame) -> T) -> T {
    let bytes = message.replace('|', "\0").into_bytes();
    use_frame(Frame { tag: bytes[0], body: &bytes[1..] })
}

fn stamp(xid: u32, number: u32) -> String {
    format!("NSINFO|VINFO|CRC001|M{xid} {number}||")
}

const ERROR: &str = "ESERROR|VERROR|C22012|Mno||";

impl Talk {
    fn client(&mut self, messages: &[&str]) -> &mut Self {
        for message in messages {
            with_frame(message, |frame| self.0.client_sent(frame, Timestamp::UNIX_EPOCH, None, None));
        }
        self
    }

    fn server(&mut self, messages: &[&str]) -> &mut Self {
        for message in messages {
            with_frame(message, |frame| match Signal::of(&Report::read(frame.body)) {
                Some(Signal::Stamp(write)) => drop(self.0.stamp(write)),
                _ => self.0.server_sent(frame).unwrap(),
            });
        }
        self
    }

    /// Parse, Bind and Execute, all unnamed.
    fn run(&mut self, sql: &str) -> &mut Self {
        self.client(&[&format!("P|{sql}|"), "B||", "E|"])
    }

    /// Each call as `sql: tag rows sqlstate xid.stamp; …`.
    fn calls(&mut self) -> Vec<String> {
        let show = |command: &recant_shared::session::Command| {
            let words = [command.tag.clone()].into_iter().chain(command.rows.map(|rows| rows.to_string()));
            let writes = command.writes.iter().map(|write| format!("{}.{}", write.xid, write.stamp));
            words
                .chain(command.sqlstate.clone())
                .chain(writes)
                .collect::<Vec<_>>()
                .join(" ")
                .trim()
                .to_owned()
        };
        (self.0.take_recorded().iter())
            .map(|r| {
                format!(
                    "{}: {}",
                    r.statement.sql,
                    r.call.commands.iter().map(show).collect::<Vec<_>>().join("; ")
                )
            })
            .collect()
    }
}

#[test]
fn a_query_keeps_each_commands_first_stamp_in_each_transaction() {
    let mut talk = Talk::default();
    talk.client(&["Qq|"]).server(&[&stamp(7, 1), &stamp(7, 2), "CINSERT 0 3|", "CCREATE TABLE|"]);
    talk.server(&[&stamp(7, 3), &stamp(8, 1), &stamp(8, 2), ERROR]);
    assert!(talk.calls().is_empty());
    assert_eq!(talk.server(&["ZI"]).calls(), ["q: INSERT 3 7.1; CREATE TABLE; 22012 7.3 8.1"]);
    assert!(!talk.0.is_busy());
}

#[test]
fn only_stamps_are_swallowed() {
    let is_swallowed =
        |message: &str| with_frame(message, |frame| Signal::of(&Report::read(frame.body)).is_some());
    assert!(is_swallowed(&stamp(1, 1)));
    for other in ["NVINFO|C00000|M1 1||", "NVNOTICE|CRC001|M1 1||", "NVINFO|CRC001|Mhello||"] {
        assert!(!is_swallowed(other));
    }
}

#[test]
fn what_happens_at_sync_belongs_to_no_call() {
    let mut talk = Talk::default();
    talk.run("a").client(&["S"]).run("b").client(&["S"]);
    talk.server(&[
        "1",
        "2",
        &stamp(7, 1),
        "CUPDATE 1|",
        &stamp(7, 2),
        ERROR,
        "ZI",
        "1",
        "2",
        "CSELECT 0|",
        "ZI",
    ]);
    assert_eq!(talk.calls(), ["a: UPDATE 1 7.1", "b: SELECT 0"]);
}

#[test]
fn an_error_skips_to_the_next_sync_even_one_not_yet_sent() {
    let mut talk = Talk::default();
    talk.run("a").run("skipped").server(&["1", "2", ERROR]);
    talk.client(&["Qskipped too|", "S"]).run("b").server(&["ZI", "1", "2", "CDELETE 2|"]);
    assert_eq!(talk.calls(), ["a: 22012", "b: DELETE 2"]);
}

#[test]
fn a_parse_that_fails_is_recorded_and_not_remembered() {
    let mut talk = Talk::default();
    talk.client(&["Ps|first|", "Ps|second|", "S"]).server(&["1", ERROR, "ZI"]);
    talk.client(&["B|s|", "E|", "S"]).server(&["2", "CSELECT 1|", "ZI"]);
    assert_eq!(talk.calls(), ["second: 22012", "first: SELECT 1"]);
}

#[test]
fn a_name_dropped_in_sql_does_not_keep_its_old_text() {
    for (sql, tag) in
        [("deallocate S;", "DEALLOCATE"), ("deallocate \"s\"", "DEALLOCATE"), ("x", "DISCARD ALL")]
    {
        let mut talk = Talk::default();
        talk.client(&["Ps|old|", "S", &format!("Q{sql}|")]).server(&["1", "ZI", &format!("C{tag}|"), "ZI"]);
        talk.client(&["B|s|", "E|"]).server(&["2", "CDELETE 9|"]);
        assert_eq!(talk.calls()[1], "EXECUTE s: DELETE 9");
    }
}

#[test]
fn a_suspended_portal_is_one_call_whether_or_not_it_is_finished() {
    let mut talk = Talk::default();
    talk.client(&["P|a|", "Bp||", "Bq||", "Ep||||\x02", "Eq||||\x02", "S"]);
    talk.server(&["1", "2", "2", &stamp(7, 1), "s", &stamp(7, 2), "s", "ZT"]);
    assert!(talk.calls().is_empty());
    talk.client(&["Ep||||\x02", "S", "Qcommit|"]).server(&["CUPDATE 1|", "ZT", "CCOMMIT|", "ZI"]);
    assert_eq!(talk.calls(), ["a: UPDATE 3 7.1", "a: 7.2", "commit: COMMIT"]);
}

#[test]
fn a_sync_during_copy_is_answered_only_if_the_copy_has_failed() {
    for replies in [&["CCOPY 1|", "ZI"][..], &[ERROR, "ZI"], &[ERROR, "ZI", "ZI"]] {
        for sent_before_reply in 1..=4 {
            let mut talk = Talk::default();
            let (early, late) = ["S", "d", "c", "S"].split_at(sent_before_reply);
            talk.run("copy").client(early).server(&["1", "2", "G"]).client(late).client(&["Qnext|"]);
            talk.server(replies).server(&["CSELECT 1|", "ZI"]);
            assert_eq!(talk.calls()[1..], ["next: SELECT 1"]);
            assert!(!talk.0.is_busy());
        }
    }
}

#[test]
fn a_disconnect_records_everything_that_may_have_run_in_order_of_time() {
    let mut talk = Talk::default();
    talk.client(&["Qa|"]).run("b").run("c").server(&["CBEGIN|", &stamp(7, 1)]).0.disconnect();
    assert!(talk.0.recorded.is_sorted_by(|a, b| a.call.at < b.call.at));
    assert_eq!(talk.calls(), ["a: BEGIN; 7.1", "b: ", "c: "]);
}

#[test]
fn an_answer_to_nothing_is_not_guessed_at() {
    for reply in ["1", "CUPDATE 1|"] {
        let mut tracker = Tracker::default();
        assert!(with_frame(reply, |frame| tracker.server_sent(frame)).is_err());
        assert!(tracker.is_busy());
    }
}

#[test]
fn malformed_requests_are_left_for_postgres_to_refuse() {
    for request in ["Q", "F", "P", "Pa|b|\x7f\x7f", "B||\x7f\x7f", "B||||\x7f\x7f\x7f", "E"] {
        let mut talk = Talk::default();
        assert_eq!(talk.client(&[request, "S"]).server(&[ERROR, "ZI"]).calls().len(), 1, "{request:?}");
    }
}

#[test]
fn long_text_is_cut_between_characters() {
    let shown = display::text("雪".repeat(30_000).as_bytes());
    assert_eq!(shown, format!("{}…", "雪".repeat(65_536 / 3)));
}
