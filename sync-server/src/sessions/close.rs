//! Closing a pass: end its backends, compare the catalog, fence, and wait for the decoder. Each
//! step is tried until it works, and starts again after a restart.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use recant_shared::id::Lsn;
use recant_shared::session::Gap;
use tokio::task::JoinHandle;

use super::{Sessions, Watch};
use crate::capture::{Capture, unless_unreachable};
use crate::error::Result;
use crate::passes::{self, Ending, Pass, PassStage, SessionStage};
use crate::schema::Snapshot;
use crate::watched::{Baseline, Fence};

const RETRY_AFTER: Duration = Duration::from_millis(500);

impl Sessions {
    /// Gives the task that seals it, unless one is at work already.
    pub async fn close(&self, pass: &Pass) -> Result<Option<JoinHandle<()>>> {
        pass.ask_to_stop(&self.ledger.store.client().await?).await?;
        Ok(self.spawn_closing(&self.watch(pass.org, pass.database).await?, pass).await)
    }

    pub(super) async fn spawn_closing(&self, watch: &Arc<Watch>, pass: &Pass) -> Option<JoinHandle<()>> {
        if !watch.attended.lock().await.insert(pass.id) {
            return None;
        }
        let (sessions, watch, pass) = (self.clone(), watch.clone(), pass.clone());
        Some(tokio::spawn(async move {
            while let Err(error) = sessions.try_closing(&watch, &pass).await {
                let earlier = watch.sealing.lock().await.insert(pass.id, Err(error.problem.clone()));
                if earlier != Some(Err(error.problem.clone())) {
                    tracing::warn!(pass = %pass.id, error = ?error.to_string(), "cannot seal yet");
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
            watch.sealing.lock().await.remove(&pass.id);
            watch.attended.lock().await.remove(&pass.id);
        }))
    }

    async fn try_closing(&self, watch: &Watch, pass: &Pass) -> Result<()> {
        let store = &self.ledger.store;
        pass.ask_to_stop(&store.client().await?).await?;
        let stage = Pass::load(store, pass.org, pass.id).await?.map_or(PassStage::Done, |pass| pass.stage);
        if stage == PassStage::Done {
            return self.stop_if_idle(watch, None).await;
        }
        // A statement still running could commit after the fence, and so outside the session.
        tokio::join!(self.disconnect(watch, pass), self.tools.end_pass(pass)).0?;
        self.void_if_never_opened(pass).await?;
        if !self.is_sealed(pass).await? {
            self.fence_last(watch, pass, stage).await?;
        }
        let mut status = watch.status.clone();
        status.mark_unchanged();
        while !self.is_sealed(pass).await? {
            let _or_look_again = tokio::time::timeout(Duration::from_secs(1), status.changed()).await;
        }
        self.stop_if_idle(watch, Some(pass)).await
    }

    /// Such a pass has nothing to seal, and so needs neither the database nor the decoder.
    async fn void_if_never_opened(&self, pass: &Pass) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, pass.org).await?;
        if pass.open_session(&log.store).await?.is_none() {
            pass.cross_fence(&mut log, None, Timestamp::now(), Lsn::default()).await?;
        }
        log.commit().await
    }

    async fn fence_last(&self, watch: &Watch, pass: &Pass, stage: PassStage) -> Result<()> {
        let mut capture = watch.capture.lock().await;
        let connection = watch.database.connect().await?;
        if stage == PassStage::Closing {
            unless_unreachable(capture.mend(&connection).await)?;
            let prepared = match pass.has_agent() {
                true => connection.prepared_transactions(&watch.database.logins.agent.user).await?,
                false => Vec::new(),
            };
            let (schema, baseline) = self.snapshots.outline(&connection).await?;
            self.note_ending(pass, &schema, &baseline, &prepared).await?;
            pass.advance(&self.ledger.store.client().await?, PassStage::Closing, PassStage::Fenced).await?;
        }
        let lsn = capture.fence(&connection, Fence { pass: pass.id, opens: None }).await?;
        watch.sealing.lock().await.insert(pass.id, Ok(lsn));
        Ok(())
    }

    /// Tells the pass's current session how things stand at its end.
    pub(super) async fn note_ending(
        &self,
        pass: &Pass,
        schema: &Snapshot,
        watch: &Baseline,
        more: &[Gap],
    ) -> Result<()> {
        let store = &self.ledger.store;
        let sessions = pass.sessions(&store.client().await?).await?;
        for session in sessions
            .iter()
            .filter(|session| session.stage != SessionStage::Sealed && session.continued_by.is_none())
        {
            Ending::note(&self.ledger, pass.org, session.id, schema, watch).await?;
            let gaps: Vec<_> = more.iter().map(|gap| (session.id, gap.clone())).collect();
            passes::add_gaps(&store.client().await?, pass.org, &gaps).await?;
        }
        Ok(())
    }

    pub(super) async fn is_sealed(&self, pass: &Pass) -> Result<bool> {
        let sessions = pass.sessions(&self.ledger.store.client().await?).await?;
        Ok(sessions.iter().all(|session| session.stage == SessionStage::Sealed))
    }

    /// Stops capture unless another pass needs it. Only then is `sealed` done, so that whoever
    /// waits for a seal finds no slot afterwards.
    pub(super) async fn stop_if_idle(&self, watch: &Watch, sealed: Option<&Pass>) -> Result<()> {
        let store = &self.ledger.store;
        let mut capture = watch.capture.lock().await;
        let unfinished = Pass::unfinished(store, &watch.database).await?;
        let is_idle = unfinished.iter().all(|other| sealed.is_some_and(|sealed| sealed.id == other.id));
        if is_idle
            && Capture::is_recorded(store, &watch.database).await?
            && let Err(error) = capture.stop().await
        {
            tracing::warn!(database = %watch.database.id, error = ?error.to_string(), "cannot stop capture yet");
        }
        if let Some(pass) = sealed {
            pass.finish(&store.client().await?).await?;
        }
        Ok(())
    }

    /// Seals a pass's session without a fence, as incomplete.
    pub(super) async fn abandon(&self, pass: &Pass, cause: &str) -> Result<()> {
        let mut client = self.ledger.store.client().await?;
        let mut log = self.ledger.begin(&mut client, pass.org).await?;
        if let Some(session) = pass.open_session(&log.store).await? {
            let gap = Gap::CaptureLost { cause: cause.to_owned() };
            passes::add_gaps(&log.store, pass.org, &[(session, gap)]).await?;
        }
        pass.cross_fence(&mut log, None, Timestamp::now(), Lsn::default()).await?;
        pass.finish(&log.store).await?;
        log.commit().await
    }
}
