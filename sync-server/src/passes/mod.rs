//! What the store knows of sessions that are under way. A pass is one login to the gateway, or one
//! undo; it holds one session, and another after each cut.

mod backends;
mod ending;
mod session;

use deadpool_postgres::GenericClient;
pub use ending::Ending;
use recant_shared::api::Saving;
use recant_shared::id::{DatabaseId, OrgId, PassId, SessionId};
use serde::{Deserialize, Serialize};
pub use session::{SessionStage, add_gaps, baseline, has_gap, session, sessions_at, sessions_from};
use tokio_postgres::Row;

use crate::databases::Database;
use crate::error::Result;
use crate::root_key::random_secret;
use crate::store::{Store, TextColumns};

#[derive(Clone)]
pub struct Pass {
    pub org: OrgId,
    pub id: PassId,
    pub database: DatabaseId,
    pub agent: String,
    pub opened_by: String,
    pub undoes: Option<SessionId>,
    /// The server's own, on a database that is always watched. Nobody logs in with it.
    pub standing: bool,
    pub saving: Saving,
    pub read_only: bool,
    pub secrets: Secrets,
    pub stage: PassStage,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Secrets {
    /// Stamps that bear it are this pass's.
    pub tag: String,
    pub password: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PassStage {
    /// Nobody has been given its password yet.
    Opening,
    Live,
    /// Asked to stop.
    Closing,
    /// Its backends are gone and its gaps are known, so the closing fence may be sent.
    Fenced,
    Done,
}

impl PassStage {
    const NAMES: [(Self, &str); 5] = [
        (Self::Opening, "opening"),
        (Self::Live, "live"),
        (Self::Closing, "closing"),
        (Self::Fenced, "fenced"),
        (Self::Done, "done"),
    ];

    fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    fn named(name: &str) -> Self {
        Self::NAMES.iter().find(|(_, known)| *known == name).map_or(Self::Done, |(stage, _)| *stage)
    }
}

impl Pass {
    pub fn new(database: &Database, agent: &str, opened_by: &str, undoes: Option<SessionId>) -> Self {
        Self {
            org: database.org,
            id: PassId::random(),
            database: database.id,
            agent: agent.to_owned(),
            opened_by: opened_by.to_owned(),
            undoes,
            standing: false,
            // Only an agent is ever refused.
            saving: Saving { unprotected: true, ..Saving::default() },
            read_only: false,
            secrets: Secrets { tag: random_secret()[..32].to_owned(), password: random_secret() },
            stage: PassStage::Opening,
        }
    }

    /// Whether anyone logs in to the gateway with it.
    pub fn has_agent(&self) -> bool {
        self.undoes.is_none() && !self.standing
    }

    pub async fn insert(&self, store: &Store, client: &impl GenericClient) -> Result<()> {
        let ([org, id], secrets) = (self.key(), store.key.seal_json(&self.secrets)?);
        let undoes = self.undoes.map(|session| session.to_string());
        let insert = "INSERT INTO pass VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        client
            .execute(
                insert,
                &[
                    &org,
                    &id,
                    &self.database.to_string(),
                    &self.agent,
                    &self.opened_by,
                    &undoes,
                    &secrets,
                    &self.standing,
                    &serde_json::to_string(&self.saving)?,
                    &self.read_only,
                ],
            )
            .await?;
        Ok(())
    }

    pub async fn load(store: &Store, org: OrgId, id: PassId) -> Result<Option<Self>> {
        let select = "SELECT * FROM pass WHERE org = $1 AND id = $2";
        let row = store.client().await?.query_opt(select, &[&org.to_string(), &id.to_string()]).await?;
        row.map(|row| Self::from_row(store, &row)).transpose()
    }

    pub async fn unfinished(store: &Store, database: &Database) -> Result<Vec<Self>> {
        Self::unfinished_since(store, database, 0).await
    }

    /// Those opened at least `seconds` ago.
    pub async fn unfinished_since(store: &Store, database: &Database, seconds: u64) -> Result<Vec<Self>> {
        let [org, id] = database.key();
        let select = "SELECT * FROM pass WHERE org = $1 AND database = $2 AND state <> 'done'
                      AND ($3::float8 = 0 OR opened_at < now() - make_interval(secs => $3)) ORDER BY opened_at";
        let rows = store.client().await?.query(select, &[&org, &id, &(seconds as f64)]).await?;
        rows.iter().map(|row| Self::from_row(store, row)).collect()
    }

    /// Moves on from `from` to `to`, and says whether it was at `from`.
    pub async fn advance(&self, client: &impl GenericClient, from: PassStage, to: PassStage) -> Result<bool> {
        let [org, id] = self.key();
        let update = "UPDATE pass SET state = $4 WHERE org = $1 AND id = $2 AND state = $3";
        Ok(client.execute(update, &[&org, &id, &from.name(), &to.name()]).await? == 1)
    }

    /// Moves on to closing, unless it has got that far already.
    pub async fn ask_to_stop(&self, client: &impl GenericClient) -> Result<()> {
        let [org, id] = self.key();
        let update =
            "UPDATE pass SET state = 'closing' WHERE org = $1 AND id = $2 AND state IN ('opening', 'live')";
        client.execute(update, &[&org, &id]).await?;
        Ok(())
    }

    pub async fn finish(&self, client: &impl GenericClient) -> Result<()> {
        let [org, id] = self.key();
        client.execute("UPDATE pass SET state = 'done' WHERE org = $1 AND id = $2", &[&org, &id]).await?;
        self.forget_backends(client, false).await
    }

    fn from_row(store: &Store, row: &Row) -> Result<Self> {
        Ok(Self {
            org: row.parsed("org")?,
            id: row.parsed("id")?,
            database: row.parsed("database")?,
            agent: row.try_get("agent")?,
            opened_by: row.try_get("opened_by")?,
            undoes: row.parsed_option("undoes")?,
            standing: row.try_get("standing")?,
            saving: row.json("saving")?,
            read_only: row.try_get("read_only")?,
            secrets: store.key.open_json(row.try_get("sealed_secrets")?)?,
            stage: PassStage::named(row.try_get("state")?),
        })
    }

    fn key(&self) -> [String; 2] {
        [self.org.to_string(), self.id.to_string()]
    }
}
