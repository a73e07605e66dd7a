//! The stack of screens, and what keys and replies do to it. It reads and writes only the store.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::id::{Digest, OrgId, UndoId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Action;
use recant_shared::suggestion::Answer;
use recant_shared::text::{Shown, counted};

use super::live::Latest;
use crate::screens::approvals::Choices;
use crate::screens::help::Help;
use crate::screens::{self, Document, Effect, Question, Reply, Request, Route, Screen};
use crate::sessions::words::sentence;
use crate::store::{self, Status, Store};
use crate::ui::keys::{Command, Keymap, Place};
use crate::ui::{Prompt, Size};

/// Terminals drop a longer clipboard request without a word.
const MAX_COPIED_BYTES: usize = 64 << 10;

pub struct App {
    store: Store,
    pub(super) keymap: Keymap,
    pub(super) zone: TimeZone,
    pub(super) screen: Box<dyn Screen>,
    beneath: Vec<Box<dyn Screen>>,
    pub(super) prompt: Option<(Prompt, Question)>,
    /// What the last key did. The next key clears it.
    pub(super) flash: Option<Result<String, Problem>>,
    pub(super) status: Status,
    pub(super) open_suggestions: u64,
    /// Why the last sync failed.
    pub(super) trouble: Option<Problem>,
    /// The room that the screen had when last drawn.
    pub(super) body: Size,
    /// Off at first, since a terminal that reports the mouse does not select text with it.
    pub(super) mouse: bool,
    /// On its way to the clipboard.
    pub(super) copied: Option<String>,
    pub(super) latest: Latest,
    /// An approval has come, and the bell is still to be rung.
    pub(super) bell: bool,
    stale: bool,
    requests: Vec<Request>,
    /// The chunk last asked for, so that it is asked for once.
    fetching: Option<Digest>,
    undoing: Option<UndoId>,
    sync_awaited: bool,
    /// Whether the last key was typed rather than pasted.
    typed: bool,
    quit: bool,
    /// The organisation to open once it has quit.
    pub(super) next_org: Option<OrgId>,
}

impl App {
    pub fn new(store: Store, keymap: Keymap, zone: TimeZone, start: Route) -> store::Result<Self> {
        let session = if let Route::Sessions(session) = start { session } else { None };
        let mut app = Self {
            screen: screens::open(start, &store, &zone, &keymap)?.0,
            status: store.status()?,
            open_suggestions: 0,
            store,
            keymap,
            zone,
            beneath: vec![],
            prompt: None,
            flash: None,
            trouble: None,
            body: Size::default(),
            mouse: false,
            copied: None,
            latest: Latest::default(),
            bell: false,
            stale: true,
            requests: vec![],
            fetching: None,
            undoing: None,
            sync_awaited: false,
            typed: false,
            quit: false,
            next_org: None,
        };
        if let Some(session) = session {
            app.perform(Effect::Open(Route::Session(session)))?;
        }
        Ok(app)
    }

    pub fn has_quit(&self) -> bool {
        self.quit
    }

    /// It was opened to read a pack, and has no server.
    pub fn is_on_a_pack(&self) -> bool {
        self.beneath.first().unwrap_or(&self.screen).place() == Place::Pack
    }

