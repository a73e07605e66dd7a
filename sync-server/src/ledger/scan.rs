//! Reading a whole log through, for a replay.

use futures_util::{Stream, StreamExt, stream};
use recant_shared::id::OrgId;
use recant_shared::ledger::{Event, Record};
use recant_shared::session::AppliedUndo;
use tokio::task::block_in_place;
use tokio_postgres::Row;

use super::Ledger;
use super::read::entry;
use crate::error::{Error, Result};

const RECORDS_PER_READ: i64 = 2000;

const UNDOS: &str = "
    SELECT body, names FROM entry
    WHERE org = $1 AND position < $2
      AND position IN (SELECT position FROM session_entry WHERE org = $1 AND topic = 'undos')
    ORDER BY position";

/// On a busy database, most records are transactions that came through no pass. Users' text is never
/// in a body, so it cannot match.
const PAGE: &str = r#"
    SELECT body, names FROM entry
    WHERE org = $1 AND position >= $2 AND position < $3
      AND NOT (left(body, 200) LIKE '%"event":{"kind":"transaction"%'
               AND (body LIKE '%"stamp":{"pass":null%' OR body LIKE '%"stamp":null%'))
    ORDER BY position"#;

impl Ledger {
    /// The undos, and then every record but other writers' transactions, up to the same end.
    pub async fn agents_records(
        &self,
        org: OrgId,
    ) -> Result<(Vec<AppliedUndo>, impl Stream<Item = Result<Vec<Record>>> + Unpin + use<>)> {
        let (client, org) = (self.store.client().await?, org.to_string());
        let size = "SELECT coalesce(max(size), 0) FROM checkpoint WHERE org = $1";
        let size: i64 = client.query_one(size, &[&org]).await?.try_get(0)?;
        let undos = opened(&client.query(UNDOS, &[&org, &size]).await?)?
            .into_iter()
            .filter_map(|record| if let Event::UndoApplied(undo) = record.event { Some(undo) } else { None });
        let store = self.store.clone();
        let read = move |from: i64| {
            let (store, org, end) = (store.clone(), org.clone(), size.min(from + RECORDS_PER_READ));
            // A task of its own, so that the next page is on its way while this one is used.
            tokio::spawn(async move {
                let rows = store.client().await?.query(PAGE, &[&org, &from, &end]).await?;
                block_in_place(|| opened(&rows))
            })
        };
        let pages = stream::iter((0..size).step_by(RECORDS_PER_READ as usize)).map(read).buffered(2);
        Ok((undos.collect(), pages.map(|page| page.map_err(Error::from)?)))
    }
}

fn opened(rows: &[Row]) -> Result<Vec<Record>> {
    rows.iter().map(|row| Ok(entry(row)?.open()?)).collect()
}
