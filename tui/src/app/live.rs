//! What the server last said of approvals and stops. It is kept only while the UI runs.

use recant_shared::api::Live;
use recant_shared::gate::Stopped;
use recant_shared::problem::Problem;

use crate::screens::Reply;

#[derive(Default)]
pub struct Latest {
    /// It outlasts a failure, so that a stop is not taken for lifted, nor an old approval for new.
    live: Option<Live>,
    trouble: Option<Problem>,
}

impl Latest {
    /// Says whether an approval has come since the last time.
    pub fn hear(&mut self, outcome: &Result<Live, Problem>) -> bool {
        self.trouble = outcome.as_ref().err().cloned();
        let Ok(live) = outcome else { return false };
        self.live.replace(live.clone()).is_some_and(|before| {
            live.waiting.iter().any(|approval| before.waiting.iter().all(|known| known.id != approval.id))
        })
    }

    /// For a screen that opens now.
    pub fn repeat(&self) -> Option<Reply> {
        self.trouble.clone().map(Err).or_else(|| self.live.clone().map(Ok)).map(Reply::Live)
    }

    pub fn waiting(&self) -> u64 {
        self.live.as_ref().filter(|_| self.trouble.is_none()).map_or(0, |live| live.waiting.len() as u64)
    }

    pub fn stopped(&self) -> Option<&Stopped> {
        self.live.as_ref().map(|live| &live.stopped).filter(|stopped| !stopped.0.is_empty())
    }
}
