//! What the server offers: which of it the client is shown, and which tools may be called.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use recant_shared::id::{CallId, Digest};
use recant_shared::text::Shown;
use recant_shared::tool::{Fault, Hiding, INTERNAL_ERROR, Obstacle, Offer, Pin, Side};
use tokio::task::block_in_place;

use super::message::{Failure, REVISION_KEY, is_stateless, member};
use super::open::Slot;
use super::{Governor, Outlet, notify, send};
use crate::error::Error;
use crate::mutex::lock;
use crate::pins::Offered;
use crate::tools::Refusal;
use crate::tools::json::{Json, quoted};

const LIST_CHANGED: &str = "notifications/tools/list_changed";
const MOST_PAGES: usize = 1000;
const LISTING_PATIENCE: Duration = Duration::from_secs(30);
/// What a request of the newest revisions has to say about its client.
const CLIENT_KEYS: [&str; 3] =
    [REVISION_KEY, "io.modelcontextprotocol/clientCapabilities", "io.modelcontextprotocol/clientInfo"];

#[derive(Default)]
pub struct Catalogue {
    tools: Mutex<HashMap<String, Listed>>,
    /// The parameters with which this client can be told that the list has changed, if it can.
    announcement: Mutex<Option<String>>,
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy)]
struct Listed {
    definition: Digest,
    generation: u64,
    is_shown: bool,
}

