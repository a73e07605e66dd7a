//! Keeps each organisation's books up with its log.

use jiff::Timestamp;
use recant_audit::Books;
use recant_shared::api::Concerns;
use recant_shared::id::OrgId;
use recant_shared::ledger::{Flaw, Page};
use recant_shared::problem::Code;
use tokio::task::block_in_place;

use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::orgs;

/// Those whose log has grown, or whose concerns are a day old.
pub async fn behind(ledger: &Ledger) -> Result<Vec<OrgId>> {
    let select = "
        SELECT org FROM org o LEFT JOIN books b USING (org)
        WHERE b.log_bytes IS DISTINCT FROM o.log_bytes OR b.figured_at < now() - interval '1 day'
        ORDER BY o.log_bytes - coalesce(b.log_bytes, 0)";
    orgs::selected(ledger, select).await
}

/// Reads what is new in the log, and saves the books.
pub async fn current(ledger: &Ledger, org: OrgId) -> Result<Books> {
    let select = "SELECT o.log_bytes, coalesce(books, '') AS books FROM org o LEFT JOIN books USING (org) WHERE org = $1";
    let row = ledger.store.client().await?.query_one(select, &[&org.to_string()]).await?;
    let (log_bytes, saved): (i64, &str) = (row.try_get("log_bytes")?, row.try_get("books")?);
    let mut books = block_in_place(|| Books::saved(saved));
    let outcome = catch_up(ledger, org, &mut books).await?;
    let (concerns, json) = match outcome {
        Ok(()) => block_in_place(|| {
            Ok::<_, Error>((books.concerns(Timestamp::now())?, serde_json::to_string(&books)?))
        })?,
        Err(_) => (Concerns { log_is_broken: true, ..books.concerns(Timestamp::now())? }, saved.to_owned()),
    };
    let upsert = "
        INSERT INTO books (org, log_bytes, concerns, books) VALUES ($1, $2, $3, $4) ON CONFLICT (org) DO UPDATE
        SET log_bytes = $2, concerns = $3, books = $4, figured_at = now()";
    let concerns = serde_json::to_string(&concerns)?;
    ledger.store.client().await?.execute(upsert, &[&org.to_string(), &log_bytes, &concerns, &json]).await?;
    outcome
        .map(|()| books)
        .map_err(|flaw| Error::new(Code::VerificationFailed, format!("The server's own log {flaw}.")))
}

async fn catch_up(ledger: &Ledger, org: OrgId, books: &mut Books) -> Result<Result<(), Flaw>> {
    loop {
        let Page { entries, checkpoint, more } = ledger.page(org, books.size()).await?;
        let read = block_in_place(|| {
            entries.iter().try_for_each(|entry| books.add(entry)).and_then(|()| books.confirm(&checkpoint))
        });
        if read.is_err() || !(more || books.start_over_if_misdated()) {
            return Ok(read);
        }
    }
}
