//! What every command starts with.

use recant_shared::problem::Problem;

use crate::console::Console;
use crate::home::Home;
use crate::remote::Remote;
use crate::store::Store;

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

    /// Warns at the end of every command, for as long as the last verification failed.
    pub fn repeat_alarm(&self) {
        let store = Store::path(&self.home).exists().then(|| self.store().ok()).flatten();
        if let Some(alarm) = store.and_then(|store| store.status().ok()?.alarm) {
            self.console
                .warn(format!("VERIFICATION FAILED. {alarm}\n{}", alarm.hint.as_deref().unwrap_or_default()));
        }
    }
}
