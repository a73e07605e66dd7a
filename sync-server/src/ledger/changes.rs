//! Wakes the tasks that wait for something in an organisation to change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use recant_shared::id::OrgId;
use tokio::sync::watch;

use crate::mutex::lock;

#[derive(Clone, Default)]
pub struct Changes(Arc<Mutex<HashMap<OrgId, watch::Sender<()>>>>);

impl Changes {
    /// Subscribe first and read afterwards, so that no change falls between the two.
    pub fn subscribe(&self, org: OrgId) -> watch::Receiver<()> {
        self.sender(org).subscribe()
    }

    pub fn mark(&self, org: OrgId) {
        self.sender(org).send_replace(());
    }

    fn sender(&self, org: OrgId) -> watch::Sender<()> {
        lock(&self.0).entry(org).or_default().clone()
    }
}
