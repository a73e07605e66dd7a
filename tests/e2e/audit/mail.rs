//! A real SMTP server, and a Recant whose clock libfaketime has moved.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use recant_tests::{Recant, Running, installed, run, wait_for};

use super::{json, say};

const HOSTILE: &str = "Ünï <x@evil.example>, Bcc: y@evil.example";

struct Office {
    owner: Recant,
    python: PathBuf,
    faketime: PathBuf,
    port: u16,
}

/// As Python's mail library reads it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Mail {
    subject: String,
    envelope: String,
    date: Timestamp,
}

impl Office {
    fn open() -> Option<Self> {
        let python = installed(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/clients/venv/bin/python"),
            "run .ci/clients",
        )?;
        let faketime = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        let faketime = installed(faketime.into(), "install faketime")?;
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Some(Self { owner: Recant::fresh(), python, faketime, port })
    }

    fn start_smtp(&self) -> Running {
        let mut smtp = Command::new(&self.python);
        smtp.args([
            "-m",
            "aiosmtpd",
            "-n",
            "-l",
            &format!("127.0.0.1:{}", self.port),
            "-c",
            "aiosmtpd.handlers.Mailbox",
            "maildir",
        ]);
        let running = Running::start(smtp.current_dir(self.owner.folder()), "");
        wait_for("the SMTP server", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        running
    }

    fn restart_at(&self, time: &str) {
        say(&self.owner, "down").succeeds();
        self.start_at(time);
    }

    fn start_at(&self, time: &str) {
        let offset = time.parse::<Timestamp>().unwrap().duration_since(Timestamp::now()).as_secs();
        let mut up = self.owner.command(&["up"]);
        up.env("LD_PRELOAD", &self.faketime)
            .env("FAKETIME", format!("{offset:+}"))
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        run(up
            .env("RECANT_SMTP", format!("smtp://127.0.0.1:{}", self.port))
            .env("RECANT_MAIL_FROM", "Recant <recant@example.com>"))
        .succeeds();
    }

    /// Waits until there are that many.
    fn mails(&self, count: usize) -> Vec<Mail> {
        let inbox = self.owner.folder().join("maildir/new");
        wait_for("the mail", || fs::read_dir(&inbox).unwrap().count() >= count);
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/audit/read_mail.py");
        let read: Vec<[String; 3]> =
            run(Command::new(&self.python).arg(script).arg(&inbox)).succeeds().json();
        let mut mails = Vec::from_iter(read.into_iter().map(|[subject, envelope, date]| Mail {
            subject,
            envelope,
            date: date.parse().unwrap(),
        }));
        mails.sort();
        assert_eq!(mails.len(), count, "{mails:?}");
        mails
    }
}

#[test]
fn each_week_is_mailed_once_from_eight_across_a_change_of_clocks_and_an_outage() {
    let Some(office) = Office::open() else { return };
    let (owner, smtp) = (&office.owner, office.start_smtp());
    office.restart_at("2030-03-20T12:00:00Z");
    owner.ok(&["org", "create", HOSTILE]);
    owner.ok(&["org", "use", HOSTILE]);
    say(owner, "report zone europe/berlin").succeeds().says("Europe/Berlin");
    say(owner, "report mail").succeeds().says("Owner owner has given no address");
    say(owner, "report mail add a@example.com\r\nBcc:y@evil.example").exits(1).says("not a mail address");
    say(owner, "report mail me Ana@Example.com").succeeds().says("due Mon 25 Mar 08:00");

    // In winter, 08:00 in Berlin is 07:00 UTC.
    office.restart_at("2030-03-25T06:59:54Z");
    let first = office.mails(1).remove(0);
    assert_eq!(first.subject, format!("Agents at {HOSTILE}, 2030-W12: 0 sessions, 0 mismatches, 0 undos"));
    assert!(
        first.envelope == "ana@example.com" && first.date >= "2030-03-25T07:00:00Z".parse().unwrap(),
        "{first:?}"
    );
    // The clocks go forward on the 31st.
    office.restart_at("2030-04-01T05:59:54Z");
    let second = office.mails(2).remove(1);
    assert!(
        second.subject.contains("2030-W13") && second.date >= "2030-04-01T06:00:00Z".parse().unwrap(),
        "{second:?}"
    );

    // Recant is down on two Mondays, and then the mail server is.
    say(owner, "report mail add bo@example.com").succeeds();
    drop(smtp);
    office.restart_at("2030-04-17T12:00:00Z");
    wait_for("the fault", || json(owner, "report mail")["recipients"][1]["fault"].is_string());
    say(owner, "down").succeeds();
    // Another instance is sending Ana's.
    let (_smtp, other) = (office.start_smtp(), owner.store());
    other.run("BEGIN; SELECT FROM recipient WHERE address = 'ana@example.com' FOR UPDATE");
    office.start_at("2030-04-17T12:10:00Z");
    assert!(office.mails(4)[2..].iter().all(|mail| mail.envelope == "bo@example.com"));
    other.run("UPDATE recipient SET next_week = '2030-04-08' WHERE address = 'ana@example.com'; COMMIT");
    let late = Vec::from_iter(
        office.mails(5).split_off(2).into_iter().map(|mail| (mail.subject.contains("W15"), mail.envelope)),
    );
    assert_eq!(
        late,
        [(false, "bo@example.com".into()), (true, "ana@example.com".into()), (true, "bo@example.com".into())]
    );
    say(owner, "report mail test").succeeds().says("due Mon 22 Apr 08:00");
    assert!(office.mails(7)[6].subject.starts_with("Test: "));

    say(owner, "down").succeeds();
    say(owner, "up").succeeds();
    say(owner, "report mail").succeeds().says("the server has no mailer");
}
