//! Appending a batch of entries under one signed checkpoint.

use std::sync::Arc;

use deadpool_postgres::Transaction;
use jiff::Timestamp;
use recant_shared::id::OrgId;
use recant_shared::ledger::{Chain, Checkpoint, Event, Keyring};

use super::{Changes, Ledger, LogKeys, Topic};
use crate::error::Result;
use crate::store::TextColumns;

/// A reader's page ends on a checkpoint, so a long batch gets one at least this often.
const CHECKPOINT_BYTES: i64 = 1 << 20;
/// The start of 2026.
const FIRST_EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub struct Appender<'a> {
    pub store: Transaction<'a>,
    pub org: OrgId,
    pub(super) keys: Arc<LogKeys>,
    pub(super) keyring: Keyring,
    pub(super) chain: Chain,
    epoch: u32,
    log_bytes: i64,
    unsigned: Batch,
    growth: Changes,
}

/// Column arrays, so that a batch is one statement.
#[derive(Default)]
struct Batch {
    bytes: i64,
    positions: Vec<i64>,
    bodies: Vec<String>,
    names: Vec<String>,
    sessions: Vec<String>,
    topics: Vec<&'static str>,
    session_positions: Vec<i64>,
}

impl<'a> Appender<'a> {
    pub async fn lock(ledger: &Ledger, store: Transaction<'a>, org: OrgId) -> Result<Self> {
        let lock = store
            .prepare_cached(
                "SELECT chain, keyring, epoch, log_bytes FROM org WHERE org = $1 FOR NO KEY UPDATE",
            )
            .await?;
        let row = store.query_one(&lock, &[&org.to_string()]).await?;
        let keyring: Keyring = row.json("keyring")?;
        Ok(Self {
            keys: ledger.keys(&store, org, keyring.current()).await?,
            keyring,
            chain: row.json("chain")?,
            epoch: row.try_get::<_, i32>("epoch")?.cast_unsigned(),
            log_bytes: row.try_get("log_bytes")?,
            unsigned: Batch::default(),
            growth: ledger.growth.clone(),
            store,
            org,
        })
    }

    /// The epoch is the time in seconds, so that two restores of one backup do not get the same.
    pub async fn note_restore(&mut self, backup_at: Timestamp) -> Result<()> {
        let seconds = Timestamp::now().duration_since(FIRST_EPOCH).as_secs();
        self.epoch = (self.epoch + 1).max(i32::try_from(seconds).unwrap_or(0).max(0).cast_unsigned());
        self.store
            .execute(
                "UPDATE org SET epoch = $2 WHERE org = $1",
                &[&self.org.to_string(), &self.epoch.cast_signed()],
            )
            .await?;
        self.append(Event::Restored { epoch: self.epoch, backup_at }).await.map(drop)
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// Gives the entry's position.
    pub async fn append(&mut self, event: Event) -> Result<u64> {
        let position = self.chain.size();
        let batch = &mut self.unsigned;
        for session in event.sessions() {
            for topic in Topic::of(&event) {
                batch.sessions.push(session.to_string());
                batch.topics.push(topic.as_str());
                batch.session_positions.push(position.cast_signed());
            }
        }
        let entry = self.chain.append(Timestamp::now(), event, &self.keys.names)?;
        let names = serde_json::to_string(&entry.names)?;
        batch.bytes += (entry.body.len() + names.len()) as i64;
        batch.positions.push(position.cast_signed());
        batch.bodies.push(entry.body);
        batch.names.push(names);
        if batch.bytes >= CHECKPOINT_BYTES {
            self.sign().await?;
        }
        Ok(position)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.sign().await?;
        self.store.commit().await?;
        self.growth.mark(self.org);
        Ok(())
    }

    /// Writes out the entries so far, after which this transaction can read them back.
    pub async fn sign(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.unsigned);
        if batch.positions.is_empty() {
            return Ok(());
        }
        self.log_bytes += batch.bytes;
        let size = self.chain.size();
        let checkpoint = Checkpoint::sign(self.org, self.epoch, size, self.chain.root()?, &self.keys.signing);
        let write = "
            WITH entries AS (
                INSERT INTO entry SELECT $1, * FROM unnest($2::bigint[], $3::text[], $4::text[])
            ), by_session AS (
                INSERT INTO session_entry SELECT $1, * FROM unnest($5::text[], $6::text[], $7::bigint[])
            ), signed AS (
                INSERT INTO checkpoint VALUES ($1, $8, $9, $10)
            )
            UPDATE org SET chain = $11, log_bytes = $9 WHERE org = $1::text";
        self.store
            .execute(
                &self.store.prepare_cached(write).await?,
                &[
                    &self.org.to_string(),
                    &batch.positions,
                    &batch.bodies,
                    &batch.names,
                    &batch.sessions,
                    &batch.topics,
                    &batch.session_positions,
                    &size.cast_signed(),
                    &self.log_bytes,
                    &serde_json::to_string(&checkpoint)?,
                    &serde_json::to_string(&self.chain)?,
                ],
            )
            .await?;
        Ok(())
    }
}
