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
        Ok(Store::open(&self.home)?)
    }
}
