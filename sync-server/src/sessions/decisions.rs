//! Taking in reviewers' outboxes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use recant_shared::api::Receipt;
use recant_shared::id::SessionId;
use recant_shared::ledger::Event;
use recant_shared::session::{Decision, Selection};

use super::progress::no_such_session;
use crate::error::Result;
use crate::http::Caller;
use crate::ledger::{Appender, Ledger, Sighting};

/// Answers each by itself, so that one bad decision cannot block an outbox.
pub async fn take(ledger: &Ledger, caller: &Caller, decisions: Vec<Decision>) -> Result<Vec<Receipt>> {
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, caller.org).await?;
    let (mut selections, mut receipts) = (HashMap::new(), Vec::new());
    for decision in decisions {
        let id = decision.id;
        let rejected = match take_one(&mut log, &mut selections, &caller.name, decision).await {
            Ok(()) => None,
            Err(error) if error.is_the_callers() => Some(error.problem),
            Err(error) => return Err(error),
        };
        receipts.push(Receipt { id, rejected });
    }
    log.commit().await?;
    Ok(receipts)
}

async fn take_one(
    log: &mut Appender<'_>,
    selections: &mut HashMap<SessionId, Selection>,
    by: &str,
    decision: Decision,
) -> Result<()> {
    decision.action.check()?;
    let (org, sighting) = (log.org.to_string(), Sighting::of(decision.id, &decision)?);
    if sighting.is_repeat(log).await? {
        return Ok(());
    }
    let selection = match selections.entry(decision.session) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let exists = "SELECT FROM session WHERE org = $1 AND id = $2 AND state IN ('open', 'sealed')";
            if log.store.query_opt(exists, &[&org, &decision.session.to_string()]).await?.is_none() {
                return Err(no_such_session());
            }
            new.insert(Ledger::selection(&log.store, log.org, decision.session).await?)
        }
    };
    sighting.note(log).await?;
    let conflicts_with = selection.contradiction(&decision).map(|choice| choice.position);
    let position =
        log.append(Event::Decided { decision: decision.clone(), by: by.to_owned(), conflicts_with }).await?;
    if conflicts_with.is_none() {
        selection.apply(&decision, by, position);
    }
    Ok(())
}
