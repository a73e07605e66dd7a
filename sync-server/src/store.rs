//! The server's own Postgres: the pool and the migrations. Each feature owns its SQL.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use deadpool_postgres::{Client, Hook, HookError, Manager, Pool, Runtime};
use recant_shared::conninfo::ConnInfo;
use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use crate::error::{Error, Result};
use crate::root_key::RootKey;

refinery::embed_migrations!("migrations");

/// An empty schema, which is there for as long as a restore is unfinished.
pub const RESTORING: &str = "recant_restoring";

const APPLICATION: &str = "recant-server";
const CONNECTIONS: usize = 16;
const SERVER_LOCK: i64 = i64::from_be_bytes(*b"recant\0\0");
const MIGRATION_LOCK: i64 = SERVER_LOCK + 1;
const CHECK_CLAIM_EVERY: Duration = Duration::from_millis(500);
const CLAIMED: &str = "another recant-server is using this store; stop it first. \
                       Servers can share a store only if each has --peer-listen";

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    pub key: Arc<RootKey>,
}

#[derive(Clone, Copy)]
pub enum Claim {
    Alone,
    /// With other instances, of which one leads.
    AmongPeers,
}

impl Store {
    /// Connects and migrates. A store that a newer server has migrated is refused.
    pub async fn open(info: &ConnInfo, key: RootKey) -> anyhow::Result<Self> {
        Self::open_checked(info, key, "").await
    }

    /// No connection is used unless the statements of `check` have succeeded on it.
    pub async fn open_checked(info: &ConnInfo, key: RootKey, check: &str) -> anyhow::Result<Self> {
        let mut client = recant_connect::client(info, APPLICATION, &[]).await.map_err(Error::from)?;
        client.execute("SELECT pg_advisory_lock($1)", &[&MIGRATION_LOCK]).await.map_err(Error::from)?;
        migrations::runner()
            .set_grouped(true)
            .run_async(&mut client)
            .await
            .context("cannot migrate the store; if a newer Recant has used it, upgrade this one")?;
        let (mut config, tls) = recant_connect::config(info, APPLICATION, &[("synchronous_commit", "on")])?;
        // Keepalives say nothing while sent bytes wait, and the kernel would wait a quarter of an hour.
        config.tcp_user_timeout(Duration::from_secs(60));
        let check = check.to_owned();
        let pool = Pool::builder(Manager::new(config, tls))
            .max_size(CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(Duration::from_secs(30)))
            .post_create(Hook::async_fn(move |client, _| {
                let check = check.clone();
                Box::pin(async move { client.batch_execute(&check).await.map_err(HookError::Backend) })
            }))
            .build()?;
        Ok(Self { pool, key: Arc::new(key) })
    }

    pub async fn client(&self) -> Result<Client> {
        Ok(self.pool.get().await?)
    }

    pub async fn require_whole(&self) -> anyhow::Result<()> {
        let marker = self
            .client()
            .await?
            .query_opt("SELECT FROM pg_namespace WHERE nspname = $1", &[&RESTORING])
            .await?;
        ensure!(
            marker.is_none(),
            "the restore of this store did not finish; restore the backup into a new database"
        );
        Ok(())
    }

    /// It lasts as long as the returned connection.
    pub async fn claim(&self, claim: Claim) -> anyhow::Result<Client> {
        self.try_claim(claim).await?.context(CLAIMED)
    }

    /// A restart of the store ends a claim, so it is made again. Fails if another server was quicker.
    pub async fn claimed_for(
        &self,
        claim: Claim,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let mut holder = self.claim(claim).await?;
        let hold = async {
            loop {
                tokio::time::sleep(CHECK_CLAIM_EVERY).await;
                if holder.is_closed()
                    && let Ok(again) = self.try_claim(claim).await
                {
                    holder = again.context(CLAIMED)?;
                }
            }
        };
        tokio::select! {
            lost = hold => lost,
            done = work => done,
        }
    }

    async fn try_claim(&self, claim: Claim) -> Result<Option<Client>> {
        let client = self.client().await?;
        let function = match claim {
            Claim::Alone => "pg_advisory_lock",
            Claim::AmongPeers => "pg_advisory_lock_shared",
        };
        // The wait covers a killed predecessor whose connection Postgres has not yet missed.
        let lock = format!("SET LOCAL lock_timeout = '5s'; SELECT {function}({SERVER_LOCK})");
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
