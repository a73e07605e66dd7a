//! How far a session has got, for whoever waits on its seal.

use std::time::Duration;

use recant_shared::api::{SessionProgress, SessionState};
use recant_shared::id::{OrgId, SessionId};
use recant_shared::problem::Code;

use super::Sessions;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::passes::{self, Pass, PassStage, SessionStage};

const CATCHING_UP: Duration = Duration::from_secs(20);

impl Sessions {
    pub async fn pass_of(&self, org: OrgId, session: SessionId) -> Result<Pass> {
        let stored = passes::session(&self.ledger.store, org, session).await?.ok_or_else(no_such_session)?;
        Pass::load(&self.ledger.store, org, stored.pass).await?.ok_or_else(no_such_session)
    }

    pub async fn progress(&self, org: OrgId, session: SessionId) -> Result<SessionProgress> {
        let all = self.progress_of(&self.pass_of(org, session).await?).await?;
        all.into_iter().find(|progress| progress.session == session).ok_or_else(no_such_session)
    }

    pub async fn unsealed(&self, org: OrgId) -> Result<Vec<SessionProgress>> {
        let mut unsealed = Vec::new();
        for database in Database::list(&self.ledger.store, org).await? {
            for pass in Pass::unfinished(&self.ledger.store, &database).await? {
                unsealed.extend(self.progress_of(&pass).await?);
            }
        }
        unsealed.retain(|progress| progress.state != SessionState::Sealed);
        Ok(unsealed)
    }

    /// Waits while a session is sealing and nothing stalls it.
    pub async fn wait_for_seal(&self, org: OrgId, session: SessionId) -> Result<()> {
        loop {
            let progress = self.progress(org, session).await?;
            if progress.state != SessionState::Sealing || progress.stalled.is_some() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Whether the log soon holds all that has committed by now on the pass's database.
    pub async fn catch_up(&self, pass: &Pass) -> Result<bool> {
        let watch = self.watch(pass.org, pass.database).await?;
        let connection = watch.database.connect().await?;
        let now = connection.now().await?.lsn;
        connection.flush_log().await?;
        let caught_up = tokio::time::timeout(CATCHING_UP, async {
            while watch.status.borrow().stored < now {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
        Ok(caught_up.await.is_ok())
    }

    /// Oldest first.
    pub async fn progress_of(&self, pass: &Pass) -> Result<Vec<SessionProgress>> {
        let (mut lag_bytes, mut rows_decoded, mut stalled) = (None, 0, None);
        if pass.stage != PassStage::Done {
            let watch = self.watch(pass.org, pass.database).await?;
            let status = watch.status.borrow().clone();
            (rows_decoded, stalled) = (status.rows_in_progress, status.stalled);
            match watch.sealing.lock().await.get(&pass.id) {
                Some(Ok(fence)) if status.stored.0 > 0 => {
                    lag_bytes = Some(fence.0.saturating_sub(status.stored.0))
                }
                Some(Err(problem)) => stalled = Some(problem.clone()),
                _ => {}
            }
        }
        let sessions = pass.fenced_sessions(&self.ledger.store.client().await?).await?;
        let progress = sessions.into_iter().map(|session| {
            let was_cut = session.continued_by.is_some();
            let state = match pass.stage {
                PassStage::Done => SessionState::Sealed,
                _ if was_cut && session.stage == SessionStage::Sealed => SessionState::Sealed,
                PassStage::Opening | PassStage::Live if !was_cut => SessionState::Open,
                _ => SessionState::Sealing,
            };
            SessionProgress {
                session: session.id,
                database: pass.database,
                state,
                standing: pass.standing,
                lag_bytes: lag_bytes.filter(|_| state == SessionState::Sealing),
                rows_decoded,
                stalled: stalled.clone().filter(|_| state != SessionState::Sealed),
                continued_by: session.continued_by,
            }
        });
        Ok(progress.collect())
    }
}

pub(super) fn no_such_session() -> Error {
    Error::new(Code::NotFound, "There is no such session.")
}
