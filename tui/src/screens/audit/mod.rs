//! The Audit tab, with a page each for readiness, weeks, months and clients, and a pack that was verified.

mod answer;
mod answers;
mod clients;
mod pack;
mod report;

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_audit::document::Tone;
use recant_audit::{Books, Period};
use recant_shared::api::Unit;
use recant_shared::problem::Problem;

pub use self::answer::{AnswerDetail, Cited};
use self::answers::Answers;
use self::clients::Clients;
pub use self::pack::Pack;
use self::report::ReportPage;
use super::{Effect, Filter, Reply, Request, Route, Screen};
use crate::audit;
use crate::screens::trouble;
use crate::store::{self, Store};
use crate::ui::keys::{Command, Place};
use crate::ui::{PLAIN, QUIET, Row, SELECTED, STRONG, Size, wrapped};

/// With the time up to which they are known to be whole.
pub type DatedBooks = Arc<(Books, Timestamp)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Page {
    Readiness,
    Report(Unit),
    Clients,
}

const PAGES: [(Page, &str); 4] = [
    (Page::Readiness, "Readiness"),
    (Page::Report(Unit::Week), "Weeks"),
    (Page::Report(Unit::Month), "Months"),
    (Page::Clients, "Clients"),
];

pub struct Audit {
    page: usize,
    /// The books are read off the UI's thread, since the first time takes as long as the log is.
    books: Option<Result<DatedBooks, Problem>>,
    is_reading: bool,
    is_outdated: bool,
    answers: Answers,
    report: ReportPage,
    clients: Clients,
    requests: Vec<Request>,
    now: Timestamp,
}

impl Audit {
    pub fn new() -> Self {
        let (answers, report, clients, now) = Default::default();
        let requests = vec![Request::Examine];
        Self {
            page: 0,
            books: None,
            is_reading: false,
            is_outdated: true,
            answers,
            report,
            clients,
            requests,
            now,
        }
    }

    fn page(&self) -> Page {
        PAGES[self.page].0
    }

    /// What the page needs of the server.
    fn refresh(&mut self) {
        self.requests.push(match self.page() {
            Page::Readiness => Request::Examine,
            Page::Report(_) => Request::Mailing,
            Page::Clients => Request::Clients,
        });
    }

    fn turn(&mut self, pages: usize) {
        self.page = (self.page + pages) % PAGES.len();
        self.report.start_again();
        self.refresh();
    }
}

impl Screen for Audit {
    fn place(&self) -> Place {
        Place::Audit
    }

    fn title(&self) -> String {
        "Audit".to_owned()
    }

    fn load(&mut self, _: &Store, size: Size, stale: bool) -> store::Result<()> {
        self.is_outdated |= stale;
        if self.is_outdated && !self.is_reading {
            (self.is_outdated, self.is_reading) = (false, true);
            self.requests.push(Request::Books);
        }
        let size = Size { height: size.height.saturating_sub(1), ..size };
        match (self.page(), &self.books) {
            (Page::Readiness, _) => self.answers.fit(size),
            (Page::Report(unit), Some(Ok(books))) => self.report.fit(books, unit, self.now, size)?,
            (Page::Report(_), _) => {}
            (Page::Clients, _) => self.clients.fit(size),
        }
        Ok(())
    }

    fn view(&self, size: Size, zone: &TimeZone) -> Vec<Line<'static>> {
        let pages =
            PAGES.iter().fold(Row::new(size.width).gap(1), |row, &(page, name)| match page == self.page() {
                true => row.text(&format!("[{name}]"), SELECTED),
                false => row.text(&format!(" {name} "), PLAIN),
            });
        let tally = match self.page() {
            Page::Readiness => format!("the last {} days", Period::USUAL_DAYS),
            Page::Report(_) => String::new(),
            Page::Clients => self.clients.tally(),
        };
        let size = Size { height: size.height.saturating_sub(1), ..size };
        let body = match (self.page(), &self.books) {
            (Page::Clients, _) => self.clients.view(size, zone),
            (_, None) => {
                wrapped("Checking the whole log. Next time, only what is new is read.", size.width, QUIET)
            }
            (_, Some(Err(problem))) => trouble(problem, size.width),
            (Page::Readiness, _) => self.answers.view(size),
            (Page::Report(_), _) => self.report.view(size),
        };
        [vec![pages.split("", PLAIN, &tally, QUIET)], body].concat()
    }

    fn update(&mut self, command: Command) -> Option<Effect> {
        match (command, self.page()) {
            (Command::Back, _) => return Some(Effect::Close),
            (Command::Next, _) => self.turn(1),
            (Command::Previous, _) => self.turn(PAGES.len() - 1),
            (Command::Refresh, _) => self.refresh(),
            (Command::Open, Page::Readiness) => {
                return Some(Effect::Open(Route::Answer(self.answers.selected()?.clone().into(), None)));
            }
            (Command::Open, Page::Clients) => {
                return self.clients.selected().map(|row| Effect::SwitchTo(row.id));
            }
            (_, Page::Readiness) => self.answers.go(command),
            (_, Page::Report(_)) => self.report.go(command),
            (_, Page::Clients) => self.clients.go(command),
        }
        None
    }

    fn why_not(&self, command: Command) -> Option<&'static str> {
        match (command, self.page()) {
            (Command::Later, Page::Report(_)) if self.report.is_newest() => {
                Some("This one is still running.")
            }
            (Command::Earlier | Command::Later, Page::Readiness | Page::Clients) => {
                Some("That is for weeks and months.")
            }
            (Command::Open | Command::Filter, Page::Report(_)) => {
                Some("To print or seal it: recant report weekly --help")
            }
            _ => None,
        }
    }

    fn label(&self, command: Command) -> Option<String> {
        let label = match (command, self.page()) {
            (Command::Earlier | Command::Later, Page::Readiness | Page::Clients)
            | (Command::Open | Command::Filter, Page::Report(_)) => "",
            (Command::Open, Page::Clients) => "switch to it",
            (Command::Next, _) => "next page",
            (Command::Refresh, Page::Clients) => "ask again",
            (Command::Refresh, _) => "",
            _ => return None,
        };
        Some(label.to_owned())
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        match self.page() {
            Page::Readiness => Some(&mut self.answers.filter),
            Page::Report(_) => None,
            Page::Clients => Some(&mut self.clients.filter),
        }
    }

    fn tick(&mut self, now: Timestamp) {
        self.now = now;
    }

    fn take_request(&mut self) -> Option<Request> {
        self.requests.pop()
    }

    fn hear(&mut self, reply: &Reply) {
        match reply {
            Reply::Books(outcome) => {
                let readiness =
                    outcome.clone().and_then(|books| audit::readiness(&books.0, books.1, Period::USUAL_DAYS));
                (self.is_reading, self.books) = (false, Some(readiness.clone().and(outcome.clone())));
                self.answers.show(readiness.map(|readiness| readiness.answers).unwrap_or_default());
                self.report.forget();
            }
            Reply::Mailing(outcome) => self.report.note_mailing(outcome),
            Reply::Clients(outcome) => self.clients.show(outcome.clone()),
            _ => {}
        }
    }
}

fn drawn(lines: impl IntoIterator<Item = (String, Tone)>, width: usize) -> Vec<Line<'static>> {
    let style = |tone| match tone {
        Tone::Plain => PLAIN,
        Tone::Strong => STRONG,
        Tone::Quiet => QUIET,
    };
    lines.into_iter().flat_map(|(text, tone)| wrapped(&text, width, style(tone))).collect()
}
