//! Calls that paused for input, each of which may be taken up once. They outlast a conversation,
//! because over HTTP the newest revisions have a conversation for each request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use recant_shared::id::{Digest, OrgId};

use crate::mutex::lock;

const MOST_PAUSED: usize = 1024;
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Default)]
pub struct Paused(Arc<Mutex<HashMap<OrgId, HashMap<Digest, Instant>>>>);

impl Paused {
    /// Past the limit, taking it up counts as a new call.
    pub fn note(&self, org: OrgId, call: Digest) {
        let mut all = lock(&self.0);
        let paused = all.entry(org).or_default();
        paused.retain(|_, since| since.elapsed() < LONGEST_PAUSE);
        if paused.len() < MOST_PAUSED {
            paused.insert(call, Instant::now());
        }
    }

    pub fn take(&self, org: OrgId, call: impl FnOnce() -> Digest) -> bool {
        if lock(&self.0).get(&org).is_none_or(HashMap::is_empty) {
            return false;
        }
        let call = call();
        let since = lock(&self.0).get_mut(&org).and_then(|paused| paused.remove(&call));
        since.is_some_and(|since| since.elapsed() < LONGEST_PAUSE)
    }
}
