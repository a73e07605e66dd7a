//! The conversations of HTTP clients, between their requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use recant_shared::id::OrgId;
use recant_shared::problem::Code;

use super::Conversation;
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::tools::Holder;

/// For each organisation.
const MOST_CONVERSATIONS: usize = 500;
const LONGEST_SILENCE: Duration = Duration::from_secs(12 * 60 * 60);

/// A session's id serves only with the credential that opened it.
pub type Key = (Holder, String);

#[derive(Clone, Default)]
pub struct Table(Arc<Mutex<HashMap<OrgId, HashMap<Key, Kept>>>>);

struct Kept {
    conversation: Arc<Conversation>,
    used_at: Instant,
}

impl Table {
    /// Clients often leave without a word, so the one that has been silent longest makes room.
    pub fn insert(&self, org: OrgId, key: Key, conversation: Arc<Conversation>) -> Result<()> {
        let mut all = lock(&self.0);
        let kept = all.entry(org).or_default();
        kept.retain(|_, kept| !kept.is_idle() || kept.used_at.elapsed() < LONGEST_SILENCE);
        if kept.len() >= MOST_CONVERSATIONS {
            let oldest = kept.iter().filter(|(_, kept)| kept.is_idle()).min_by_key(|(_, kept)| kept.used_at);
            let busy =
                || Error::new(Code::RateLimited, format!("{MOST_CONVERSATIONS} MCP sessions are in use."));
            kept.remove(&oldest.ok_or_else(busy)?.0.clone());
        }
        kept.insert(key, Kept { conversation, used_at: Instant::now() });
        Ok(())
    }

    pub fn get(&self, org: OrgId, key: &Key) -> Option<Arc<Conversation>> {
        let mut all = lock(&self.0);
        let kept = all.get_mut(&org)?.get_mut(key)?;
        kept.used_at = Instant::now();
        Some(kept.conversation.clone())
    }

    /// Whatever still runs in it is abandoned.
    pub fn remove(&self, org: OrgId, key: &Key) {
        let removed = lock(&self.0).get_mut(&org).and_then(|kept| kept.remove(key));
        removed.inspect(|kept| kept.conversation.governor.actor.leave());
    }
}

impl Kept {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.conversation) == 1
    }
}
