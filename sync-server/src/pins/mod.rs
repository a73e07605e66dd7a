//! Pins. The store is what lasts, and every call reads the copy in memory.

mod offered;
pub mod routes;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use recant_shared::api::PinReview;
use recant_shared::id::{OrgId, PinId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use recant_shared::tool::{Offer, Pin, PinStep, Review};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::task::block_in_place;

use self::offered::Namesakes;
pub use self::offered::Offered;
use crate::error::{Error, Result};
use crate::http::to_completion;
use crate::ledger::{Appender, Ledger};
use crate::store::TextColumns;

const MOST_PINS: usize = 10_000;

pub type Board = BTreeMap<PinId, Arc<Pin>>;

#[derive(Clone)]
pub struct Pins {
    ledger: Ledger,
    pages: Arc<Mutex<HashMap<OrgId, Arc<Mutex<Page>>>>>,
}

/// It is locked throughout a change.
#[derive(Default)]
struct Page {
    board: watch::Sender<Arc<Board>>,
    /// False until it is first read, and after a commit that gave no answer.
    is_current: bool,
}

impl Pins {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, pages: Arc::default() }
    }

    /// A change shows here before its request is answered.
    pub async fn watch(&self, org: OrgId) -> Result<watch::Receiver<Arc<Board>>> {
        Ok(self.page(org).await?.board.subscribe())
    }

    /// Takes note of what a server offers. The store is asked only if something is new.
    pub async fn see(&self, org: OrgId, server: &str, is_strict: bool, offers: Vec<Offered>) -> Result<()> {
        let (pins, server) = (self.clone(), server.to_owned());
        to_completion(async move {
            let page = pins.page(org).await?;
            let mut board = Board::clone(&page.board.borrow());
            let news = block_in_place(|| update(&mut board, &server, is_strict, offers))?;
            if news.is_empty() {
                return Ok(());
            }
            let mut client = pins.ledger.store.client().await?;
            let mut log = pins.ledger.begin(&mut client, org).await?;
            for (pin, is_first) in news {
                put(&log, &pin).await?;
                if is_first && pin.kind == Offer::Tool {
                    log.append(Event::Pin(pin.change(pin.offers, PinStep::Pinned))).await?;
                }
                log_hidings(&mut log, &pin).await?;
            }
            commit(log, page, board).await
        })
        .await
    }

    /// Gives the pins as the reviews left them.
    pub async fn review(&self, org: OrgId, reviews: &[PinReview], by: &str) -> Result<Vec<Pin>> {
        let page = self.page(org).await?;
        let mut board = Board::clone(&page.board.borrow());
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, org).await?;
        let mut reviewed = BTreeMap::new();
        for &PinReview { pin: id, definition, review } in reviews {
            let missing = || Error::new(Code::NotFound, "There is no such pin.");
            let mut pin = Arc::unwrap_or_clone(board.remove(&id).ok_or_else(missing)?);
            pin.review(definition, review, by)?;
            if review == Review::Forget {
                let delete = "DELETE FROM pin WHERE org = $1 AND id = $2";
                log.store.execute(delete, &[&org.to_string(), &id.to_string()]).await?;
            } else {
                put(&log, &pin).await?;
                board.insert(id, Arc::new(pin.clone()));
            }
            log.append(Event::Pin(pin.change(definition, PinStep::Reviewed { review, by: by.to_owned() })))
                .await?;
            reviewed.insert(id, pin);
        }
        commit(log, page, board).await?;
        Ok(reviewed.into_values().collect())
    }

    async fn page(&self, org: OrgId) -> Result<OwnedMutexGuard<Page>> {
        let page = self.pages.lock().await.entry(org).or_default().clone();
        let mut page = page.lock_owned().await;
        if !page.is_current {
            let client = self.ledger.store.client().await?;
            let mut board = Board::new();
            for row in client.query("SELECT pin FROM pin WHERE org = $1", &[&org.to_string()]).await? {
                let pin: Pin = row.json("pin")?;
                board.insert(pin.id, Arc::new(pin));
            }
            page.board.send_replace(Arc::new(board));
            page.is_current = true;
        }
        Ok(page)
    }
}

/// Gives the pins that it altered, and whether each is new.
fn update(
    board: &mut Board,
    server: &str,
    is_strict: bool,
    offers: Vec<Offered>,
) -> Result<Vec<(Arc<Pin>, bool)>> {
    let (namesakes, mut news) = (Namesakes::of(board, server), Vec::new());
    for Offered { kind, name, mut definition } in offers {
        let known = board.get(&Pin::id_of(server, kind, &name));
        if kind == Offer::Tool {
            definition.flags.extend(namesakes.flag(&name, known.map(AsRef::as_ref)));
        }
        let pin = match known {
            Some(known) => {
                let mut pin = Pin::clone(known);
                pin.see(definition, is_strict);
                pin
            }
            None if kind != Offer::Tool && definition.flags.is_empty() => continue,
            None if board.len() < MOST_PINS => Pin::first(server, kind, &name, definition, is_strict),
            None => {
                return Err(Error::new(
                    Code::TooLarge,
                    format!("An organisation has at most {MOST_PINS} pins."),
                )
                .hint("Drop those of a server that is no longer used: recant mcp forget SERVER"));
            }
        };
        if known.is_none_or(|known| **known != pin) {
            let pin = Arc::new(pin);
            news.push((pin.clone(), board.insert(pin.id, pin).is_none()));
        }
    }
    Ok(news)
}

async fn put(log: &Appender<'_>, pin: &Pin) -> Result<()> {
    let upsert = "INSERT INTO pin VALUES ($1, $2, $3) ON CONFLICT (org, id) DO UPDATE SET pin = $3";
    let upsert = log.store.prepare_cached(upsert).await?;
    log.store
        .execute(&upsert, &[&log.org.to_string(), &pin.id.to_string(), &serde_json::to_string(pin)?])
        .await?;
    Ok(())
}

/// Once for each definition and reason, however often the server goes back and forth.
async fn log_hidings(log: &mut Appender<'_>, pin: &Pin) -> Result<()> {
    for reason in pin.hidden() {
        let insert = "INSERT INTO pin_hiding VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let key = [log.org.to_string(), pin.id.to_string(), pin.offers.to_string(), reason.to_string()];
        if log.store.execute(insert, &[&key[0], &key[1], &key[2], &key[3]]).await? == 1 {
            log.append(Event::Pin(pin.change(pin.offers, PinStep::Hidden(reason)))).await?;
        }
    }
    Ok(())
}

async fn commit(log: Appender<'_>, mut page: OwnedMutexGuard<Page>, board: Board) -> Result<()> {
    page.is_current = false;
    log.commit().await?;
    page.board.send_replace(Arc::new(board));
    page.is_current = true;
    Ok(())
}
