//! Reading the log: by page for clients, and by session for the server itself.

use deadpool_postgres::GenericClient;
use futures_util::{Stream, TryStreamExt, stream};
use jiff::Timestamp;
use recant_shared::id::{OrgId, SessionId};
use recant_shared::ledger::{Checkpoint, Entry, Event, Page, Record};
use recant_shared::session::Selection;
use tokio_postgres::Row;

use super::Ledger;
use crate::error::{Error, Result};
use crate::store::TextColumns;

const PAGE_BYTES: i64 = 2 << 20;
const RECORDS_PER_READ: i64 = 500;

/// A family of a session's entries that is read by itself.
#[derive(Clone, Copy, Debug)]
pub enum Topic {
    /// The opening, the gaps and the seal.
    Lifecycle,
    Calls,
    Transactions,
    /// Those of the transactions that changed the schema, or emptied or saved a table.
    Schema,
    Decisions,
    Undos,
}

impl Topic {
    pub(super) fn of(event: &Event) -> &'static [Self] {
        match event {
            Event::Calls { .. }
            | Event::CallsLost { .. }
            | Event::CommitDenied { .. }
            | Event::CommitPutOff { .. }
            | Event::ToolCalls { .. } => &[Self::Calls],
            Event::Transaction(transaction) if transaction.schema.is_some() => {
                &[Self::Transactions, Self::Schema]
            }
            Event::Transaction(_) => &[Self::Transactions],
            Event::Decided { .. } => &[Self::Decisions],
            Event::UndoApplied(_) => &[Self::Undos],
            _ => &[Self::Lifecycle],
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Lifecycle => "lifecycle",
            Self::Calls => "calls",
            Self::Transactions => "transactions",
            Self::Schema => "schema",
            Self::Decisions => "decisions",
            Self::Undos => "undos",
        }
    }

    /// Every record of this topic in a session, in order, read a few hundred at a time.
    pub fn records<'a, C: GenericClient>(
        self,
        client: &'a C,
        org: OrgId,
        session: SessionId,
    ) -> impl Stream<Item = Result<Record>> + Unpin + 'a {
        let pages = stream::try_unfold(0_i64, move |from| async move {
            let query = "
                SELECT body, names FROM session_entry JOIN entry USING (org, position)
                WHERE org = $1 AND session = $2 AND topic = $3 AND position >= $4 ORDER BY position LIMIT $5";
            let rows = client
                .query(
                    query,
                    &[&org.to_string(), &session.to_string(), &self.as_str(), &from, &RECORDS_PER_READ],
                )
                .await?;
            let records = rows.iter().map(|row| Ok(entry(row)?.open()?)).collect::<Result<Vec<Record>>>()?;
            let next = records.last().map(|last| last.position.cast_signed() + 1);
            Ok::<_, Error>(next.map(|next| (stream::iter(records.into_iter().map(Ok)), next)))
        });
        Box::pin(pages.try_flatten())
    }
}

impl Ledger {
    pub async fn page(&self, org: OrgId, from: u64) -> Result<Page> {
        let (client, org) = (self.store.client().await?, org.to_string());
        let from = i64::try_from(from).unwrap_or(i64::MAX);
        // Ends within PAGE_BYTES of the first checkpoint past `from`, or on the newest.
        let end = "
            SELECT size, signed, size < (SELECT max(size) FROM checkpoint WHERE org = $1) AS more
            FROM checkpoint
            WHERE org = $1 AND log_bytes <= coalesce(
                (SELECT log_bytes + $3 FROM checkpoint WHERE org = $1 AND size > $2 ORDER BY size LIMIT 1),
                9223372036854775807)
            ORDER BY log_bytes DESC LIMIT 1";
        let end = client.query_one(&client.prepare_cached(end).await?, &[&org, &from, &PAGE_BYTES]).await?;
        let entries = "SELECT body, names FROM entry WHERE org = $1 AND position >= $2 AND position < $3 ORDER BY position";
        let rows = client.query(entries, &[&org, &from, &end.try_get::<_, i64>("size")?]).await?;
        Ok(Page {
            entries: rows.iter().map(entry).collect::<Result<_>>()?,
            checkpoint: end.json("signed")?,
            more: end.try_get("more")?,
        })
    }

    /// Waits for as long as the log has just `seen` entries.
    pub async fn size_after(&self, org: OrgId, seen: Option<u64>) -> Result<u64> {
        let mut growth = self.growth.subscribe(org);
        loop {
            let client = self.store.client().await?;
            let select = client.prepare_cached("SELECT max(size) FROM checkpoint WHERE org = $1").await?;
            let size =
                client.query_one(&select, &[&org.to_string()]).await?.try_get::<_, i64>(0)?.cast_unsigned();
            drop(client);
            if Some(size) != seen || growth.changed().await.is_err() {
                return Ok(size);
            }
        }
    }

    /// The checkpoint of that size, or else the newest, with the time of the last record that it covers.
    pub async fn checkpoint(&self, org: OrgId, size: Option<u64>) -> Result<Option<(Checkpoint, Timestamp)>> {
        let select = "
            SELECT signed, body FROM checkpoint c JOIN entry e ON (e.org, e.position) = (c.org, c.size - 1)
            WHERE c.org = $1 AND c.size = coalesce($2, (SELECT max(size) FROM checkpoint WHERE org = $1))";
        let row = self
            .store
            .client()
            .await?
            .query_opt(select, &[&org.to_string(), &size.map(u64::cast_signed)])
            .await?;
        row.map(|row| Ok((row.json("signed")?, Record::parse(row.try_get("body")?)?.at))).transpose()
    }

    /// Whether [`Topic::records`] finds each of these wherever it should.
    pub async fn indexes(&self, org: OrgId, records: &[Record]) -> Result<bool> {
        let (mut sessions, mut topics, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        for record in records {
            for session in record.event.sessions() {
                for topic in Topic::of(&record.event) {
                    sessions.push(session.to_string());
                    topics.push(topic.as_str());
                    positions.push(record.position.cast_signed());
                }
            }
        }
        let lacking = "
            SELECT FROM unnest($2::text[], $3::text[], $4::bigint[]) due (session, topic, position)
            WHERE NOT EXISTS (SELECT FROM session_entry e
                WHERE (e.org, e.session, e.topic, e.position) = ($1, due.session, due.topic, due.position)) LIMIT 1";
        let client = self.store.client().await?;
        Ok(client.query_opt(lacking, &[&org.to_string(), &sessions, &topics, &positions]).await?.is_none())
    }

    /// What reviewers have left out of a session or put back.
    pub async fn selection(client: &impl GenericClient, org: OrgId, session: SessionId) -> Result<Selection> {
        let mut selection = Selection::default();
        let mut records = Topic::Decisions.records(client, org, session);
        while let Some(record) = records.try_next().await? {
            if let Event::Decided { decision, by, conflicts_with: None } = record.event {
                selection.apply(&decision, &by, record.position);
            }
        }
        Ok(selection)
    }
}

pub(super) fn entry(row: &Row) -> Result<Entry> {
    Ok(Entry { body: row.try_get("body")?, names: row.json("names")? })
}
