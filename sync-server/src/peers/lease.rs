//! Which instance leads. A leader that cannot renew its lease stops before another may take it. In case
//! it is frozen and cannot even do that, its successor shuts it out of the store.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{bail, ensure};
use tokio::time::{Instant, sleep, timeout_at};

use crate::error::Result;
use crate::store::Store;

const LASTS: Duration = Duration::from_secs(10);
/// Less than it lasts, since the store's clock is another.
const RELIED_ON_FOR: Duration = Duration::from_secs(9);
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// Each of a leader's connections holds the advisory lock that this and its term make.
const TERM_LOCKS: i32 = i32::from_be_bytes(*b"lead");

/// What an instance tells the others of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub address: String,
    pub api_has_tls: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    pub term: i32,
    pub instance: Candidate,
}

#[derive(Clone)]
pub struct Lease {
    store: Store,
    pub term: i32,
    /// The last leader did not resign, so it may still have connections to the watched databases.
    pub was_abandoned: bool,
    renewed: Instant,
}

pub async fn leader(store: &Store) -> Result<Option<Leader>> {
    let select = "SELECT term, address, api_has_tls FROM lease WHERE expires_at > clock_timestamp()";
    let Some(row) = store.client().await?.query_opt(select, &[]).await? else { return Ok(None) };
    let instance = Candidate { address: row.try_get(1)?, api_has_tls: row.try_get(2)? };
    Ok(Some(Leader { term: row.try_get(0)?, instance }))
}

impl Lease {
    pub async fn take(store: &Store, own: &Candidate) -> Result<Option<Self>> {
        let upsert = "
            WITH last AS (SELECT FROM lease WHERE address IS NOT NULL)
            INSERT INTO lease VALUES (true, 1, $1, $2, clock_timestamp() + make_interval(secs => $3))
            ON CONFLICT (is_the_row) DO UPDATE
                SET term = lease.term + 1, address = $1, api_has_tls = $2, expires_at = excluded.expires_at
                WHERE lease.expires_at <= clock_timestamp()
            RETURNING term, EXISTS (SELECT FROM last)";
        let (client, renewed) = (store.client().await?, Instant::now());
        let taken = client.query_opt(upsert, &[&own.address, &own.api_has_tls, &LASTS.as_secs_f64()]).await?;
        let Some(row) = taken else { return Ok(None) };
        Ok(Some(Self {
            store: store.clone(),
            term: row.try_get(0)?,
            was_abandoned: row.try_get(1)?,
            renewed,
        }))
    }

    /// For each connection that the leader works on. The lock comes first, so a successor either finds
    /// the connection or has already changed the term.
    pub fn check(&self) -> String {
        let term = self.term;
        format!(
            "SELECT pg_advisory_lock_shared({TERM_LOCKS}, {term});
             DO $$ BEGIN IF NOT EXISTS (SELECT FROM lease WHERE term = {term}) THEN
                 RAISE 'another instance has taken the lead';
             END IF; END $$"
        )
    }

    /// Once this returns, no earlier leader can read or write the store.
    pub async fn shut_out_predecessors(&self) -> Result<()> {
        let terminate = "
            SELECT pg_terminate_backend(pid, 1000) FROM pg_locks
            WHERE locktype = 'advisory' AND classid = $1::int::oid AND objid < $2::int::oid AND objsubid = 2
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let client = self.store.client().await?;
        while client.execute(terminate, &[&TERM_LOCKS, &self.term]).await? > 0 {}
        Ok(())
    }

    /// Renews it until it is lost.
    pub async fn keep(self) -> anyhow::Result<Infallible> {
        let mut renewed = self.renewed;
        loop {
            let renewal = async {
                sleep(RENEW_EVERY).await;
                (Instant::now(), self.renew().await)
            };
            match timeout_at(renewed + RELIED_ON_FOR, renewal).await {
                Ok((asked, Ok(is_ours))) => {
                    ensure!(is_ours, "another instance has taken the lead, so this one stops");
                    renewed = asked;
                }
                Ok((_, Err(_store_may_come_back))) => {}
                Err(_elapsed) => bail!("the lease could not be renewed in time, so this instance stops"),
            }
        }
    }

    async fn renew(&self) -> Result<bool> {
        let update = "UPDATE lease SET expires_at = clock_timestamp() + make_interval(secs => $2)
                      WHERE term = $1 AND address IS NOT NULL";
        Ok(self.store.client().await?.execute(update, &[&self.term, &LASTS.as_secs_f64()]).await? == 1)
    }

    /// Lets another lead at once.
    pub async fn resign(self) -> Result<()> {
        let update = "UPDATE lease SET address = NULL, expires_at = '-infinity' WHERE term = $1";
        self.store.client().await?.execute(update, &[&self.term]).await?;
        Ok(())
    }
}
