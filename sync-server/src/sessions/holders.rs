//! Who holds an agent's pass. It reaches only what their credential does, and lasts no longer.

use std::time::Duration;

use futures_util::future::join_all;
use recant_shared::api::{NewSession, SessionProgress};
use recant_shared::id::{KeyId, SessionId};
use recant_shared::problem::Code;
use recant_shared::team::{Scope, Standing};

use super::Sessions;
use crate::error::{Error, Result};
use crate::http::{Caller, unauthenticated};
use crate::passes::Pass;
use crate::store::TextColumns;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const LIVE_PASSES: &str = "SELECT p.org, p.id, c.role IS NULL OR c.role = 'viewer' AS has_lapsed,
        extract(epoch FROM c.expires_at - clock_timestamp())::float8 AS seconds_left
    FROM pass p JOIN pass_holder h ON (h.org, h.pass) = (p.org, p.id) LEFT JOIN live_credential c USING (secret_hash)
    WHERE p.state = 'live'";

/// An agent's key decides its sessions' name, their database, and whether they may write.
pub fn within_reach(caller: &Caller, new: NewSession) -> Result<NewSession> {
    let Standing::AgentKey { scope, .. } = caller.standing else { return Ok(new) };
    if !caller.standing.reaches(new.database) {
        return Err(Error::new(Code::Forbidden, "This key is bound to another database."));
    }
    Ok(NewSession { agent: caller.name.clone(), read_only: new.read_only || scope != Scope::SqlWrite, ..new })
}

impl Sessions {
    /// The holder is noted first and checked after, so a revocation in between is seen by one side.
    pub(super) async fn hand_over(&self, pass: &Pass, caller: &Caller) -> Result<()> {
        let client = self.ledger.store.client().await?;
        let insert = "INSERT INTO pass_holder VALUES ($1, $2, $3)";
        client.execute(insert, &[&pass.org.to_string(), &pass.id.to_string(), &caller.secret_hash]).await?;
        self.holders_changed.notify_one();
        let select = "SELECT FROM live_credential WHERE secret_hash = $1";
        client.query_opt(select, &[&caller.secret_hash]).await?.map(drop).ok_or_else(unauthenticated)
    }

    /// The session's pass, unless an agent's key asks about one that it did not open.
    pub(super) async fn pass_for(&self, caller: &Caller, session: SessionId) -> Result<Pass> {
        let pass = self.pass_of(caller.org, session).await?;
        if caller.standing.role().is_none() && self.holder(&pass).await? != Some(caller.credential) {
            return Err(Standing::beyond_an_agent().into());
        }
        Ok(pass)
    }

    pub(super) async fn unsealed_for(&self, caller: &Caller) -> Result<Vec<SessionProgress>> {
        let mut visible = Vec::new();
        for progress in self.unsealed(caller.org).await? {
            match self.pass_for(caller, progress.session).await {
                Ok(_) => visible.push(progress),
                Err(error) if error.problem.code == Code::Forbidden => {}
                Err(error) => return Err(error),
            }
        }
        Ok(visible)
    }

    async fn holder(&self, pass: &Pass) -> Result<Option<KeyId>> {
        let select = "SELECT c.id FROM pass_holder h JOIN credential c USING (secret_hash) WHERE h.org = $1 AND h.pass = $2";
        let client = self.ledger.store.client().await?;
        let row = client.query_opt(select, &[&pass.org.to_string(), &pass.id.to_string()]).await?;
        row.map(|row| row.parsed("id")).transpose()
    }

    /// To follow whatever may have ended or shortened a credential. The agents are cut off when it returns.
    pub async fn recheck_holders(&self) -> Result<()> {
        let ended = self.end_lapsed().await;
        self.holders_changed.notify_one();
        ended.map(drop)
    }

    /// Wakes at each expiry. Runs until it is dropped.
    pub async fn follow_holders(&self) {
        loop {
            // The store is down, which upkeep reports.
            let pause = self.end_lapsed().await.unwrap_or(LOOK_EVERY);
            let _or_look_again = tokio::time::timeout(pause, self.holders_changed.notified()).await;
        }
    }

    /// Gives the time until it is next worth looking.
    async fn end_lapsed(&self) -> Result<Duration> {
        let store = &self.ledger.store;
        self.tools.end_lapsed().await?;
        let rows = store.client().await?.query(LIVE_PASSES, &[]).await?;
        let (mut lapsed, mut pause) = (Vec::new(), LOOK_EVERY);
        for row in rows {
            if row.try_get("has_lapsed")? {
                lapsed.extend(Pass::load(store, row.parsed("org")?, row.parsed("id")?).await?);
            } else if let Some(seconds) = row.try_get("seconds_left")? {
                pause = pause.min(Duration::try_from_secs_f64(seconds).unwrap_or_default());
            }
        }
        let end = async |pass: &Pass| {
            // Closing revokes again, for as long as the database cannot be reached.
            let (_revoked, closed) = tokio::join!(self.gateway.revoke(pass.id), self.close(pass));
            closed.map(drop)
        };
        join_all(lapsed.iter().map(end)).await.into_iter().collect::<Result<()>>()?;
        // Ending them took time, in which another may have expired.
        Ok(if lapsed.is_empty() { pause } else { Duration::ZERO })
    }
}
