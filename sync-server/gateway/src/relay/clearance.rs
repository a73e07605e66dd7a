//! Decides whether a statement may run, and refuses one that may not.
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
use crate::sql::{self, Reading};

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

/// A call of no function for a Query, and an Execute of no portal for an Execute.
pub fn stand_in(refused: Frame) -> Vec<u8> {
    match refused.tag {
        b'Q' => message(b'F', &[&[0; 10]]),
        _ => message(b'E', &[format!("recant_refused_{}\0", Digest::random()).as_bytes(), &[0; 4]]),
    }
}

impl Relay {
    /// What is of note in the text of a Query or a Parse.
    pub(super) async fn read(&self, frame: Frame<'_>) -> Option<Arc<Reading>> {
        let mut reader = Reader(frame.body);
        match frame.tag {
            b'Q' => {}
            b'P' => drop(reader.string()),
            _ => return None,
        }
        let text = Some(reader.string()).filter(|text| sql::may_matter(text))?;
        let text = String::from_utf8_lossy(text).into_owned();
        let mut reading = if text.len() <= INLINE_BYTES {
            Reading::of(&text)
        } else {
            let Ok(reading) = tokio::task::spawn_blocking(move || Reading::of(&text)).await else {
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
        (!reading.is_empty()).then(|| Arc::new(reading))
    }

    /// The backend must have answered everything sent so far.
    pub(super) async fn clear(&self, reading: &Reading) -> Result<(), Refusal> {
        let checks = async {
            for name in reading.databases_removed() {
                self.pass.databases.check_removal(name).await?;
            }
            if let Some(hooks) = self.hooks().filter(|_| !reading.schema.is_empty()) {
                *lock(&self.bracket) = Bracket::Open;
                hooks.before(self.pid, reading.schema.clone()).await?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            () = self.cancel_asked.notified() => {
                Err(Refusal::new("57014", "canceling statement due to user request", "It had not begun to run."))
            }
            cleared = checks => cleared,
        }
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
