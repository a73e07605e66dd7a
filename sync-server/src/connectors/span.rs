//! Where a watched database's log stood before and after a call. The service behind a connector
//! writes as itself, so what committed in between is all that points to the call.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use recant_shared::gate::ToolCall;
use recant_shared::id::{DatabaseId, Lsn, OrgId};
use recant_shared::ledger::Event;
use recant_shared::session::CallSpan;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::databases::Database;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::mutex::lock;
use crate::passes::Pass;
use crate::tools::Actor;
use crate::watched::Connection;

/// A database that is down must not keep a call from a service that is up.
const PATIENCE: Duration = Duration::from_secs(3);

/// The calls under way share one connection to each database.
type Line = OnceCell<Connection>;
type Lines = HashMap<(OrgId, DatabaseId), Weak<Line>>;

#[derive(Clone)]
pub struct Spans {
    ledger: Ledger,
    lines: Arc<std::sync::Mutex<Lines>>,
}

/// It is logged when it ends or is dropped, as it is when the agent hangs up or is stopped.
pub struct Running(Option<Begun>);

struct Begun {
    spans: Spans,
    pass: Arc<Pass>,
    line: Arc<Line>,
    span: CallSpan,
}

impl Spans {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, lines: Arc::default() }
    }

    pub async fn begin(&self, actor: &Actor, call: &ToolCall) -> Running {
        let Some(pass) = actor.pass.clone().filter(|_| call.writes) else { return Running(None) };
        let line = {
            let mut lines = lock(&self.lines);
            let shared = lines.entry((pass.org, pass.database)).or_default();
            let line = shared.upgrade().unwrap_or_default();
            *shared = Arc::downgrade(&line);
            line
        };
        let from = self.position(&pass, &line).await.inspect_err(warn).ok();
        let (server, tool) = (call.server.clone(), call.name.clone());
        let span = from.map(|from| CallSpan { pass: pass.id, server, tool, from, to: from });
        Running(span.map(|span| Begun { spans: self.clone(), pass, line, span }))
    }

    async fn position(&self, pass: &Pass, line: &Line) -> Result<Lsn> {
        let connect =
            async || Database::load(&self.ledger.store, pass.org, pass.database).await?.connect().await;
        let read = async { Ok(line.get_or_try_init(connect).await?.now().await?.lsn) };
        timeout(PATIENCE, read).await.map_err(Error::internal)?
    }
}

impl Running {
    pub async fn end(mut self) {
        if let Some(logging) = self.log() {
            let _goes_on_by_itself = timeout(2 * PATIENCE, logging).await;
        }
    }

    fn log(&mut self) -> Option<JoinHandle<()>> {
        let begun = self.0.take()?;
        Some(tokio::spawn(async { begun.log().await.unwrap_or_else(|error| warn(&error)) }))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.log();
    }
}

impl Begun {
    async fn log(self) -> Result<()> {
        let Self { spans, pass, line, span } = self;
        let to = spans.position(&pass, &line).await?;
        if to == span.from {
            return Ok(());
        }
        let mut client = spans.ledger.store.client().await?;
        let mut log = spans.ledger.begin(&mut client, pass.org).await?;
        log.append(Event::CallSpanned(CallSpan { to, ..span })).await?;
        log.commit().await
    }
}

fn warn(error: &Error) {
    tracing::warn!(error = ?error.to_string(), "what commits during a connector's call will not be shown with it");
}
