//! The screens. `load` reads SQLite and nothing else; `update` and `view` do no I/O at all.

pub mod approvals;
pub mod audit;
mod document;
mod grid;
pub mod help;
mod list;
mod matching;
mod pager;
mod requests;
mod rows;
mod search;
mod session;
mod suggestions;
mod tools;
mod undo;

pub use document::Document;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::Line;
use recant_audit::readiness;
use recant_shared::api::UndoOptions;
use recant_shared::gate::Approval;
use recant_shared::id::{ApprovalId, Digest, OrgId, SessionId, SuggestionId};
use recant_shared::problem::Problem;
use recant_shared::session::{Action, Gap};
use recant_shared::suggestion::Answer;
use recant_shared::tool::Pin;

pub use self::requests::{Order, Reply, Request};
use crate::audit::check::Checked;
use crate::store::{self, Member, Offered, State, Store, Summary};
use crate::ui::keys::{Command, Keymap, Place};
use crate::ui::{ALARM, PLAIN, Row, SELECTED, Size, wrapped};

pub trait Screen {
    fn place(&self) -> Place;

    fn title(&self) -> String;

    /// Reads what is about to be shown. `stale` means that the store has changed since last time.
    fn load(&mut self, store: &Store, size: Size, stale: bool) -> store::Result<()>;

    fn view(&self, size: Size, zone: &TimeZone) -> Vec<Line<'static>>;

    /// Only called with commands that [`Screen::why_not`] allows.
    fn update(&mut self, command: Command) -> Option<Effect>;

    fn why_not(&self, _command: Command) -> Option<&'static str> {
        None
    }

    /// What the footer says in place of the action's usual label. An empty one hides it.
    fn label(&self, _command: Command) -> Option<String> {
        None
    }

    fn filter(&mut self) -> Option<&mut Filter> {
        None
    }

    /// A chunk that the reviewer has opened, and that only the server has.
    fn missing(&self) -> Option<Digest> {
        None
    }

    /// Whether loading again at once would get further.
    fn is_busy(&self) -> bool {
        false
    }

    /// The agent whose work is in view, which Stop then offers.
    fn agent(&self) -> Option<&str> {
        None
    }

    /// The session that has been opened.
    fn session(&self) -> Option<SessionId> {
        None
    }

    /// Comes before each drawing.
    fn tick(&mut self, _now: Timestamp) {}

    /// What it has come to need from the server since it was last asked.
    fn take_request(&mut self) -> Option<Request> {
        None
    }

    fn hear(&mut self, _reply: &Reply) {}
}

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    /// With the one to select at first.
    Sessions(Option<SessionId>),
    Session(SessionId),
    Rows {
        session: SessionId,
        member: Member,
    },
    Search,
    Text(Document),
    Undo(SessionId),
    Approvals,
    Approval(Box<Approval>),
    Suggestions,
    Suggestion(Box<Offered>),
    /// Promoting it or, if it is in force, rolling it back.
    Step(Box<Offered>),
    Tools,
    Tool {
        pin: Box<Pin>,
        namesakes: Vec<Pin>,
    },
    Audit,
    Pack(Box<Checked>),
    /// With its records, if it is a pack's.
    Answer(Box<readiness::Answer>, Option<Vec<audit::Cited>>),
}

pub enum Effect {
    Open(Route),
    Close,
    /// Close, then run a command on the screen beneath.
    Run(Command),
    Decide {
        session: SessionId,
        action: Action,
        seen: u64,
        said: String,
    },
    MarkReviewed {
        sessions: Vec<SessionId>,
        seen: u64,
    },
    Answer(SuggestionId, Answer),
    Ask(Question),
    CloseAndOrder(Order),
    Copy(String),
    DiscardRejected(SessionId),
    ForgetRefusal(SuggestionId),
    Request(Request),
    /// Open the UI again, on another organisation.
    SwitchTo(OrgId),
}

/// What a line of text is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Filter,
    Note(SessionId),
    WhyDeny(ApprovalId),
    WhyReject(SuggestionId),
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub text: String,
    /// How many match, and of how many, once that is known.
    pub count: Option<(usize, usize)>,
    applied: Option<String>,
}

impl Filter {
    fn needle(&self) -> String {
        self.text.to_lowercase()
    }

    fn matches(&self, text: &str) -> bool {
        self.text.is_empty() || text.to_lowercase().contains(&self.needle())
    }

