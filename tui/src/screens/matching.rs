//! The sessions that a filter matches. It reads each one's summary, so it goes a step at a time.

use recant_shared::id::SessionId;

use super::Filter;
use crate::sessions::words;
use crate::store::{self, Store, Summary};

const STEP: usize = 250;

#[derive(Default)]
pub struct Matching {
    /// In the order of the list.
    pub sessions: Vec<SessionId>,
    unread: Vec<SessionId>,
    /// What a second reading has found so far. The first's stays in view until it is done.
    fresher: Option<Vec<SessionId>>,
    is_outdated: bool,
}

impl Matching {
    pub fn start(store: &Store) -> store::Result<Self> {
        Ok(Self { unread: last_first(store)?, ..Self::default() })
    }

    pub fn is_busy(&self) -> bool {
        !self.unread.is_empty() || self.is_outdated
    }

    pub fn step(&mut self, store: &Store, filter: &Filter, stale: bool) -> store::Result<()> {
        self.is_outdated |= stale;
        if self.unread.is_empty() && std::mem::take(&mut self.is_outdated) {
            (self.unread, self.fresher) = (last_first(store)?, Some(Vec::new()));
        }
        let next = Vec::from_iter(self.unread.drain(self.unread.len().saturating_sub(STEP)..).rev());
        let found = store.summaries_of(&next)?.into_iter().filter(|session| filter.matches(&text(session)));
        self.fresher.as_mut().unwrap_or(&mut self.sessions).extend(found.map(|session| session.id));
        if let Some(fresher) = self.fresher.take_if(|_| self.unread.is_empty()) {
            self.sessions = fresher;
        }
        Ok(())
    }
}

fn last_first(store: &Store) -> store::Result<Vec<SessionId>> {
    Ok(store.listed(0..store.counts()?.sessions)?.into_iter().rev().collect())
}

fn text(session: &Summary) -> String {
    let (state, verdict) = (words::standing(session).join(" "), words::verdict(session));
    format!("{} {} on {} {state} {verdict}", session.id, session.agent, session.database)
}
