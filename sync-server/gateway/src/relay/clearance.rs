//! Reads a statement, does what must come before it, and refuses one that may not run.
//!
//! A refusal has to fail the transaction, and skip the rest of a pipeline, just as an error from
//! Postgres would. So Postgres is sent a stand-in: a request with no SQL that can only fail. Its
//! error is then exchanged for the refusal.

use std::sync::Arc;

use recant_shared::id::Digest;

use super::Relay;
use crate::effect::Effect;
use crate::hooks::SchemaHooks;
use crate::lock;
use crate::protocol::frame::Frame;
use crate::protocol::message::{Refusal, message};
use crate::protocol::reader::Reader;
use crate::sql::{Memory, Reading, classify};

/// Parsing more than this would hold up the other connections on the thread.
const INLINE_BYTES: usize = 16 << 10;

/// Where a connection stands between the two [`SchemaHooks`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Bracket {
    #[default]
    Closed,
    Open,
    Closing,
}

/// A call of no function for a Query or a FunctionCall, and an Execute of no portal for an Execute.
pub fn stand_in(refused: Frame) -> Vec<u8> {
    match refused.tag {
        b'Q' | b'F' => message(b'F', &[&[0; 10]]),
        _ => message(b'E', &[format!("recant_refused_{}\0", Digest::random()).as_bytes(), &[0; 4]]),
    }
}

pub fn cancelled() -> Refusal {
    Refusal::new("57014", "canceling statement due to user request", "It changed nothing.")
}

impl Relay {
    /// For a Query, a Parse or a FunctionCall.
    pub(super) async fn read(&self, frame: Frame<'_>, memory: &mut Memory) -> Option<Arc<Reading>> {
        let mut reader = Reader(frame.body);
        match frame.tag {
            b'Q' => {}
            b'P' => drop(reader.string()),
            b'F' => return Some(Arc::new(Reading::unknown(hex::encode(frame.body)))),
            _ => return None,
        }
        let text = String::from_utf8_lossy(reader.string()).into_owned();
        let mut reading = if text.len() <= INLINE_BYTES {
            Reading::of(memory.recall(&text, classify), text)
        } else {
            let needs_shape = self.judge.may_hold();
            let read = move || {
                let reading = Reading::of(classify(&text).into(), text);
                needs_shape.then(|| reading.shape());
                reading
            };
            let Ok(reading) = tokio::task::spawn_blocking(read).await else {
                // What has not been read is not passed on.
                self.dismissed.cancel();
                return std::future::pending().await;
            };
            reading
        };
        if self.hooks().is_none() {
            reading.schema.clear();
            reading.effects.retain(|(_, effect)| !matches!(effect, Effect::Refreshed(_)));
        }
        Some(Arc::new(reading))
    }

    /// The backend must have answered everything sent so far.
    pub(super) async fn prepare_for(&self, reading: &Reading) -> Result<(), Refusal> {
        for name in reading.databases_removed() {
            self.pass.databases.check_removal(name).await?;
        }
        if let Some(hooks) = self.hooks().filter(|_| !reading.schema.is_empty()) {
            *lock(&self.bracket) = Bracket::Open;
            hooks.before(self.pid, reading.schema.clone()).await?;
        }
        Ok(())
    }

    /// For when the backend's transaction is over.
    pub(super) async fn close_bracket(&self) {
        let Some(hooks) = self.hooks().filter(|_| *lock(&self.bracket) == Bracket::Open) else { return };
        *lock(&self.bracket) = Bracket::Closing;
        hooks.after(self.pid).await;
        *lock(&self.bracket) = Bracket::Closed;
        self.answered.notify_one();
    }

    fn hooks(&self) -> Option<&dyn SchemaHooks> {
        self.pass.schema_hooks.as_deref().filter(|_| self.unwatched.is_none())
    }
}
