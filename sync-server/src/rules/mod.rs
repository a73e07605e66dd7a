//! Each organisation's rules: their versions, which of them are in force, and trials of drafts.

mod change;
pub mod replay;
pub mod routes;
pub mod solver;
pub mod store;
mod trial;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::GenericClient;
use recant_rules::{Rules, STARTER};
use recant_shared::gate::{Mode, RulesChange, RulesState, RulesStep};
use recant_shared::id::OrgId;
use recant_shared::problem::Code;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::task::spawn_blocking;

pub use self::change::Change;
use crate::error::{Error, Result};
use crate::http::to_completion;
use crate::ledger::{Appender, Ledger};
use crate::vault::Contents;

const REREAD_EVERY: Duration = Duration::from_millis(500);

pub struct InForce {
    pub mode: Mode,
    pub version: u32,
    pub rules: Arc<Rules>,
    pub shadow: Option<(u32, Arc<Rules>)>,
}

#[derive(Clone)]
pub struct Book {
    ledger: Ledger,
    pages: Arc<Mutex<HashMap<OrgId, Arc<Mutex<Page>>>>>,
}

/// Empty until it is first read. It is locked throughout a change, so changes are announced in the
/// order in which they were stored.
type Page = Option<watch::Sender<Arc<InForce>>>;

/// The sole right to change one organisation's rules. It is taken before the log's lock.
pub struct Turn {
    book: Book,
    page: OwnedMutexGuard<Page>,
}

/// Gives a new organisation the starter rules, which stop nothing until they are enforced.
pub async fn start(log: &mut Appender<'_>, by: &str) -> Result<()> {
    let state = RulesState { mode: Mode::Observe, version: 1, shadow: None };
    let change = RulesChange { step: RulesStep::Started, state, by: by.to_owned() };
    store::record(log, change, Some((state.version, STARTER))).await
}

impl Book {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, pages: Arc::default() }
    }

    /// A change shows here before its request is answered.
    pub async fn in_force(&self, org: OrgId) -> Result<watch::Receiver<Arc<InForce>>> {
        let mut page = self.page(org).await;
        match &*page {
            Some(announced) => Ok(announced.subscribe()),
            None => Ok(announce(&mut page, self.read(org).await?)),
        }
    }

    pub async fn turn(&self, org: OrgId) -> Turn {
        Turn { book: self.clone(), page: self.page(org).await }
    }

    async fn change(&self, org: OrgId, change: Change, by: String) -> Result<RulesState> {
        let book = self.clone();
        to_completion(async move {
            let turn = book.turn(org).await;
            let mut client = book.ledger.store.client().await?;
            let mut log = book.ledger.begin(&mut client, org).await?;
            let state = change.record(&mut log, by).await?;
            turn.commit(log).await.map(|()| state)
        })
        .await
    }

    /// A commit that gave no answer may have happened.
    async fn reread(self, org: OrgId) {
        loop {
            tokio::time::sleep(REREAD_EVERY).await;
            let mut page = self.page(org).await;
            if let Ok(in_force) = self.read(org).await {
                announce(&mut page, in_force);
                return;
            }
        }
    }

    async fn page(&self, org: OrgId) -> OwnedMutexGuard<Page> {
        let page = self.pages.lock().await.entry(org).or_default().clone();
        page.lock_owned().await
    }

    async fn read(&self, org: OrgId) -> Result<InForce> {
        let client = self.ledger.store.client().await?;
        load(&client, org, store::state(&client, org).await?).await
    }
}

impl Turn {
    /// Announces what `log` leaves in force. It must not be dropped half way.
    pub async fn commit(mut self, log: Appender<'_>) -> Result<()> {
        let (org, state) = (log.org, store::state(&log.store, log.org).await?);
        if self.page.as_ref().is_some_and(|announced| announced.borrow().state() == state) {
            return log.commit().await;
        }
        let in_force = load(&log.store, org, state).await?;
        if let Err(error) = log.commit().await {
            tokio::spawn(self.book.reread(org));
            return Err(error);
        }
        announce(&mut self.page, in_force);
        Ok(())
    }
}

impl InForce {
    fn state(&self) -> RulesState {
        RulesState {
            mode: self.mode,
            version: self.version,
            shadow: self.shadow.as_ref().map(|(version, _)| *version),
        }
    }
}

fn announce(page: &mut Page, in_force: InForce) -> watch::Receiver<Arc<InForce>> {
    let in_force = Arc::new(in_force);
    let announced = page.get_or_insert_with(|| watch::Sender::new(in_force.clone()));
    announced.send_replace(in_force);
    announced.subscribe()
}

async fn load(client: &impl GenericClient, org: OrgId, state: RulesState) -> Result<InForce> {
    let shadow = match state.shadow {
        Some(version) => Some((version, stored(client, org, version).await?)),
        None => None,
    };
    let rules = stored(client, org, state.version).await?;
    Ok(InForce { mode: state.mode, version: state.version, rules, shadow })
}

/// A text that a newer server no longer accepts permits nothing, and can still be replaced.
pub async fn stored(client: &impl GenericClient, org: OrgId, version: u32) -> Result<Arc<Rules>> {
    let text = store::text(client, org, version).await?;
    Ok(Arc::new(spawn_blocking(move || Rules::parse(&text)).await?.unwrap_or_else(|faults| {
        tracing::error!(%org, version, ?faults, "the stored rules are not valid, so they deny everything");
        Rules::default()
    })))
}

async fn valid(text: String) -> Result<Rules> {
    spawn_blocking(move || Rules::parse(&text)).await?.map_err(|faults| {
        let first = faults.first().map(ToString::to_string).unwrap_or_default();
        Error::new(Code::InvalidInput, format!("The rules are not valid. At {first}"))
            .hint("See every fault: recant rules check FILE")
    })
}

/// What a person has written, if it can be kept as a version.
pub async fn admitted(secrets: &Contents, text: String) -> Result<Rules> {
    secrets.refuse_credentials("The text of the rules", &text)?;
    let rules = valid(text).await?;
    if rules.count() == 0 {
        return Err(Error::new(Code::InvalidInput, "That text holds no rules, so it would deny every call.")
            .hint("To stop every agent: recant stop"));
    }
    Ok(rules)
}
