//! The stack of screens, and what keys and replies do to it. It reads and writes only the store.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::id::{ApprovalId, Digest, SessionId, UndoId};
use recant_shared::problem::{Code, Problem};
use recant_shared::session::Action;
use recant_shared::text::Shown;

use super::live::Latest;
use crate::screens::approvals::{Choices, Order};
use crate::screens::help::Help;
use crate::screens::{self, Document, Effect, Reply, Request, Route, Screen};
use crate::sessions::words::sentence;
use crate::store::{self, Status, Store};
use crate::ui::keys::{Command, Keymap, Place};
use crate::ui::{Prompt, Size, Typed};

/// Terminals drop a longer clipboard request without a word.
const MAX_COPIED_BYTES: usize = 64 << 10;

pub struct App {
    store: Store,
    pub(super) keymap: Keymap,
    pub(super) zone: TimeZone,
    pub(super) screen: Box<dyn Screen>,
    beneath: Vec<Box<dyn Screen>>,
    pub(super) prompt: Option<(Prompt, Purpose)>,
    /// What the last key did. The next key clears it.
    pub(super) flash: Option<Result<String, Problem>>,
    pub(super) status: Status,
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
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Filter,
    Note(SessionId),
    Deny(ApprovalId),
}

impl App {
    pub fn new(
        store: Store,
        keymap: Keymap,
        zone: TimeZone,
        session: Option<SessionId>,
    ) -> store::Result<Self> {
        let mut app = Self {
            screen: screens::open(Route::Sessions(session), &store)?.0,
            status: store.status()?,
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
        };
        if let Some(session) = session {
            app.perform(Effect::Open(Route::Session(session)))?;
        }
        Ok(app)
    }

    pub fn has_quit(&self) -> bool {
        self.quit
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
            Reply::Chunk(..) | Reply::Preview(..) | Reply::Approval(..) | Reply::Pins(_) => {}
        }
    }

    /// Brings the status up to date, and notes whether the screen must be read afresh.
    pub(super) fn poll(&mut self) {
        let outcome = self.store.status().map(|status| {
            let contents =
                |status: &Status| (status.entries, status.pending, status.rejected, status.newest_bundle);
            self.stale |= contents(&status) != contents(&self.status);
            self.status = status;
        });
        self.report(outcome);
    }

    pub(super) fn load(&mut self) {
        let outcome = self.screen.load(&self.store, self.body, std::mem::take(&mut self.stale));
        self.report(outcome);
        self.requests.extend(self.screen.take_request());
        if self.screen.missing() != self.fetching {
            self.fetching = self.screen.missing();
            self.requests.extend(self.fetching.map(Request::Chunk));
        }
    }

    fn say(&mut self, text: &str) {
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
            (Command::Choose, _) if !self.typed => {
                self.say("That came too fast to be typed, so it was ignored. Press it again.")
            }
            (Command::Quit, _) => self.quit = true,
            (Command::Help, _) if self.screen.place() == Place::Help => self.close(),
            (Command::Help, _) => self.push(Box::new(Help::on(&*self.screen, &self.keymap))),
            (Command::Bypasses, _) => {
                return self.perform(Effect::Open(Route::Text(Document::Bypasses(self.zone.clone()))));
            }
            (Command::Sessions, _) => self.return_to(Place::Sessions),
            (Command::Approvals, _) if self.has_open(Place::Approvals) => self.return_to(Place::Approvals),
            (Command::Approvals, _) => return self.perform(Effect::Open(Route::Approvals)),
            (Command::Tools, _) if self.has_open(Place::Tools) => self.return_to(Place::Tools),
            (Command::Tools, _) => return self.perform(Effect::Open(Route::Tools)),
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
            (Command::Filter, _) => {
                self.prompt = Some((Prompt::new("/", &filter), Purpose::Filter));
                self.update_filter();
            }
            (Command::Back, _) if !filter.is_empty() => {
                self.screen.filter().into_iter().for_each(|filter| filter.text.clear())
            }
            _ => return self.screen.update(command).map_or(Ok(()), |effect| self.perform(effect)),
        }
        Ok(())
    }

    fn perform(&mut self, effect: Effect) -> store::Result<()> {
        match effect {
            Effect::Open(route) => {
                let (screen, request) = screens::open(route, &self.store)?;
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
            Effect::AskNote(session) => {
                self.prompt = Some((Prompt::new("Note: ", ""), Purpose::Note(session)))
            }
            Effect::AskReason(id) => {
                self.prompt =
                    Some((Prompt::new(&format!("Deny {} because: ", id.short()), ""), Purpose::Deny(id)))
            }
            Effect::CloseAndOrder(order) => {
                self.close();
                self.requests.push(Request::Order(order));
            }
            Effect::Copy(text) => self.copy(&text),
            Effect::DiscardRejected(session) => self.store.discard_rejected(Some(session))?,
            Effect::Request(request) => {
                if let Request::Apply(_, undo) = &request {
                    self.undoing = Some(undo.id);
                }
                self.requests.push(request);
            }
        }
        Ok(())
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

    fn has_open(&self, place: Place) -> bool {
        self.beneath.iter().chain([&self.screen]).any(|screen| screen.place() == place)
    }

    fn return_to(&mut self, place: Place) {
        while self.screen.place() != place && !self.beneath.is_empty() {
            self.close();
        }
    }

    fn type_in(&mut self, key: KeyEvent) -> store::Result<()> {
        let Some((prompt, purpose)) = &mut self.prompt else { return Ok(()) };
        match (prompt.press(key), *purpose) {
            (Typed::More, _) => {}
            (Typed::Cancelled, purpose) => {
                self.prompt = None;
                self.screen
                    .filter()
                    .filter(|_| purpose == Purpose::Filter)
                    .into_iter()
                    .for_each(|filter| filter.text.clear());
            }
            (Typed::Done, Purpose::Note(session)) if !prompt.text().trim().is_empty() => {
                // If this fails, the prompt stays open with the text in it.
                let (action, said) =
                    (Action::Note { text: prompt.text().to_owned() }, "added the note".to_owned());
                self.perform(Effect::Decide { session, action, seen: self.status.entries, said })?;
                self.prompt = None;
            }
            (Typed::Done, Purpose::Deny(_)) if prompt.text().trim().is_empty() => {
                self.say("A denial needs a reason, which the agent is told.")
            }
            (Typed::Done, Purpose::Deny(id)) => {
                self.requests.push(Request::Order(Order::Deny(id, prompt.text().to_owned())));
                self.prompt = None;
            }
            (Typed::Done, _) => self.prompt = None,
        }
        self.update_filter();
        Ok(())
    }

    fn update_filter(&mut self) {
        let Some(filter) = self.screen.filter() else { return };
        if let Some((prompt, Purpose::Filter)) = &self.prompt {
            prompt.text().clone_into(&mut filter.text);
        }
    }
}
