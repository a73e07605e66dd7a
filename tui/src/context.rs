//! What every command starts with.

use recant_shared::problem::{Code, Problem};

use crate::console::Console;
use crate::home::Home;
use crate::remote::Remote;
use crate::store::Store;
use crate::sync::{self, Fetch};

#[derive(Clone)]
pub struct Context {
    pub home: Home,
    pub console: Console,
}

impl Context {
    /// The server that this user is signed in to. Nothing is sent yet.
    pub fn remote(&self) -> Result<Remote, Problem> {
        Remote::signed_in(&self.home)
    }

    pub fn store(&self) -> Result<Store, Problem> {
        let store = Store::open(&self.home)?;
        store.drop_old_chunks(jiff::Timestamp::now())?;
        Ok(store)
    }

    /// The store, synced first if that can be done. If not, what it already holds will do.
    pub fn refreshed(&self) -> Result<Store, Problem> {
        let store = self.store()?;
        match self.remote().and_then(|remote| sync::run(&store, &remote, Fetch::Agents)) {
            // `repeat_alarm` reports a failed verification.
            Err(problem) if problem.code != Code::VerificationFailed => {
                self.console.note(format!("Working offline, from what this machine holds.\n{problem}"));
            }
            _ => {}
        }
        Ok(store)
    }

    /// Ends every command, for as long as the last verification failed.
    pub fn repeat_alarm(&self) {
        let store = Store::path(&self.home).exists().then(|| self.store().ok()).flatten();
        if let Some(alarm) = store.and_then(|store| store.status().ok()?.alarm) {
            self.console
                .warn(format!("VERIFICATION FAILED. {alarm}\n{}", alarm.hint.as_deref().unwrap_or_default()));
        }
    }
}