impl Governor {
    /// Takes note of a notification of the server's.
    pub(super) fn overhear(&self, method: &str, json: &Json) {
        if method == LIST_CHANGED {
            self.open.generation.fetch_add(1, Ordering::Relaxed);
        } else if method == "notifications/subscriptions/acknowledged"
            && json.at(&["params", "notifications", "toolsListChanged"]).is_some_and(Json::is_true)
            && let Some(meta) = json.at(&["params", "_meta"])
        {
            *lock(&self.catalogue.announcement) = Some(format!(r#"{{"_meta":{}}}"#, meta.text()));
        }
    }

    /// Tells the client whenever a person's review changes which tools it may see. It never returns.
    pub async fn announce_reviews(&self, out: &Outlet) {
        let mut board = self.board.clone();
        while board.changed().await.is_ok() {
            let mut has_changed = false;
            for (name, listed) in lock(&self.catalogue.tools).iter_mut() {
                let is_shown = self.hides(Offer::Tool, name, listed.definition).is_empty();
                has_changed |= std::mem::replace(&mut listed.is_shown, is_shown) != is_shown;
            }
            let params = lock(&self.catalogue.announcement).clone().filter(|_| has_changed);
            if let Some(params) = params {
                let changed = format!(r#"{{"jsonrpc":"2.0","method":"{LIST_CHANGED}","params":{params}}}"#);
                send(out, Side::Client, &changed).await;
            }
        }
        std::future::pending().await
    }

    /// The reply to `initialize` or `server/discover`, whose instructions go straight to the model.
    pub(super) async fn greeting(&self, reply: &Json, out: &Outlet) -> Result<String, Failure> {
        let Some(result) = reply.get("result") else { return Ok(reply.text().to_owned()) };
        if let Some(revision) = result.get("protocolVersion").and_then(Json::string) {
            *lock(&self.revision) = Some(revision);
            let announces = result.at(&["capabilities", "tools", "listChanged"]).is_some_and(Json::is_true);
            *lock(&self.catalogue.announcement) = announces.then(|| "{}".to_owned());
        }
        if let Some(instructions) = member(result, "instructions")? {
            let seen = self.see(Offer::Instructions, vec![("server".to_owned(), instructions)], out).await?;
            if seen.iter().any(|(_, _, is_shown)| !is_shown) {
                return Ok(reply.with(instructions, r#""""#));
            }
        }
        Ok(reply.text().to_owned())
    }

    /// One page of a list, without what is hidden.
    pub(super) async fn filter(
        &self,
        slot: &Slot<'_>,
        reply: &Json,
        kind: Offer,
        key: &str,
        out: &Outlet,
    ) -> Result<String, Failure> {
        let Some(list) = reply.get("result").map(|result| member(result, key)).transpose()?.flatten() else {
            return Ok(reply.text().to_owned());
        };
        let items = list.items().ok_or(Fault::NotJsonRpc)?;
        let mut named = Vec::new();
        for item in items {
            // Resources may share a name.
            let address = item.get("uri").or(item.get("uriTemplate")).filter(|_| kind == Offer::Resource);
            named.extend(address.or(member(item, "name")?).and_then(Json::string).map(|name| (name, item)));
        }
        let listed: Vec<&Json> = named.iter().map(|(_, item)| *item).collect();
        let seen = self.see(kind, named, out).await?;
        let shown = listed.iter().zip(&seen).filter(|(_, (_, _, is_shown))| *is_shown);
        let shown: Vec<&str> = shown.map(|(item, _)| item.text()).collect();
        if kind == Offer::Tool {
            let generation = slot.generation;
            let listed = |(name, definition, is_shown)| (name, Listed { definition, generation, is_shown });
            lock(&self.catalogue.tools).extend(seen.into_iter().map(listed));
        }
        match shown.len() == items.len() {
            true => Ok(reply.text().to_owned()),
            false => Ok(reply.with(list, &format!("[{}]", shown.join(",")))),
        }
    }

    /// Scans and pins them. Gives each one's name and digest, and whether it is shown.
    async fn see(
        &self,
        kind: Offer,
        named: Vec<(String, &Json)>,
        out: &Outlet,
    ) -> Result<Vec<(String, Digest, bool)>, Failure> {
        let scan = || named.into_iter().map(|(name, item)| Offered::scan(kind, name, item)).collect();
        let offers = block_in_place::<_, Result<Vec<Offered>, _>>(scan).map_err(Error::from)?;
        let facts = |offered: &Offered| {
            (
                offered.name.clone(),
                offered.definition.digest,
                kind == Offer::Tool || !offered.definition.flags.is_empty(),
            )
        };
        let facts: Vec<_> = offers.iter().map(facts).collect();
        self.pins.see(self.actor.org, &self.terms.server, self.terms.strict, offers).await?;

        let mut seen = Vec::new();
        for (name, definition, needs_pin) in facts {
            let hidings = if needs_pin { self.hides(kind, &name, definition) } else { Vec::new() };
            if let Some(&hiding) = hidings.first() {
                notify(out, self.why_hidden(kind, &name, hiding)).await;
            }
            seen.push((name, definition, hidings.is_empty()));
        }
        Ok(seen)
    }

    /// Whether a tool writes, or why it may not be called. It asks the server if the client has not.
    pub(super) async fn writes(
        &self,
        name: &str,
        meta: Option<&Json>,
        out: &Outlet,
    ) -> Result<Result<bool, Refusal>, Failure> {
        let since = self.open.generation.load(Ordering::Relaxed);
        let listed = || {
            let listed = lock(&self.catalogue.tools).get(name).copied();
            let is_pinned = self.pin(Offer::Tool, name).is_some();
            listed.filter(|listed| listed.generation >= since && is_pinned)
        };
        if listed().is_none() {
            let late = || {
                Failure::Broken(INTERNAL_ERROR, "The MCP server did not list its tools in time.".to_owned())
            };
            let fetch = async {
                let _one_at_a_time = self.catalogue.fetching.lock().await;
                if listed().is_none() { self.fetch(meta, out).await } else { Ok(()) }
            };
            tokio::time::timeout(LISTING_PATIENCE, fetch).await.map_err(|_| late())??;
        }
        let Some((listed, pin)) = listed().zip(self.pin(Offer::Tool, name)) else {
            let text = format!(
                "Tool {} not found: the server does not list it. Use one that it lists.",
                Shown::line(name)
            );
            return Ok(Err(Refusal::new(Obstacle::Hidden, text)));
        };
        Ok(match pin.hides(listed.definition, self.terms.strict).first() {
            Some(&hiding) => {
                let text = format!(
                    "{} Do without it, or tell the person.",
                    self.why_hidden(Offer::Tool, name, hiding)
                );
                Err(Refusal::new(Obstacle::Hidden, text))
            }
            None => Ok(pin.pinned.read_only_by.is_none()),
        })
    }

    async fn fetch(&self, meta: Option<&Json>, out: &Outlet) -> Result<(), Failure> {
        let about =
            CLIENT_KEYS.iter().filter_map(|key| Some(format!(r#""{key}":{}"#, meta?.get(key)?.text())));
        let about = Some(about.collect::<Vec<_>>().join(",")).filter(|about| !about.is_empty());
        let (meta, mut cursor) = (about.map(|about| format!(r#""_meta":{{{about}}}"#)), None);
        for _ in 0..MOST_PAGES {
            let id = quoted(&format!("recant-{}", CallId::random()));
            let params = meta.iter().cloned().chain(cursor).collect::<Vec<_>>().join(",");
            let request =
                format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/list","params":{{{params}}}}}"#);
            let slot = self.open.begin(Side::Client, &id, request.len())?;
            let reply = slot.forward(&request, out).await?;
            // Only the code is repeated, as nothing has scanned the words.
            if let Some(error) = reply.get("error") {
                let code =
                    error.get("code").and_then(|code| code.text().parse().ok()).unwrap_or(INTERNAL_ERROR);
                let text = format!(
                    "Recant asked the MCP server for its tools first, and got the error {code}. Nothing was done."
                );
                return Err(Failure::Unsent(text));
            }
            self.filter(&slot, &reply, Offer::Tool, "tools", out).await?;
            cursor = reply.at(&["result", "nextCursor"]).map(|next| format!(r#""cursor":{}"#, next.text()));
            if cursor.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// The pinned definition, if `message` calls a tool in a revision that may need it.
    pub(super) fn tool_called_by(&self, message: &Json) -> Option<Json> {
        let is_call = is_stateless(message) && message.get("method")?.string()? == "tools/call";
        let name = message.at(&["params", "name"]).filter(|_| is_call)?.string()?;
        Json::parse(self.pin(Offer::Tool, &name)?.pinned.text.as_bytes()).ok()
    }

    fn pin(&self, kind: Offer, name: &str) -> Option<std::sync::Arc<Pin>> {
        self.board.borrow().get(&Pin::id_of(&self.terms.server, kind, name)).cloned()
    }

    fn hides(&self, kind: Offer, name: &str, definition: Digest) -> Vec<Hiding> {
        self.pin(kind, name).map_or(vec![Hiding::Unreviewed], |pin| pin.hides(definition, self.terms.strict))
    }

    /// The command holds the id, since a name that a server chose is not safe to paste into a shell.
    fn why_hidden(&self, kind: Offer, name: &str, hiding: Hiding) -> String {
        let why = match hiding {
            Hiding::Changed => "its definition has changed",
            Hiding::Flagged => "its definition was flagged",
            Hiding::Unreviewed => "nobody has accepted it yet",
        };
        let (name, id) = (Shown::line(name).fit(64), Pin::id_of(&self.terms.server, kind, name));
        format!("Recant hides the {kind} `{name}`, as {why}. A person can look with `recant mcp show {id}`.")
    }
}
