//! The local SQLite store.

use recant_shared::api::Identity;
use recant_shared::problem::Problem;

use crate::home::Home;

pub struct Store;

impl Store {
    pub fn open(home: &Home) -> Result<Self, Problem> {
        home.create().map(|()| Self)
    }

    pub fn pin(&mut self, _identity: &Identity) -> Result<(), Problem> {
        Ok(())
    }
}