    /// Whether the text differs from the last time this was asked.
    fn take_change(&mut self) -> bool {
        self.applied.replace(self.text.clone()).as_ref() != Some(&self.text)
    }
}

/// Gives the screen, and what it needs from the server to begin.
pub fn open(
    route: Route,
    store: &Store,
    zone: &TimeZone,
    keymap: &Keymap,
) -> store::Result<(Box<dyn Screen>, Option<Request>)> {
    Ok(match route {
        Route::Sessions(selected) => (Box::new(list::List::at(selected)), None),
        Route::Session(id) => (Box::new(session::Session::open(store, id, keymap)?), None),
        Route::Rows { session, member } => (Box::new(rows::Rows::open(store, session, member)?), None),
        Route::Search => (Box::new(search::Results::new()), None),
        Route::Text(document) => (Box::new(pager::Pager::new(document)), None),
        Route::Approvals => (Box::new(approvals::List::default()), None),
        Route::Approval(approval) => (Box::new(approvals::Detail::new(*approval)), None),
        Route::Suggestions => (Box::new(suggestions::List::default()), None),
        Route::Suggestion(offered) => (Box::new(suggestions::Detail::new(*offered, zone.clone())), None),
        Route::Step(offered) => {
            let (step, request) = suggestions::Step::new(&offered, zone.clone());
            (Box::new(step), request)
        }
        Route::Tools => (Box::new(tools::List::default()), None),
        Route::Tool { pin, namesakes } => (Box::new(tools::Detail::new(*pin, namesakes)), None),
        Route::Audit => (Box::new(audit::Audit::new()), None),
        Route::Pack(checked) => (Box::new(audit::Pack::new(*checked)), None),
        Route::Answer(answer, records) => {
            (Box::new(audit::AnswerDetail::open(store, *answer, records)?), None)
        }
        Route::Undo(id) => {
            let first = Request::Preview(id, UndoOptions::default());
            (Box::new(undo::Undo::new(store.summary(id)?)), Some(first))
        }
    })
}

pub fn trouble(problem: &Problem, width: usize) -> Vec<Line<'static>> {
    let hint = problem.hint.iter().flat_map(|hint| wrapped(hint, width, PLAIN));
    wrapped(&problem.message, width, ALARM).into_iter().chain(hint).collect()
}

fn agent_of(summary: &Summary) -> Option<&str> {
    (summary.undoes.is_none() && !summary.standing).then_some(&summary.agent)
}

/// What can be told without asking the server.
fn why_no_undo(summary: &Summary) -> Option<&'static str> {
    if summary.state == State::Open {
        Some("The session is still open. Seal the work so far with: recant session cut")
    } else if summary.expired {
        Some(crate::sessions::words::EXPIRED)
    } else if summary.database_removed {
        Some("Its database was removed from Recant.")
    } else if !summary.gaps.iter().all(Gap::can_be_accepted) {
        Some("The record is incomplete, so an undo could not be exact.")
    } else {
        None
    }
}

/// The actions on a whole session, which the list and the session's own screen share.
fn on_session(command: Command, summary: &Summary, seen: u64) -> Option<Effect> {
    let session = summary.id;
    Some(match command {
        Command::Undo => Effect::Open(Route::Undo(session)),
        Command::Calls => Effect::Open(Route::Text(Document::Calls(session))),
        Command::Info => Effect::Open(Route::Text(Document::About(session))),
        Command::Note => Effect::Ask(Question::Note(session)),
        Command::Copy => Effect::Copy(session.to_string()),
        Command::Reviewed => {
            let reviewed = !summary.reviewed || summary.open_conflicts > 0;
            let said =
                format!("marked {} as {}reviewed", session.short(), if reviewed { "" } else { "not " });
            Effect::Decide { session, action: Action::Reviewed { reviewed }, seen, said }
        }
        _ => return None,
    })
}

/// Adds a choice to `row`, with a pointer if it is highlighted.
fn button(row: Row, label: &str, on: bool) -> Row {
    row.text(if on { " >" } else { "  " }, PLAIN)
        .text(&format!("[ {label} ]"), if on { SELECTED } else { PLAIN })
}

/// Fills or cuts `lines` to exactly `height`.
pub fn padded(mut lines: Vec<Line<'static>>, height: usize) -> Vec<Line<'static>> {
    lines.resize(height, Line::default());
    lines
}
