//! Calls to tools, with their arguments and what the agent was told.

use recant_shared::gate::{Currency, Mode, Outcome};
use recant_shared::id::{Digest, SessionId};
use recant_shared::tool::{Exchange, ToolChunk, ToolRecord};
use serde::Serialize;

use super::calls::UNAVAILABLE;
use crate::store::{self, Cached, Store, ToolEntry};

#[derive(Serialize)]
pub struct ToolUse {
    #[serde(flatten)]
    pub record: ToolRecord,
    pub session: Option<SessionId>,
    /// Missing if it has expired or has not been fetched.
    #[serde(flatten)]
    pub exchange: Option<Exchange>,
}

/// Keeps the chunk last read, since neighbouring calls share one.
pub struct Exchanges<'a> {
    store: &'a Store,
    open: Option<(Digest, Cached<ToolChunk>)>,
}

impl<'a> Exchanges<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, open: None }
    }

    pub fn read(&mut self, entry: &ToolEntry) -> store::Result<ToolUse> {
        if self.open.as_ref().is_none_or(|(digest, _)| *digest != entry.chunk) {
            self.open = Some((entry.chunk, self.store.chunk(entry.chunk)?));
        }
        let exchange = match &self.open {
            Some((_, Cached::Here(chunk))) => chunk.exchanges.get(entry.place).cloned(),
            _ => None,
        };
        Ok(ToolUse { record: entry.record.clone(), session: entry.session, exchange })
    }
}

/// `github/create_issue`. Like all that follows, it is not escaped yet.
pub fn label(record: &ToolRecord) -> String {
    format!("{}/{}", record.server, record.tool)
}

/// `github/create_issue (write): held`.
pub fn gist(record: &ToolRecord) -> String {
    format!("{} ({}): {}", label(record), if record.writes { "write" } else { "read" }, record.fate)
}

impl ToolUse {
    /// How it was judged, what it was given, and what it answered.
    pub fn particulars(&self) -> Vec<String> {
        let ToolRecord { ruling, approval, money, .. } = &self.record;
        let verb = match (ruling.mode, ruling.judgement.outcome) {
            (_, Outcome::Allow) => "allow",
            (Mode::Enforce, Outcome::Hold) => "hold",
            (Mode::Enforce, Outcome::Deny) => "deny",
            (Mode::Observe, Outcome::Hold) => "would hold",
            (Mode::Observe, Outcome::Deny) => "would deny",
        };
        let rules = if ruling.judgement.rules.is_empty() {
            "by default".to_owned()
        } else {
            ruling.judgement.rules.join(", ")
        };
        let approval =
            approval.map(|approval| format!("; approval {}", approval.short())).unwrap_or_default();
        let mut lines = vec![format!("rules: {verb} ({rules}){approval}")];
        let money =
            money.as_ref().and_then(|money| Some(Currency::new(&money.currency)?.format(money.minor_units)));
        lines.extend(money.map(|money| format!("amount: {money}")));
        match &self.exchange {
            None => lines.push(UNAVAILABLE.to_owned()),
            Some(Exchange { arguments, answer }) => {
                lines.push(format!("arguments: {arguments}"));
                lines.extend((!answer.is_empty()).then(|| format!("answer: {answer}")));
            }
        }
        lines
    }
}
