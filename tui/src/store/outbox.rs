//! Decisions on their way to the log. They take effect here at once, and leave only when the log
//! echoes them.

use jiff::Timestamp;
use recant_shared::api::MAX_BODY_BYTES;
use recant_shared::id::{DecisionId, SessionId};
use recant_shared::problem::Problem;
use recant_shared::session::{Action, Decision, Target};
use rusqlite::params;

use super::columns::{Columns, Json};
use super::derive::Deriver;
use super::{Result, Store};

const MAX_BATCH_DECISIONS: usize = 100;

impl Store {
    /// Queues all of `action` or none of it. `seen` is how many entries the reviewer was looking at.
    pub fn decide(
        &self,
        session: SessionId,
        action: Action,
        seen: u64,
        at: Timestamp,
    ) -> Result<Vec<DecisionId>> {
        self.decide_for_each(&[session], &action, seen, at)
    }

    pub fn decide_for_each(
        &self,
        sessions: &[SessionId],
        action: &Action,
        seen: u64,
        at: Timestamp,
    ) -> Result<Vec<DecisionId>> {
        // Or an agent could leave its own work out of an undo, and mark it as reviewed.
        crate::watched_tree::refuse_inside()?;
        self.write(|| {
            let (device, mut deriver, mut ids) = (self.device()?, Deriver::new(self), Vec::new());
            let parts =
                |&session| sendable_parts(action.clone()).into_iter().map(move |part| (session, part));
            for (session, action) in sessions.iter().flat_map(parts) {
                action.check()?;
                let decision = Decision { id: DecisionId::random(), session, device, seen, action };
                let expects = deriver.reconsider(&decision)?;
                self.execute(
                    "INSERT INTO outbox (id, session, at, decision, expects) VALUES (?, ?, ?, ?, ?)",
                    params![decision.id.0, session.0, Json(at), Json(&decision), expects],
                )?;
                ids.push(decision.id);
            }
            deriver.finish().map(|()| ids)
        })
    }

    /// The pending decisions in order, grouped so that each group fits in one request.
    pub fn pending_batches(&self) -> Result<Vec<Vec<Decision>>> {
        let sql =
            "SELECT decision, octet_length(decision) FROM outbox WHERE rejected IS NULL ORDER BY serial";
        let mut batches: Vec<Vec<Decision>> = Vec::new();
        let mut bytes = 0;
        for (decision, length) in self.all(sql, [], |row| Ok((row.json(0)?, row.number(1)? as usize)))? {
            bytes += length;
            match batches.last_mut() {
                Some(batch) if bytes <= MAX_BODY_BYTES / 2 && batch.len() < MAX_BATCH_DECISIONS => {
                    batch.push(decision)
                }
                _ => {
                    batches.push(vec![decision]);
                    bytes = length;
                }
            }
        }
        Ok(batches)
    }

    /// Parks a decision: it stays visible, has no effect and is not sent again.
    pub fn reject(&self, decision: &Decision, why: &Problem) -> Result<()> {
        self.write(|| {
            self.execute("UPDATE outbox SET rejected = ? WHERE id = ?", params![Json(why), decision.id.0])?;
            let mut deriver = Deriver::new(self);
            deriver.reconsider(decision)?;
            deriver.finish()
        })
    }

    /// Of one session, or of all.
    pub fn discard_rejected(&self, session: Option<SessionId>) -> Result<()> {
        let sql = "DELETE FROM outbox WHERE rejected IS NOT NULL AND session = coalesce(?, session)";
        self.write(|| self.execute(sql, [session.map(|session| session.0)]))
    }
}

fn sendable_parts(action: Action) -> Vec<Action> {
    let split = |targets: &[Target], part: fn(Vec<Target>) -> Action| {
        targets.chunks(Action::MAX_TARGETS).map(|targets| part(targets.to_vec())).collect()
    };
    match &action {
        Action::LeaveOut { targets } if !targets.is_empty() => {
            split(targets, |targets| Action::LeaveOut { targets })
        }
        Action::PutBack { targets } if !targets.is_empty() => {
            split(targets, |targets| Action::PutBack { targets })
        }
        _ => vec![action],
    }
}
