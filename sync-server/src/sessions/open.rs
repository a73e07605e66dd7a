//! Opening a session, and cutting it into the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use recant_shared::api::{NewSession, Saving};
use recant_shared::id::SessionId;
use recant_shared::problem::Code;
use recant_shared::session::Gap;

use super::calls::{Inlets, Recorder};
use super::stand_in::StandIn;
use super::{Sessions, Watch, scratch};
use crate::capture::Capture;
use crate::databases::Database;
use crate::error::{Error, Result};
use crate::http::Caller;
use crate::passes::{self, Pass, PassStage, SessionStage};
use crate::watched::{Connection, Fence, Slot, Terms};

/// How long capture may be stalled before an opening is given up.
const STALL_PATIENCE: Duration = Duration::from_secs(5);

impl Sessions {
    /// Opens a session for an agent, who may log in to the gateway once this returns.
    pub async fn open_for_agent(&self, caller: &Caller, new: &NewSession) -> Result<(Pass, SessionId)> {
        let watch = self.watch(caller.org, new.database).await?;
        let NewSession { saving, read_only, .. } = *new;
        let pass = Pass { saving, read_only, ..Pass::new(&watch.database, &new.agent, &caller.name, None) };
        self.gates.require_running(pass.org, &pass.agent).await?;
        let session = self.open(&pass).await?;
        self.admit(&watch, &pass).await?;
        if let Err(error) = self.hand_over(&pass, caller).await {
            self.close(&pass).await?;
            return Err(error);
        }
        *watch.standing_paused.lock().await = false;
        Ok((pass, session))
    }

    /// Returns once the decoder has passed the opening fence, which proves that capture works.
    pub async fn open(&self, pass: &Pass) -> Result<SessionId> {
        let watch = self.watch(pass.org, pass.database).await?;
        watch.attended.lock().await.insert(pass.id);
        let opened = self.try_opening(&watch, pass).await;
        watch.attended.lock().await.remove(&pass.id);
        if opened.is_err()
            && let Some(closing) = self.spawn_closing(&watch, pass).await
        {
            let _or_later = tokio::time::timeout(STALL_PATIENCE, closing).await;
        }
        opened
    }

    async fn try_opening(&self, watch: &Watch, pass: &Pass) -> Result<SessionId> {
        let store = &self.ledger.store;
        let mut capture = watch.capture.lock().await;
        // It may have been removed while this waited.
        let connection = Database::load(store, pass.org, pass.database).await?.connect().await?;
        capture.start(&connection).await?;
        pass.insert(store, &store.client().await?).await?;
        let session = self.fence_next(watch, &capture, &connection, pass).await?;
        drop(capture);
        self.wait_until_open(watch, session).await?;
        if !pass.advance(&store.client().await?, PassStage::Opening, PassStage::Live).await? {
            return Err(Error::new(Code::Busy, "The session was stopped as it opened."));
        }
        Ok(session)
    }

    /// Seals the work so far and goes on in a new session. Gives the session that was cut.
    pub async fn cut(&self, pass: &Pass) -> Result<SessionId> {
        let (store, watch) = (&self.ledger.store, self.watch(pass.org, pass.database).await?);
        let recorder = watch.recorders.lock().await.get(&pass.id).cloned();
        if let Some(recorder) = recorder {
            recorder.flush().await;
        }
        self.tools.flush(pass.org).await;
        let mut capture = watch.capture.lock().await;
        let is_live =
            Pass::load(store, pass.org, pass.id).await?.is_some_and(|pass| pass.stage == PassStage::Live);
        let current = pass
            .fenced_sessions(&store.client().await?)
            .await?
            .pop()
            .filter(|_| is_live && pass.undoes.is_none());
        let current = current
            .ok_or_else(|| Error::new(Code::InvalidInput, "That session has ended, so it cannot be cut."))?;
        let connection = watch.database.connect().await?;
        capture.start(&connection).await?;
        let next = self.fence_next(&watch, &capture, &connection, pass).await?;
        pass.mark_cut(&store.client().await?, current.id, next).await?;
        Ok(current.id)
    }

    pub(super) async fn admit(&self, watch: &Watch, pass: &Pass) -> Result<()> {
        let scratch_databases = scratch::databases(&self.ledger.store.client().await?, pass).await?;
        let gate = self.gates.open(&self.gateway, &watch.database, pass).await?;
        let (recorder, Inlets { calls, presence }) = Recorder::start(self.ledger.clone(), pass.clone());
        watch.recorders.lock().await.insert(pass.id, recorder);
        let admitted = recant_gateway::Pass {
            id: pass.id,
            password: pass.secrets.password.clone(),
            tag: pass.secrets.tag.clone(),
            upstream: watch.database.logins.agent.clone(),
            scratch_databases,
            gate,
            schema_hooks: Some(Arc::new(StandIn::new(
                watch.database.logins.setup.clone(),
                pass.secrets.tag.clone(),
            ))),
            presence: Some(presence),
        };
        self.gateway.admit(admitted, calls);
        Ok(())
    }

    /// One reading of the catalog ends the pass's sessions so far and starts its next.
    async fn fence_next(
        &self,
        watch: &Watch,
        capture: &Capture,
        connection: &Connection,
        pass: &Pass,
    ) -> Result<SessionId> {
        let (schema, baseline) = self.snapshots.whole(connection, &watch.database).await?;
        // Asked after the baseline, so that whatever comes later shows as a difference from it.
        let unsettled = connection.unarmed_tables().await?.into_iter().map(|table| table.name);
        self.note_ending(pass, &schema, &baseline, &[]).await?;
        let client = self.ledger.store.client().await?;
        let session = pass
            .add_session(&client, &baseline, self.ledger.put_chunk(&client, pass.org, &schema).await?)
            .await?;
        let uncovered = |table| {
            (session, Gap::Uncovered { table, reason: "it changed as the session opened".to_owned() })
        };
        passes::add_gaps(&client, pass.org, &unsettled.map(uncovered).collect::<Vec<_>>()).await?;
        drop(client);

        let Saving { budget, unprotected } = pass.saving;
        let terms =
            Terms { budget, unprotected, read_only: pass.read_only, refusal: schema.definitions.err() };
        let unfinished = Pass::unfinished(&self.ledger.store, &watch.database).await?;
        let live_tags: Vec<&str> = unfinished.iter().map(|pass| pass.secrets.tag.as_str()).collect();
        connection.run("BEGIN").await?;
        connection.start_round(&Slot::of(pass.database), &pass.secrets.tag, &terms, &live_tags).await?;
        let lsn = capture.fence(connection, Fence { pass: pass.id, opens: Some(session) }).await?;
        connection.run("COMMIT").await?;
        watch.sealing.lock().await.insert(pass.id, Ok(lsn));
        Ok(session)
    }

    async fn wait_until_open(&self, watch: &Watch, session: SessionId) -> Result<()> {
        let mut status = watch.status.clone();
        let mut healthy_at = Instant::now();
        loop {
            let stalled = status.borrow_and_update().stalled.clone();
            let stored = passes::session(&self.ledger.store, watch.database.org, session).await?;
            match stalled {
                _ if stored.is_some_and(|stored| stored.stage != SessionStage::Pending) => return Ok(()),
                Some(problem) if healthy_at.elapsed() > STALL_PATIENCE => return Err(problem.into()),
                Some(_) => {}
                None => healthy_at = Instant::now(),
            }
            let _or_look_again = tokio::time::timeout(Duration::from_secs(1), status.changed()).await;
        }
    }
}
