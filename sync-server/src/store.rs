//! The server's own Postgres: the pool and the migrations. Each feature owns its SQL.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use deadpool_postgres::{Client, Manager, Pool, Runtime};
use recant_shared::conninfo::ConnInfo;
use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use crate::error::{Error, Result};
use crate::root_key::RootKey;

refinery::embed_migrations!("migrations");

const APPLICATION: &str = "recant-server";
const CONNECTIONS: usize = 16;
const SERVER_LOCK: i64 = i64::from_be_bytes(*b"recant\0\0");
const CHECK_CLAIM_EVERY: Duration = Duration::from_millis(500);
const CLAIMED: &str = "another recant-server is using this store; stop it first";

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    pub key: Arc<RootKey>,
}

impl Store {
    /// Connects and migrates. A store that a newer server has migrated is refused.
    pub async fn open(info: &ConnInfo, key: RootKey) -> anyhow::Result<Self> {
        let mut client = recant_connect::client(info, APPLICATION, &[]).await.map_err(Error::from)?;
        migrations::runner()
            .set_grouped(true)
            .run_async(&mut client)
            .await
            .context("cannot migrate the store; if a newer Recant has used it, upgrade this one")?;
        let (config, tls) = recant_connect::config(info, APPLICATION, &[("synchronous_commit", "on")])?;
        let pool = Pool::builder(Manager::new(config, tls))
            .max_size(CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(Duration::from_secs(30)))
            .build()?;
        Ok(Self { pool, key: Arc::new(key) })
    }

    pub async fn client(&self) -> Result<Client> {
        Ok(self.pool.get().await?)
    }

    /// Makes this the store's only server, for as long as the returned connection lasts.
    pub async fn claim(&self) -> anyhow::Result<Client> {
        self.try_claim().await?.context(CLAIMED)
    }

    /// A restart of the store ends a claim, so it is made again. Returns if another server was quicker.
    pub async fn hold(&self, mut claim: Client) -> anyhow::Error {
        loop {
            tokio::time::sleep(CHECK_CLAIM_EVERY).await;
            if claim.is_closed() {
                match self.try_claim().await {
                    Ok(Some(again)) => claim = again,
                    Ok(None) => return anyhow::anyhow!(CLAIMED),
                    Err(_still_down) => {}
                }
            }
        }
    }

    async fn try_claim(&self) -> Result<Option<Client>> {
        let client = self.client().await?;
        // The wait covers a killed predecessor whose connection Postgres has not yet missed.
        let lock = format!("SET LOCAL lock_timeout = '5s'; SELECT pg_advisory_lock({SERVER_LOCK})");
        match client.batch_execute(&lock).await {
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(None),
            locked => Ok(locked.map(|()| Some(client))?),
        }
    }
}

/// Reads typed values from text columns.
pub trait TextColumns {
    fn parsed<T: FromStr<Err: Into<anyhow::Error>>>(&self, column: &str) -> Result<T>;
    fn parsed_option<T: FromStr<Err: Into<anyhow::Error>>>(&self, column: &str) -> Result<Option<T>>;
    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
}

impl TextColumns for Row {
    fn parsed<T: FromStr<Err: Into<anyhow::Error>>>(&self, column: &str) -> Result<T> {
        self.try_get::<_, &str>(column)?.parse().map_err(Error::internal)
    }

    fn parsed_option<T: FromStr<Err: Into<anyhow::Error>>>(&self, column: &str) -> Result<Option<T>> {
        self.try_get::<_, Option<&str>>(column)?.map(str::parse).transpose().map_err(Error::internal)
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_str(self.try_get::<_, Option<&str>>(column)?.unwrap_or("null"))?)
    }
}
