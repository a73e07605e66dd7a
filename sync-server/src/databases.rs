//! The databases that an organisation has added, and their logins.

use deadpool_postgres::GenericClient;
use recant_shared::api;
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::{DatabaseId, OrgId};
use recant_shared::problem::Code;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;

use crate::error::{Error, Result};
use crate::store::{Store, TextColumns};
use crate::watched::Connection;

#[derive(Clone, Debug)]
pub struct Database {
    pub org: OrgId,
    pub id: DatabaseId,
    pub name: String,
    pub logins: Logins,
    /// It is watched between sessions too.
    pub always: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logins {
    /// Installs, decodes and undoes.
    pub setup: ConnInfo,
    /// What the gateway connects agents as.
    pub agent: ConnInfo,
}

impl Database {
    /// Every organisation's, for the server's own work.
    pub async fn all(store: &Store) -> Result<Vec<Self>> {
        let select = "SELECT * FROM database WHERE sealed_logins IS NOT NULL ORDER BY org, name";
        store.client().await?.query(select, &[]).await?.iter().map(|row| Self::from_row(store, row)).collect()
    }

    pub async fn load(store: &Store, org: OrgId, id: DatabaseId) -> Result<Self> {
        let select = "SELECT * FROM database WHERE org = $1 AND id = $2 AND sealed_logins IS NOT NULL";
        let row = store.client().await?.query_opt(select, &[&org.to_string(), &id.to_string()]).await?;
        let missing =
            || Error::new(Code::NotFound, "That database was never added here, or has been removed.");
        Self::from_row(store, &row.ok_or_else(missing)?)
    }

    /// For an id read from the database itself. Nothing of it may reach another organisation.
    pub async fn in_any_org(store: &Store, id: DatabaseId) -> Result<Option<Self>> {
        let select = "SELECT * FROM database WHERE id = $1 AND sealed_logins IS NOT NULL";
        let row = store.client().await?.query_opt(select, &[&id.to_string()]).await?;
        row.map(|row| Self::from_row(store, &row)).transpose()
    }

    pub async fn list(store: &Store, org: OrgId) -> Result<Vec<Self>> {
        let select = "SELECT * FROM database WHERE org = $1 AND sealed_logins IS NOT NULL ORDER BY name";
        let rows = store.client().await?.query(select, &[&org.to_string()]).await?;
        rows.iter().map(|row| Self::from_row(store, row)).collect()
    }

    fn from_row(store: &Store, row: &Row) -> Result<Self> {
        Ok(Self {
            org: row.parsed("org")?,
            id: row.parsed("id")?,
            name: row.try_get("name")?,
            logins: store.key.open_json(row.try_get("sealed_logins")?)?,
            always: row.try_get("always")?,
        })
    }

    pub async fn insert(&self, store: &Store, client: &impl GenericClient) -> Result<()> {
        let ([org, id], logins) = (self.key(), store.key.seal_json(&self.logins)?);
        client
            .execute(
                "INSERT INTO database VALUES ($1, $2, $3, $4, $5)",
                &[&org, &id, &self.name, &logins, &self.always],
            )
            .await?;
        Ok(())
    }

    /// The row stays, for the sessions that name it.
    pub async fn forget_logins(&self, client: &impl GenericClient) -> Result<()> {
        let [org, id] = self.key();
        client
            .execute("UPDATE database SET sealed_logins = NULL WHERE org = $1 AND id = $2", &[&org, &id])
            .await?;
        Ok(())
    }

    /// The organisation and the id, as the store holds them.
    pub fn key(&self) -> [String; 2] {
        [self.org.to_string(), self.id.to_string()]
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::open(&self.logins.setup).await
    }

    pub fn describe(&self) -> api::Database {
        let Logins { setup, agent } = &self.logins;
        api::Database {
            id: self.id,
            name: self.name.clone(),
            host: setup.host.clone(),
            port: setup.port,
            database: setup.database.clone(),
            role: setup.user.clone(),
            agent_role: agent.user.clone(),
            schema: agent.schema.clone().or_else(|| setup.schema.clone()),
            always: self.always,
        }
    }
}