    pub fn undo_in_flight(&self) -> Option<UndoId> {
        self.undoing
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    /// `typed` is false for a key that came on the heels of another, as pasted ones do.
    pub fn press(&mut self, key: KeyEvent, typed: bool) {
        (self.flash, self.typed) = (None, typed);
        let outcome = match self.keymap.command(self.screen.place(), key) {
            _ if self.prompt.is_some() => self.type_in(key),
            _ if (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                self.quit = true;
                Ok(())
            }
            Some(command) => self.run(command),
            None => Ok(()),
        };
        self.report(outcome);
    }

    pub fn scroll(&mut self, direction: Command) {
        let outcome = self.run(direction);
        self.report(outcome);
    }

    /// Pasted text only ever goes into a prompt.
    pub fn paste(&mut self, text: &str) {
        if let Some((prompt, _)) = &mut self.prompt {
            prompt.paste(text);
            self.update_filter();
        }
    }

    pub fn hear(&mut self, reply: &Reply) {
        self.beneath.iter_mut().chain([&mut self.screen]).for_each(|screen| screen.hear(reply));
        match reply {
            Reply::Synced(outcome) => {
                if self.trouble.is_some() && outcome.is_ok() {
                    self.fetching = None;
                }
                self.trouble = outcome.clone().err();
                if std::mem::take(&mut self.sync_awaited) {
                    self.flash = Some(outcome.clone().map(|()| "Synced.".to_owned()));
                }
            }
            // An unknown outcome is said again on the way out, where it stays on the screen.
            Reply::Applied(Err(problem)) if problem.code == Code::OutcomeUnknown => {}
            Reply::Applied(_) => (self.undoing, self.flash) = (None, None),
            Reply::Live(outcome) => self.bell |= self.latest.hear(outcome),
            Reply::Ordered(outcome) => self.flash = Some(outcome.clone()),
            Reply::Chunk(..)
            | Reply::Preview(..)
            | Reply::Approval(..)
            | Reply::Pins(_)
            | Reply::Books(_)
            | Reply::Mailing(_)
            | Reply::Clients(_)
            | Reply::Trial(..) => {}
        }
    }

    /// Brings the status up to date, and notes whether the screen must be read afresh.
    pub(super) fn poll(&mut self, now: Timestamp) {
        let outcome = self.store.status().and_then(|status| {
            let contents =
                |status: &Status| (status.entries, status.pending, status.rejected, status.newest_bundle);
            self.stale |= contents(&status) != contents(&self.status);
            (self.status, self.open_suggestions) = (status, self.store.open_suggestions(now)?);
            Ok(())
        });
        self.report(outcome);
    }

    pub(super) fn load(&mut self) {
        let outcome = self.screen.load(&self.store, self.body, std::mem::take(&mut self.stale));
        self.report(outcome);
        self.requests.extend(std::iter::from_fn(|| self.screen.take_request()));
        if self.screen.missing() != self.fetching {
            self.fetching = self.screen.missing();
            self.requests.extend(self.fetching.map(Request::Chunk));
        }
    }

    pub(super) fn say(&mut self, text: &str) {
        self.flash = Some(Ok(text.to_owned()));
    }

    fn report(&mut self, outcome: store::Result<()>) {
        if let Err(error) = outcome {
            self.flash = Some(Err(error.into()));
        }
    }

    fn run(&mut self, command: Command) -> store::Result<()> {
        // Keys may outrun drawing. An action must still see what the keys before it did.
        if self.stale || !command.is_movement() {
            self.load();
        }
        let filter = self.screen.filter().map(|filter| filter.text.clone()).unwrap_or_default();
        match (command, self.screen.why_not(command)) {
            (_, Some(why)) => self.say(why),
            (Command::Choose | Command::DiscardRejected, _) if !self.typed => {
                self.say("That came too fast to be typed, so it was ignored. Press it again.")
            }
            _ if self.is_on_a_pack() && command.needs_an_organisation() => {
                self.say("Only this pack is open.")
            }
            (Command::Quit, _) => self.quit = true,
            (Command::Help, _) if self.screen.place() == Place::Help => self.close(),
            (Command::Help, _) => self.push(Box::new(Help::on(&*self.screen, &self.keymap))),
            (Command::Bypasses, _) => {
                return self.perform(Effect::Open(Route::Text(Document::Bypasses(self.zone.clone()))));
            }
            (Command::Search, _) => {
                self.perform(Effect::Open(Route::Search))?;
                self.ask(Question::Filter, "");
            }
            (Command::NextAttention, _) => return self.open_next(),
            (Command::Sessions, _) => self.return_to(Place::Sessions),
            (Command::Approvals, _) => return self.go_to(Place::Approvals, Route::Approvals),
            (Command::Suggestions, _) => return self.go_to(Place::Suggestions, Route::Suggestions),
            (Command::Tools, _) => return self.go_to(Place::Tools, Route::Tools),
            (Command::Audit, _) => return self.go_to(Place::Audit, Route::Audit),
            (Command::Stop, _) => self.push(Box::new(Choices::to_stop(self.screen.agent()))),
            (Command::Resume, _) => match self.latest.stopped() {
                Some(stopped) => self.push(Box::new(Choices::to_resume(stopped))),
                None => self.say("No agent is known to be stopped."),
            },
            (Command::Sync, _) => {
                (self.sync_awaited, self.fetching) = (true, None);
                self.requests.push(Request::Sync);
                self.say("Syncing…");
            }
            (Command::Mouse, _) => {
                self.mouse = !self.mouse;
                self.say(if self.mouse {
                    "The wheel scrolls. To select text, hold Shift."
                } else {
                    "The mouse is off."
                });
            }
            (Command::Filter, _) => self.ask(Question::Filter, &filter),
            (Command::Back, _) if !filter.is_empty() => {
                self.screen.filter().into_iter().for_each(|filter| filter.text.clear())
            }
            _ => return self.screen.update(command).map_or(Ok(()), |effect| self.perform(effect)),
        }
        Ok(())
    }

    pub(super) fn perform(&mut self, effect: Effect) -> store::Result<()> {
        match effect {
            Effect::Open(route) => {
                let (screen, request) = screens::open(route, &self.store, &self.zone, &self.keymap)?;
                self.push(screen);
                self.requests.extend(request);
            }
            Effect::Close => self.close(),
            Effect::Run(command) => {
                self.close();
                return self.run(command);
            }
            Effect::Decide { session, action, seen, said } => {
                self.store.decide(session, action, seen, Timestamp::now())?;
                self.requests.push(Request::Sync);
                self.stale = true;
                self.say(&sentence(&said));
            }
            Effect::MarkReviewed { sessions, seen } => {
                self.stale = true;
                self.store.decide_for_each(
                    &sessions,
                    &Action::Reviewed { reviewed: true },
                    seen,
                    Timestamp::now(),
                )?;
                self.requests.push(Request::Sync);
                self.say(&format!("Marked {} as reviewed.", counted(sessions.len() as u64, "session")));
            }
            Effect::Answer(id, answer) => {
                let said = match &answer {
                    Answer::Accept { .. } => {
                        "Accepted. Nothing that is enforced changes until it is promoted."
                    }
                    Answer::Reject { .. } => "Rejected. It stays quiet until its evidence doubles.",
                    Answer::Snooze { .. } => "Snoozed for a week.",
                };
                self.store.answer(id, answer, Timestamp::now())?;
                self.requests.push(Request::Sync);
                self.return_to(Place::Suggestions);
                self.stale = true;
                self.say(said);
            }
            Effect::Ask(question) => self.ask(question, ""),
            Effect::CloseAndOrder(order) => {
                self.close();
                self.requests.push(Request::Order(order));
            }
            Effect::SwitchTo(org) => (self.next_org, self.quit) = (Some(org), true),
            Effect::Copy(text) => self.copy(&text),
            Effect::DiscardRejected(session) => self.store.discard_rejected(Some(session))?,
            Effect::ForgetRefusal(id) => self.store.forget_refusals(Some(id))?,
            Effect::Request(request) => {
                match &request {
                    Request::Apply(_, undo) => self.undoing = Some(undo.id),
                    Request::Refresh => self.say("Looking for suggestions…"),
                    _ => {}
                }
                self.requests.push(request);
            }
        }
        Ok(())
    }

    fn open_next(&mut self) -> store::Result<()> {
        let current = self.screen.session();
        let Some(next) = self.store.next_needing_attention(current)? else {
            self.say(if current.is_some() {
                "No other session needs attention."
            } else {
                "No session needs attention."
            });
            return Ok(());
        };
        self.return_to(Place::Sessions);
        self.perform(Effect::Open(Route::Session(next)))
    }

    /// What is copied may be pasted into a shell, so it is escaped like what is drawn.
    fn copy(&mut self, text: &str) {
        let text = Shown::block(text.trim_end());
        if text.as_str().len() > MAX_COPIED_BYTES {
            return self.say("That is too long for the terminal's clipboard. Filter it first.");
        }
        self.say(&format!("Copied, if the terminal allows it: {}", Shown::line(text.as_str()).fit(40)));
        self.copied = Some(text.into());
    }

    fn push(&mut self, mut screen: Box<dyn Screen>) {
        self.latest.repeat().iter().for_each(|reply| screen.hear(reply));
        self.beneath.push(std::mem::replace(&mut self.screen, screen));
        self.stale = true;
    }

    fn close(&mut self) {
        if let Some(screen) = self.beneath.pop() {
            (self.screen, self.stale) = (screen, true);
        }
    }

    /// Back to a tab that is open already, or else on to it.
    fn go_to(&mut self, place: Place, route: Route) -> store::Result<()> {
        if self.beneath.iter().chain([&self.screen]).all(|screen| screen.place() != place) {
            return self.perform(Effect::Open(route));
        }
        self.return_to(place);
        Ok(())
    }

    fn return_to(&mut self, place: Place) {
        while self.screen.place() != place && !self.beneath.is_empty() {
            self.close();
        }
    }
}
