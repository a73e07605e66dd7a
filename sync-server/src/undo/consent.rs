//! The second person for an undo. To ask for a plan is to consent to it, and it runs when another
//! person asks for the same one.

use recant_shared::id::{Digest, SessionId};
use recant_shared::ledger::Event;
use recant_shared::problem::{Code, Problem};

use crate::error::Result;
use crate::http::Caller;
use crate::ledger::Ledger;

/// Notes the caller's consent, and says why the undo cannot run yet. Running uses the consents up.
pub async fn objection(
    ledger: &Ledger,
    caller: &Caller,
    session: SessionId,
    plan: Digest,
) -> Result<Option<Problem>> {
    let ([org, person], digest) = (caller.person_key(), plan.to_string());
    let mut client = ledger.store.client().await?;
    if client.query_opt("SELECT FROM org WHERE org = $1 AND undo_second_person", &[&org]).await?.is_none() {
        return Ok(None);
    }
    let mut log = ledger.begin(&mut client, caller.org).await?;
    let forget =
        "DELETE FROM undo_consent WHERE org = $1 AND (plan = $2 OR given_at < now() - interval '1 hour')";
    let another = "SELECT FROM undo_consent c JOIN person p ON (p.org, p.id) = (c.org, c.person)
        WHERE c.org = $1 AND c.plan = $2 AND c.person <> $3 AND c.given_at > now() - interval '1 hour'
        AND p.removed_at IS NULL AND p.role <> 'viewer'";
    let is_second = !log.store.query(another, &[&org, &digest, &person]).await?.is_empty();
    log.store.execute(forget, &[&org, &digest]).await?;
    if !is_second {
        log.store.execute("INSERT INTO undo_consent VALUES ($1, $2, $3)", &[&org, &digest, &person]).await?;
    }
    log.append(Event::UndoConsented { session, plan, person: caller.person, by: caller.name.clone() })
        .await?;
    log.commit().await?;
    let message = "An undo takes two people here. You are the first: it runs when another person asks for \
                   the same undo within an hour.";
    Ok((!is_second).then(|| Problem::new(Code::NeedsSecondPerson, message)))
}
