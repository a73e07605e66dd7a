//! Taking in reviewers' outboxes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use recant_shared::api::Receipt;
use recant_shared::id::{Digest, SessionId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};
use recant_shared::session::{Decision, Selection};

use super::progress::no_such_session;
use crate::error::Result;
use crate::http::Caller;
use crate::ledger::{Appender, Ledger};

/// Answers each by itself, so that one bad decision cannot block an outbox.
pub async fn take(ledger: &Ledger, caller: &Caller, decisions: Vec<Decision>) -> Result<Vec<Receipt>> {
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    let (mut selections, mut receipts) = (HashMap::new(), Vec::new());
    for decision in decisions {
        let id = decision.id;
        receipts.push(Receipt {
            id,
            rejected: take_one(&mut log, &mut selections, &caller.name, decision).await?,
        });
    }
    log.commit().await?;
    Ok(receipts)
}

async fn take_one(
    log: &mut Appender<'_>,
    selections: &mut HashMap<SessionId, Selection>,
    by: &str,
    decision: Decision,
) -> Result<Option<Problem>> {
    if let Err(problem) = decision.action.check() {
        return Ok(Some(problem));
    }
    let (org, id) = (log.org.to_string(), decision.id.to_string());
    let digest = Digest::of(&serde_json::to_vec(&decision)?).to_string();
    if let Some(earlier) =
        log.store.query_opt("SELECT digest FROM decision WHERE org = $1 AND id = $2", &[&org, &id]).await?
    {
        let differs = earlier.try_get::<_, &str>(0)? != digest;
        return Ok(differs.then(|| Problem::new(Code::Conflict, "A different decision already has this id.")));
    }
    let selection = match selections.entry(decision.session) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let exists = "SELECT FROM session WHERE org = $1 AND id = $2 AND state IN ('open', 'sealed')";
            if log.store.query_opt(exists, &[&org, &decision.session.to_string()]).await?.is_none() {
                return Ok(Some(no_such_session().problem));
            }
            new.insert(Ledger::selection(&log.store, log.org, decision.session).await?)
        }
    };
    log.store.execute("INSERT INTO decision VALUES ($1, $2, $3)", &[&org, &id, &digest]).await?;
    let conflicts_with = selection.contradiction(&decision).map(|choice| choice.position);
    let position =
        log.append(Event::Decided { decision: decision.clone(), by: by.to_owned(), conflicts_with }).await?;
    if conflicts_with.is_none() {
        selection.apply(&decision, by, position);
    }
    Ok(None)
}
