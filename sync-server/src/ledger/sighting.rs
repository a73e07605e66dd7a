//! Decisions come from outboxes, which send again whatever got no answer.

use recant_shared::id::{DecisionId, Digest};
use recant_shared::problem::Code;
use serde::Serialize;

use super::Appender;
use crate::error::{Error, Result};

pub struct Sighting {
    id: String,
    digest: String,
}

impl Sighting {
    pub fn of(id: DecisionId, decision: &impl Serialize) -> Result<Self> {
        Ok(Self { id: id.to_string(), digest: Digest::of(&serde_json::to_vec(decision)?).to_string() })
    }

    pub async fn is_repeat(&self, log: &Appender<'_>) -> Result<bool> {
        let select = "SELECT digest = $3 FROM decision WHERE org = $1 AND id = $2";
        match log.store.query_opt(select, &[&log.org.to_string(), &self.id, &self.digest]).await? {
            Some(is_same) if !is_same.try_get::<_, bool>(0)? => {
                Err(Error::new(Code::Conflict, "A different decision already has this id."))
            }
            earlier => Ok(earlier.is_some()),
        }
    }

    pub async fn note(self, log: &Appender<'_>) -> Result<()> {
        let insert = "INSERT INTO decision VALUES ($1, $2, $3)";
        log.store.execute(insert, &[&log.org.to_string(), &self.id, &self.digest]).await?;
        Ok(())
    }
}
