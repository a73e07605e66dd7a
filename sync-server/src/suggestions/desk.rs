//! An organisation's suggestions under the log's lock. Each change goes to the store and the log together.

use deadpool_postgres::{Client, GenericClient};
use recant_hindsight::Change;
use recant_shared::id::{DecisionId, OrgId, SuggestionId};
use recant_shared::ledger::Event;
use recant_shared::problem::Code;
use recant_shared::suggestion::{Stage, Suggestion};
use tokio_postgres::Row;

use crate::error::{Error, Result};
use crate::ledger::{Appender, Ledger};
use crate::store::TextColumns;

#[derive(Clone)]
pub struct Kept {
    pub id: SuggestionId,
    pub topic: String,
    pub change: Change,
    pub suggestion: Suggestion,
    pub stage: Stage,
}

pub struct Desk<'a> {
    pub log: Appender<'a>,
    /// Oldest first.
    pub kept: Vec<Kept>,
}

/// Who moves a suggestion. By default it is the server.
#[derive(Clone, Copy, Default)]
pub struct Mover<'a> {
    pub by: Option<&'a str>,
    pub decision: Option<DecisionId>,
}

pub async fn read(client: &impl GenericClient, org: OrgId) -> Result<Vec<Kept>> {
    let select = "SELECT * FROM suggestion WHERE org = $1 ORDER BY number";
    let kept = |row: &Row| {
        Ok(Kept {
            id: row.parsed("id")?,
            topic: row.try_get("topic")?,
            change: row.json("change")?,
            suggestion: row.json("suggestion")?,
            stage: row.json("stage")?,
        })
    };
    client.query(select, &[&org.to_string()]).await?.iter().map(kept).collect()
}

pub fn find(kept: &[Kept], id: SuggestionId) -> Result<&Kept> {
    kept.iter().find(|kept| kept.id == id).ok_or_else(|| {
        Error::new(Code::NotFound, "There is no such suggestion, or it was withdrawn.")
            .hint("If it still holds, it has been rebuilt: recant suggest list")
    })
}

impl Kept {
    pub fn is_in_shadow(&self, version: u32) -> bool {
        matches!(self.stage, Stage::Accepted { shadow, .. } if shadow == Some(version))
    }
}

impl<'a> Desk<'a> {
    pub async fn open(ledger: &Ledger, client: &'a mut Client, org: OrgId) -> Result<Self> {
        let log = ledger.begin(client, org).await?;
        Ok(Self { kept: read(&log.store, org).await?, log })
    }

    /// Adds it, or replaces all but the stage of the one with its id.
    pub async fn put(&mut self, kept: Kept) -> Result<()> {
        let upsert = "
            INSERT INTO suggestion (org, id, topic, change, suggestion, stage) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (org, id) DO UPDATE SET change = $4, suggestion = $5";
        let (org, id) = (self.log.org.to_string(), kept.id.to_string());
        let (change, suggestion) =
            (serde_json::to_string(&kept.change)?, serde_json::to_string(&kept.suggestion)?);
        let stage = serde_json::to_string(&kept.stage)?;
        self.log.store.execute(upsert, &[&org, &id, &kept.topic, &change, &suggestion, &stage]).await?;
        self.log
            .append(Event::Suggested { id: kept.id, suggestion: Box::new(kept.suggestion.clone()) })
            .await?;
        match self.kept.iter_mut().find(|own| own.id == kept.id) {
            Some(own) => (own.change, own.suggestion) = (kept.change, kept.suggestion),
            None => self.kept.push(kept),
        }
        Ok(())
    }

    pub async fn shift(&mut self, id: SuggestionId, stage: Stage, mover: Mover<'_>) -> Result<()> {
        let key = (self.log.org.to_string(), id.to_string());
        if stage == Stage::Withdrawn {
            self.log
                .store
                .execute("DELETE FROM suggestion WHERE org = $1 AND id = $2", &[&key.0, &key.1])
                .await?;
            self.kept.retain(|kept| kept.id != id);
        } else {
            let update = "UPDATE suggestion SET stage = $3 WHERE org = $1 AND id = $2";
            self.log.store.execute(update, &[&key.0, &key.1, &serde_json::to_string(&stage)?]).await?;
            self.kept.iter_mut().filter(|kept| kept.id == id).for_each(|kept| kept.stage = stage.clone());
        }
        let (by, decision) = (mover.by.map(str::to_owned), mover.decision);
        self.log.append(Event::SuggestionMoved { id, stage, by, decision }).await.map(drop)
    }

    /// Has them looked for again in a few seconds.
    pub async fn ask_for_refresh(&self) -> Result<()> {
        let update = "UPDATE org SET suggested_at = '-infinity' WHERE org = $1";
        self.log.store.execute(update, &[&self.log.org.to_string()]).await?;
        Ok(())
    }
}
